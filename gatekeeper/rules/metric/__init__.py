"""The rule kind `metric`."""
