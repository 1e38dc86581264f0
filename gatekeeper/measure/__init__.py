"""Measures a rule's number on rows, folds, probes or a manifest, and compares it with its limits."""
