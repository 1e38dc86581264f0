"""Says where a model is worse: the rows that changed, and the segments that they lie in."""
