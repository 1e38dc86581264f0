"""`canary`: judges a model on live rows, as often as it is run."""
