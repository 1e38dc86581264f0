"""Compares measured numbers with a rule's limits, and explains the result."""
