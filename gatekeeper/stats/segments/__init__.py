"""Searches arrays for the rows that one or two conditions select, and that show harm."""
