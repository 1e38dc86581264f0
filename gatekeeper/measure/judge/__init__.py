"""Holds measurements against a rule, and says why and what next."""
