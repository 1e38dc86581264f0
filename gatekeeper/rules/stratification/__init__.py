"""The rule kind `stratification`."""
