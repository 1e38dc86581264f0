"""Sizes past which input is refused. `docs/inputs.md` states them."""

DOCUMENT_BYTES = 256 * 1024
DOCUMENT_DEPTH = 32
DOCUMENT_VALUES = 100_000  # counted after YAML aliases are expanded
EXTENDS_DEPTH = 16
CLASSES = 10_000
SLICES = 20_000
RESAMPLES = 100_000
UNPACKED_BYTES = 8 * 1024**3  # of one gzipped table
UNPACKED_RATIO = 100  # one that is read in batches may be larger, up to this times its file
ROW_BYTES = 64 * 1024**2  # of one row of a table that is read in batches
