"""A first policy and manifest: guessed from a table, or copied from a ready policy."""
