"""What one submission, and all of them together, may take. `docs/server.md` states these."""

from dataclasses import dataclass

FILES = 1000
"""In one submission."""
FORM_BYTES = 64 * 1024
"""Of any request that is not a submission."""
STALL_SECONDS = 15.0
"""Between two pieces of a request's body."""


@dataclass(frozen=True)
class Limits:
    upload_bytes: int = 128 * 2**20
    unpacked_bytes: int = 512 * 2**20
    memory_bytes: int = 4 * 2**30
    in_flight: int = 32
    workers: int = 2
    seconds: float = 120.0
    """For each of uploading, waiting for a worker, and judging."""
