"""Runs that use a ledger. No other run imports this package."""
