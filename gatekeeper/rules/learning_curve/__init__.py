"""The rule kind `learning_curve`."""
