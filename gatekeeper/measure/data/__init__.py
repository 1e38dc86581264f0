"""Compares the tables of two splits: drift, leakage and stratification."""
