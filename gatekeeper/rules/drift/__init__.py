"""The rule kind `drift`."""
