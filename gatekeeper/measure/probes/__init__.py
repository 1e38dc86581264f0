"""Measures a running model for the judge."""
