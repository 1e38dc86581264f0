"""Reduces rows to the data behind charts. Only the runs that will draw them import this."""
