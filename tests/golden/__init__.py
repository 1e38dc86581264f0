"""Pinned verdicts and digests for a wide set of inputs, which a refactoring must not change."""
