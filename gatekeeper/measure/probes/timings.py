"""Times calls in short blocks. Two models take turns, so that a noisy machine hits both alike."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from gatekeeper.api import Calls, Floats
from gatekeeper.common import progress
from gatekeeper.models.probed import DEFAULT_RUNS, MOST_CALLS, ProbedModel
from gatekeeper.policy.schema import Probes

_BLOCK_SECONDS = 0.02
_FEWEST_BLOCKS = 40
_COLD_SECONDS = 0.001
"""A call this short is much slower when it is the first after its process has slept."""
_USUAL_SHARE = 1 / 3
"""Of the budget. Only a rule that lacks calls is given the rest."""
_FIRST_LOOK = 150
"""The calls after which a limit is first looked at. Fewer seldom bound a 95th percentile."""
_LOAD_SECONDS = 12.0
"""How long a rate is kept up. A fault that returns every ten seconds is then met in full."""
_LOAD_BLOCKS = 6

SECONDS, CPU_SECONDS, FAILED, LAG = range(4)
"""The rows of a block."""


@dataclass
class Timings:
    blocks: list[list[Floats]]
    """For each model and each block, a column for each call, with the four rows named above."""
    calls: int = 0
    """Of each model."""
    spent: float = 0.0
    """Seconds for each model."""
    rows_used: int = field(default=0, repr=False)
    behind: bool = False
    """The gate could not send requests at the policy's rate."""

    def joined(self, model: int, blocks: Sequence[int] | None = None) -> Floats:
        own = self.blocks[model]
        return np.hstack(own if blocks is None else [own[at] for at in blocks])

    def is_usual(self, probes: Probes) -> bool:
        """Say whether there are as many calls as a rule gets that is not settled early."""
        return self.calls >= DEFAULT_RUNS or self.spent >= _USUAL_SHARE * probes.seconds

    def exhausted(self, probes: Probes) -> bool:
        """Say whether the policy allows no more calls.

        Calls that it asks for by number are made.
        """
        if probes.runs is not None:
            return self.calls >= probes.runs or self.spent >= (probes.budget or np.inf)
        return self.calls >= MOST_CALLS or self.spent >= probes.seconds


def as_blocks(several: Sequence[Timings]) -> Timings:
    """Return timings in which each of `several` is one block."""
    models = range(len(several[0].blocks))
    blocks = [[each.joined(model) for each in several] for model in models]
    behind = any(each.behind for each in several)
    return Timings(blocks, sum(each.calls for each in several), behind=behind)


def extend(
    timings: Timings,
    models: Sequence[ProbedModel],
    probes: Probes,
    suffice: Callable[[], bool],
    settled: Callable[[], bool],
) -> None:
    """Make the usual number of calls, and then more until they `suffice` or the budget ends.

    Calls end sooner if the rule is `settled`, which is asked each time that their number doubles.
    """
    typical = [float(np.median(model.warm_up() or [np.inf])) for model in models]
    runs, look_at = probes.runs or DEFAULT_RUNS, 0
    early_look = max(_FIRST_LOOK, 2 * timings.calls)
    while not timings.exhausted(probes):
        if probes.runs is None and early_look <= timings.calls < runs:
            if settled():
                return
            early_look *= 2
        if probes.runs is None and timings.is_usual(probes) and timings.calls >= look_at:
            if suffice():
                return
            look_at = int(timings.calls * 1.25)
        progress.step(f"Timing call {timings.calls + 1:,}")
        most = min(runs // _FEWEST_BLOCKS, *(model.most_calls for model in models))
        most = min(most, probes.runs - timings.calls) if probes.runs else most
        calls = max(1, int(min(most, _BLOCK_SECONDS / max(*typical, 1e-9))))
        lead_in = int(min(typical) < _COLD_SECONDS and all(model.is_local for model in models))
        start, turns = time.monotonic(), list(enumerate(models))
        core = None
        for at, model in turns[:: -1 if len(timings.blocks[0]) % 2 else 1]:
            model.seek(timings.rows_used)
            # A process tends to stay on its core, and a shared machine's cores differ in speed.
            block = model.block(lead_in + calls, core)[:, lead_in:]
            core = model.core
            timings.blocks[at].append(np.vstack([block, np.zeros(calls)]))
            typical[at] = float(np.median(block[SECONDS]))
        timings.calls += calls
        timings.rows_used += (lead_in + calls) * models[0].batch_size
        timings.spent += (time.monotonic() - start) / len(models)


def offer_load(
    timings: Timings, models: Sequence[ProbedModel], probes: Probes, rate: float, needed: int
) -> None:
    """Send requests at `rate`: the policy's `runs`, or else enough for the rule's `needed` calls.

    One model gets an unbroken run, in which a queue can build up. Two models take turns.
    """
    allowed = probes.budget or (np.inf if probes.runs else probes.seconds)
    wanted = probes.runs or max(rate * (probes.budget or _LOAD_SECONDS), needed)
    total = int(min(wanted, max(rate * allowed, 1), probes.runs or MOST_CALLS))
    turns = min(total, _LOAD_BLOCKS) if len(models) > 1 else 1
    for model in models:
        model.warm_up()
    for turn, part in enumerate(np.array_split(np.arange(total), turns)):
        for at, model in list(enumerate(models))[:: -1 if turn % 2 else 1]:
            progress.step(f"Sending requests {part[0] + 1:,} to {part[-1] + 1:,}")
            model.seek(int(part[0]) * model.batch_size)
            calls = model.offer(rate, len(part))
            if len(calls.seconds) < len(part) or calls.is_behind(rate):
                timings.behind = True
                return
            timings.blocks[at] += _cut(calls, 1 if turns > 1 else min(len(part), _LOAD_BLOCKS))
        timings.calls += len(part)


def _cut(calls: Calls, blocks: int) -> list[Floats]:
    rows = [calls.seconds, np.zeros(len(calls.seconds)), calls.failed, calls.lag]
    return np.array_split(np.vstack(rows), blocks, axis=1)
