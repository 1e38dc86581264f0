"""The rule kind `leakage`."""
