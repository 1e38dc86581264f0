"""Measures a metric on rows: its value and its spread, for every slice in one pass."""
