"""Runs jobs on every partition, pass after pass, until their merged results stop changing.

`gatekeeper.common.merging` explains the passes. Each partition works out a job's whole answer from
the merged results. Anything that was not merged makes their answers differ, and is then refused.
"""

import gc
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from gatekeeper.api import Undefined
from gatekeeper.common import merging, progress
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.measure.partitions.executor import Executor, Handle

_MOST_PASSES = 40
_LARGE_BYTES = 2**19


@dataclass(frozen=True)
class Job:
    """Work whose answer is wanted for all rows. It is given what `open_partition` returns."""

    title: str
    """What to call it in a refusal."""
    work: Callable[[Any], Any]
    only_checks: bool = False
    """It gives no figure, so it is sound even if some partitions take no part in a result."""


Batches = Mapping[Hashable, Mapping[Hashable, Job]]
"""Jobs by their keys. Those of one batch share what they decode, and take the same passes."""


@dataclass(frozen=True)
class _Part:
    """One partial result, merged over some partitions."""

    value: Any
    combine: Callable[[Any, Any], Any]
    partitions: int
    guessed: bool
    """Whether the partitions went on with their own results."""
    uniform: bool
    """Whether each partition's own result is the merged one."""


@dataclass(frozen=True)
class _Progress:
    """What one pass of one batch gave on some partitions."""

    parts: dict[Hashable, _Part]
    answers: dict[Hashable, Any]
    """Each job's answer, or the exception that it raised."""
    kept: set[Hashable]


@dataclass(frozen=True)
class _State:
    """What the passes so far have merged, and the answers that the last one settled."""

    merged: dict[Hashable, dict[Hashable, Any]] = field(default_factory=dict)
    settled: dict[Hashable, dict[Hashable, Any]] = field(default_factory=dict)


class _Differs(Exception):
    """Stands for an answer that was not the same in every partition."""


def run_jobs(
    executor: Executor,
    partitions: Sequence[Handle],
    open_partition: Callable[[pl.DataFrame], Callable[[], Any]],
    batches: Batches,
    room: float,
) -> dict[Hashable, Any]:
    """Return each job's answer for all rows, or the exception that it ended in.

    `open_partition` takes a partition's frame, and returns a function that makes a job's argument.
    The merged results of a batch may take `room` bytes.
    """
    jobs = {key: job for batch in batches.values() for key, job in batch.items()}
    answers: dict[Hashable, Any] = dict.fromkeys(jobs, _Differs())
    lenient = {key for key, job in jobs.items() if job.only_checks}
    state, count = executor.call(_State), len(partitions)
    for number in range(1, _MOST_PASSES + 1):
        work = partial(_run_pass, open_partition, batches, count, room)
        found = executor.fold(work, partitions, state, _merge_passes, f"Measuring, pass {number}")
        state = executor.call(partial(_advance, count, lenient), state, found)
        del found
        settled = executor.fetch(executor.call(_get_settled, state))
        for each in settled.values():
            answers |= each
        if not (batches := {key: each for key, each in batches.items() if key not in settled}):
            break
    progress.step("Judging the merged results")
    for key in [key for key, answer in answers.items() if isinstance(answer, _Differs)]:
        try:
            merging.refuse(jobs[key].title)
        except GatekeeperError as error:
            answers[key] = error
    return answers


def _run_pass(
    open_partition: Callable[[pl.DataFrame], Callable[[], Any]],
    batches: Batches,
    count: int,
    room: float,
    frame: pl.DataFrame,
    state: _State,
) -> dict[Hashable, _Progress]:
    found, make_argument = {}, open_partition(frame)
    for name, batch in batches.items():
        exchange = merging.Exchange(state.merged.get(name, {}), count, room)
        argument = make_argument()
        answers = {key: _attempt(exchange, job, argument) for key, job in batch.items()}
        parts = {
            key: _Part(value, combine, 1, key in exchange.guessed, not exchange.cut_short)
            for key, (value, combine) in exchange.parts.items()
        }
        found[name] = _Progress(parts, answers, exchange.kept)
        del argument
        if frame.estimated_size() > _LARGE_BYTES:
            gc.collect()  # a split and its outputs refer to each other, and hold all the arrays
    return found


def _attempt(exchange: merging.Exchange, job: Job, argument: Any) -> Any:
    """Run a job. An error may come from a guess, so it counts only if the last pass has it too."""
    try:
        with np.errstate(all="ignore"):
            return exchange.run(partial(job.work, argument))
    except MemoryError:
        raise
    except merging.Pending:
        return _Differs()
    except (GatekeeperError, Undefined) as error:
        error.__cause__ = error.__context__ = None  # these would keep the partition in memory
        return error.with_traceback(None)
    except Exception as error:
        if exchange.guessed:
            exchange.cut_short = True
            return _Differs()
        return error


def _merge_passes(
    first: dict[Hashable, _Progress], second: dict[Hashable, _Progress]
) -> dict[Hashable, _Progress]:
    merged = {}
    for name, ours in first.items():
        theirs, parts = second[name], dict(ours.parts)
        for key, part in theirs.parts.items():
            parts[key] = _merge_parts(parts[key], part) if key in parts else part
        answers = {k: _merge_answers(each, theirs.answers[k]) for k, each in ours.answers.items()}
        merged[name] = _Progress(parts, answers, ours.kept | theirs.kept)
    return merged


def _merge_parts(first: _Part, second: _Part) -> _Part:
    with np.errstate(all="ignore"):
        value = first.combine(first.value, second.value)
    uniform = all(p.guessed and p.uniform and is_same(p.value, value) for p in (first, second))
    partitions = first.partitions + second.partitions
    return replace(first, value=value, partitions=partitions, uniform=uniform)


def _merge_answers(first: Any, second: Any) -> Any:
    """Return the error of either partition, or else the answer that both have."""
    for answer in (first, second):
        if _is_error(answer):
            return answer
    return first if is_same(first, second) else _Differs()


def _is_error(answer: Any) -> bool:
    return isinstance(answer, Exception) and not isinstance(answer, Undefined | _Differs)


def _advance(
    count: int, lenient: set[Hashable], state: _State, found: dict[Hashable, _Progress]
) -> _State:
    """Settle each batch whose pass went on with just the results that it has now merged."""
    after = _State()
    for name, done in found.items():
        given, parts = state.merged.get(name, {}), done.parts.items()
        if not all(p.uniform if p.guessed else is_same(given[k], p.value) for k, p in parts):
            after.merged[name] = {key: part.value for key, part in parts}
            after.merged[name] |= {key: given[key] for key in done.kept}
            continue
        # A result that some partitions took no part in is not that of all rows. An error in one
        # job of a batch explains that, and the caller then runs the others again on their own.
        whole = all(part.partitions == count for _, part in parts)
        after.settled[name] = {
            key: answer if whole or key in lenient or _is_error(answer) else _Differs()
            for key, answer in done.answers.items()
        }
    return after


def _get_settled(state: _State) -> dict[Hashable, dict[Hashable, Any]]:
    return state.settled


def is_same(first: Any, second: Any) -> bool:
    """Say whether two results are equal in every part, with NaN equal to itself."""
    if isinstance(first, np.ndarray | np.generic | float):
        floats = all(np.asarray(each).dtype.kind == "f" for each in (first, second))
        return np.array_equal(first, second, equal_nan=floats)
    if isinstance(first, pl.Series):
        return isinstance(second, pl.Series) and first.equals(second)
    if isinstance(first, Exception):
        return type(first) is type(second) and first.args == second.args
    if is_dataclass(first) and type(first) is type(second):
        return all(is_same(getattr(first, f.name), getattr(second, f.name)) for f in fields(first))
    if isinstance(first, dict) and isinstance(second, dict):
        return is_same(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(is_same, first, second))
    return not isinstance(second, np.ndarray) and bool(first == second)
