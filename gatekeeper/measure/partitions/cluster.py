"""Keeps partitions on the workers of a Dask cluster. Only merged results come back."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from operator import itemgetter
from typing import Any

import polars as pl

from gatekeeper.common import memory, progress
from gatekeeper.common.errors import GatekeeperError, describe_error, quote
from gatekeeper.measure.partitions.executor import Route, pack_pieces, unpack_pieces

_SECONDS_TO_WAIT = 30
_WAKE_SECONDS = 0.2
_SETTINGS = {"dataframe.convert-string": False, "dataframe.shuffle.method": "p2p"}


class ClusterExecutor:
    """An `Executor` on Dask. Nothing is scattered, so Dask can redo the work of a lost worker."""

    def __init__(self, address: str, cleanup: ExitStack, plugins: Iterable[str]) -> None:
        """Connect to a scheduler. `plugins` names the modules that workers cannot import."""
        try:
            import cloudpickle
            import dask
            import dask.dataframe
            import distributed
        except ImportError as error:
            cause = (
                "--scheduler needs Dask. Install it with `pip install 'model-gatekeeper[dask]'`."
            )
            raise GatekeeperError(cause, code="missing_extra") from error
        for name in plugins:
            cloudpickle.register_pickle_by_value(sys.modules[name])
        self._dask: Any = dask
        self._distributed: Any = distributed
        self._address = address
        cleanup.enter_context(dask.config.set(_SETTINGS))
        try:
            made = self._distributed.Client(address, timeout=_SECONDS_TO_WAIT, name="gatekeeper")
            self._client = cleanup.enter_context(made)
            self._client.wait_for_workers(1, _SECONDS_TO_WAIT)
        except (OSError, ValueError) as error:
            raise GatekeeperError(
                f"There is no Dask cluster with workers at {quote(address)}: "
                f"{describe_error(error)}. Start one, or correct --scheduler.",
                code="scheduler_unreachable",
            ) from error
        self.workers = sum(self._client.nthreads().values())
        name = f"gatekeeper-{self._client.id}"
        self._expect(partial(self._client.register_plugin, _make_tuner(), name))
        cleanup.callback(self._unregister, name)

    def read(self, loaders: Sequence[Callable[[], pl.DataFrame]]) -> list[Any]:
        return [self._delay(_load, _Opaque(each)) for each in loaders]

    def shuffle(self, frames: Sequence[Any], route: Route, count: int, step: str) -> list[Any]:
        """Shuffle whole pieces, each as one row of bytes, so that every column keeps its type."""
        pack = _Opaque(partial(_pack, route))
        rows = [self._delay(pack, at, frame) for at, frame in enumerate(frames)]
        table = self._dask.dataframe.from_delayed(rows, meta=_tabulate(0, {}), verify_meta=False)
        dealt = table.set_index("to", divisions=list(range(count + 1)))
        return [self._delay(_unpack, each) for each in dealt.to_delayed()]

    def transform(
        self,
        work: Callable[..., tuple[pl.DataFrame, Any]],
        columns: Sequence[Sequence[Any]],
        step: str,
        *,
        keep: bool = False,
    ) -> tuple[list[Any], list[Any]]:
        call = _Opaque(work)
        made = [self._delay(call, *frames) for frames in zip(*columns, strict=True)]
        wanted = [self._delay(itemgetter(at), each) for at in (0, 1) for each in made]
        futures = self._client.compute(wanted)
        frames, results = futures[: len(made)], futures[len(made) :]
        self._wait(results, step)
        return frames, self._client.gather(results)

    def fold(
        self,
        work: Callable[[pl.DataFrame, Any], Any],
        frames: Sequence[Any],
        given: Any,
        merge: Callable[[Any, Any], Any],
        step: str,
    ) -> Any:
        call = _Opaque(work)
        level = [self._delay(call, frame, given) for frame in frames]
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=False)
            level = [self._delay(merge, *pair) for pair in pairs] + level[len(level) // 2 * 2 :]
        merged = self._client.compute(level[0])
        self._wait([merged], step)
        return merged

    def call(self, work: Callable[..., Any], *given: Any) -> Any:
        return self._client.submit(work, *given, pure=False)

    def fetch(self, value: Any) -> Any:
        self._wait([value], "Merging")
        return value.result()

    def _unregister(self, name: str) -> None:
        with suppress(Exception):  # the verdict does not depend on it, and the cluster may be gone
            self._client.unregister_worker_plugin(name)

    def _delay(self, work: Callable[..., Any], *given: Any) -> Any:
        return self._dask.delayed(work, pure=False, traverse=False)(*given)

    def _wait(self, futures: Sequence[Any], step: str) -> None:
        """Wait in short steps, so that Ctrl-C is noticed, and raise the first failure."""
        while waiting := [each for each in futures if each.status in ("pending", "lost")]:
            progress.step(f"{step} on {self._address}")
            with suppress(TimeoutError):
                self._distributed.wait(waiting, _WAKE_SECONDS)
            if not self._client.nthreads():
                self._expect(partial(self._client.wait_for_workers, 1, _SECONDS_TO_WAIT))
        for each in futures:
            if each.status != "finished":
                self._expect(each.result)

    def _expect(self, work: Callable[[], Any]) -> None:
        try:
            work()
        except GatekeeperError:
            raise
        except Exception as error:
            raise GatekeeperError(
                f"The Dask cluster at {quote(self._address)} failed: {describe_error(error)}. Its "
                "workers need this version of Gatekeeper, its plugins, and access to the tables.",
                code="cluster_failed",
            ) from error


def _make_tuner() -> Any:
    """Return a Dask plugin that tunes each worker's use of memory, until it is unregistered."""
    from distributed import WorkerPlugin

    class Tuner(WorkerPlugin):  # type: ignore[misc]
        def setup(self, worker: object) -> None:
            import_module("gatekeeper.measure.partitions.measurer")
            self._undo = ExitStack()
            self._undo.enter_context(memory.reusing_freed())
            self._undo.enter_context(memory.sparing_old_objects())

        def teardown(self, worker: object) -> None:
            self._undo.close()

    return Tuner()


class _Opaque:
    """A function as cloudpickle's bytes, which Dask neither searches nor pickles again."""

    def __init__(self, work: Callable[..., Any]) -> None:
        import cloudpickle

        self._saved = cloudpickle.dumps(work)

    def __call__(self, *given: Any) -> Any:
        import cloudpickle

        return cloudpickle.loads(self._saved)(*given)


def _load(loader: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    return loader()


def _pack(route: Route, origin: int, frame: pl.DataFrame) -> Any:
    return _tabulate(origin, pack_pieces(frame, route))


def _tabulate(origin: int, pieces: dict[int, bytes]) -> Any:
    import pandas as pd

    rows = pd.Series(list(pieces.values()), dtype="large_binary[pyarrow]")
    to = pd.Series(list(pieces), dtype="int64")
    return pd.DataFrame({"to": to, "origin": to * 0 + origin, "rows": rows})


def _unpack(table: Any) -> pl.DataFrame:
    return unpack_pieces(table.sort_values("origin")["rows"])
