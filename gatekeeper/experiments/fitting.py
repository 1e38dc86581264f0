"""Fits estimators through joblib: in this process, on more cores, or on a Dask cluster."""

import pickle
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import cloudpickle
import joblib
import numpy as np

from gatekeeper.api import Floats, Ints
from gatekeeper.common.errors import GatekeeperError, describe_error, quote

_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Job:
    title: str
    pickled: bytes
    rows: tuple[Ints, Ints] | None = None
    """The rows to fit on and to predict. With None: fit on all, predict the other splits."""


@dataclass(frozen=True)
class Fitted:
    seconds: float
    classes: list[str]
    outputs: list[tuple[Floats, Floats | None]]
    """For each table predicted: predictions, and a score for each of `classes` if there is one."""
    pickled: bytes | None


@dataclass(frozen=True)
class Fitter:
    x: Any
    y: Floats
    parallel: Any
    where: str

    def run(self, jobs: Iterable[Job], others: Sequence[Any] = ()) -> Iterator[Fitted]:
        """Fit every job, and yield the results in order, each as soon as it is ready."""
        calls = (joblib.delayed(_fit)(job, self.x, self.y, others) for job in jobs)
        results = None
        try:
            results = self.parallel(calls)
            # Not `yield from`, which would close them before the warning below is silenced.
            while fitted := next(results, None):
                yield fitted
        except (GatekeeperError, MemoryError):
            raise
        except Exception as error:
            said = describe_error(error)
            raise GatekeeperError(f"The fits could not run {self.where}: {said}") from error
        finally:
            if results is not None:
                with warnings.catch_warnings(action="ignore"):  # of the fits that an error cancels
                    results.close()


@contextmanager
def fitter(x: Any, y: Floats, jobs: int, scheduler: str | None) -> Iterator[Fitter]:
    where = "on this machine"
    with ExitStack() as stack:
        if scheduler is not None:
            where = f"at {quote(scheduler)}, whose workers need this Python's packages"
            client = stack.enter_context(_client(scheduler))
            # Scattered, the training rows travel to each worker once and not with every fit.
            stack.enter_context(joblib.parallel_config("dask", client=client, scatter=[x, y]))
            jobs = -1
        yield Fitter(x, y, joblib.Parallel(n_jobs=jobs, return_as="generator"), where)


def _client(address: str) -> Any:
    client = None
    try:
        from distributed import Client

        client = Client(address, timeout=_CONNECT_SECONDS)
        client.wait_for_workers(1, timeout=6 * _CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        if client is not None:
            client.close()
        raise GatekeeperError(
            f"There is no Dask scheduler with workers at {quote(address)}: {error}. Check the "
            "address, such as tcp://127.0.0.1:8786, and that the cluster is up."
        ) from error
    return client


def _fit(job: Job, x: Any, y: Floats, others: Sequence[Any]) -> Fitted:
    estimator = pickle.loads(job.pickled)
    # Copies, so that an estimator which works in place cannot spoil the rows for the next.
    train = np.arange(len(y)) if job.rows is None else job.rows[0]
    if job.rows is None:
        tables = [_take(each, np.arange(len(each))) for each in others]
    else:
        tables = [_take(x, job.rows[1])]
    x, y = _take(x, train), y[train]
    try:
        start = time.perf_counter()
        estimator.fit(x, y)
        seconds = time.perf_counter() - start
        classes = [str(name) for name in getattr(estimator, "classes_", ())]
        outputs = [_outputs(estimator, table, len(classes)) for table in tables]
        return Fitted(seconds, classes, outputs, None if job.rows else cloudpickle.dumps(estimator))
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        said = " ".join(str(error).split())[:500]
        raise GatekeeperError(f"{job.title} failed: {type(error).__name__}: {said}") from None


def _take(x: Any, rows: Ints) -> Any:
    return x.take(rows) if hasattr(x, "iloc") else x[rows]


def _outputs(estimator: Any, x: Any, classes: int) -> tuple[Floats, Floats | None]:
    rows = np.arange(len(x))
    predictions = np.asarray(estimator.predict(_take(x, rows))).reshape(len(x))
    if predictions.dtype == object:
        predictions = predictions.astype(str)
    methods = [name for name in ("predict_proba", "decision_function") if hasattr(estimator, name)]
    if not (methods and classes):
        return predictions, None
    scores = np.asarray(getattr(estimator, methods[0])(x), dtype=float)
    if scores.ndim == 1:  # the margin of the second class
        scores = np.column_stack([-scores, scores])
    return predictions, scores if scores.shape[1] == classes else None
