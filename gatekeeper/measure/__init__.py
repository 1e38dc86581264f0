"""Measures a rule's number on rows, folds or a running model, and judges it by its limits."""
