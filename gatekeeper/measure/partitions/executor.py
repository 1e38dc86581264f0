"""What the partitioned engine asks of the place where it runs: this machine, or a cluster."""

import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import polars as pl

from gatekeeper.api import Ints

Handle = Any
"""A value that an executor holds, on disk or on a worker. Only that executor can open it."""
Route = Callable[[pl.DataFrame], Ints]
"""Takes some rows, and returns the partition of each."""


class Executor(Protocol):
    """Runs functions on frames, wherever they are. `step` names the work in progress reports."""

    workers: int
    """How many partitions are worked on at once."""

    def read(self, loaders: Sequence[Callable[[], pl.DataFrame]]) -> list[Handle]:
        """Return the frames that `loaders` give, without loading them yet."""

    def shuffle(
        self, frames: Sequence[Handle], route: Route, count: int, step: str
    ) -> list[Handle]:
        """Deal the rows of `frames` into `count` partitions. The frames are used up."""

    def transform(
        self,
        work: Callable[..., tuple[pl.DataFrame, Any]],
        columns: Sequence[Sequence[Handle]],
        step: str,
        *,
        keep: bool = False,
    ) -> tuple[list[Handle], list[Any]]:
        """Call `work` on one frame of each of `columns` at a time, which uses them up.

        It returns a new frame, which is kept, and a small result, which is brought here.
        With `keep`, the frames of `columns` can be used again.
        """

    def fold(
        self,
        work: Callable[[pl.DataFrame, Any], Any],
        frames: Sequence[Handle],
        given: Handle,
        merge: Callable[[Any, Any], Any],
        step: str,
    ) -> Handle:
        """Call `work(frame, given)` on each frame, and merge the results in a fixed order."""

    def call(self, work: Callable[..., Any], *given: Handle) -> Handle:
        """Call `work` on values that `fold` or `call` made."""

    def fetch(self, value: Handle) -> Any:
        """Bring here a value that `fold` or `call` made."""


def pack_pieces(frame: pl.DataFrame, route: Route) -> dict[int, bytes]:
    """Divide a frame by its rows' partitions, and return each piece as Arrow bytes."""
    if frame.is_empty():
        return {}
    routed = frame.with_columns(pl.Series("\0to", route(frame)))
    pieces = routed.partition_by("\0to", as_dict=True, include_key=False)
    return {int(to): piece.write_ipc(None).getvalue() for (to,), piece in pieces.items()}


def unpack_pieces(pieces: Iterable[bytes]) -> pl.DataFrame:
    """Join the pieces of one partition. With none, the frame has no columns."""
    frames = [pl.read_ipc(io.BytesIO(piece)) for piece in pieces]
    return pl.concat(frames, how="diagonal_relaxed", rechunk=True) if frames else pl.DataFrame()
