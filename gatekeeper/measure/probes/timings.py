"""Times calls in short blocks. Two models take turns, so that a noisy machine hits both alike."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from gatekeeper.api import Floats
from gatekeeper.common import progress
from gatekeeper.models.predictor import DEFAULT_RUNS, ProbedModel
from gatekeeper.policy.schema import Probes

_BLOCK_SECONDS = 0.02
_FEWEST_BLOCKS = 40
_COLD_SECONDS = 0.001
"""A call this short is much slower when it is the first after its process has slept."""
_USUAL_SHARE = 1 / 3
"""Of the budget. Only a rule that lacks calls is given the rest."""
_MOST_CALLS = 50_000


@dataclass
class Timings:
    blocks: list[list[Floats]]
    """For each model and each block, the seconds of each call above its CPU seconds."""
    calls: int = 0
    """Of each model."""
    spent: float = 0.0
    """Seconds for each model."""
    rows_used: int = field(default=0, repr=False)

    def joined(self, model: int, blocks: Sequence[int] | None = None) -> Floats:
        own = self.blocks[model]
        return np.hstack(own if blocks is None else [own[at] for at in blocks])

    def exhausted(self, probes: Probes) -> bool:
        """Say whether the policy allows no more calls.

        Calls that it asks for by number are made.
        """
        if probes.runs is not None:
            return self.calls >= probes.runs or self.spent >= (probes.budget or np.inf)
        return self.calls >= _MOST_CALLS or self.spent >= probes.seconds


def as_blocks(several: Sequence[Timings]) -> Timings:
    """Return timings in which each of `several` is one block."""
    models = range(len(several[0].blocks))
    blocks = [[each.joined(model) for each in several] for model in models]
    return Timings(blocks, sum(each.calls for each in several))


def extend(
    timings: Timings, models: Sequence[ProbedModel], probes: Probes, suffice: Callable[[], bool]
) -> None:
    """Make the usual number of calls, and then more until they `suffice` or the budget ends."""
    typical = [float(np.median(model.warm_up() or [np.inf])) for model in models]
    runs, look_at = probes.runs or DEFAULT_RUNS, 0
    while not timings.exhausted(probes):
        usual = timings.calls >= runs or timings.spent >= _USUAL_SHARE * probes.seconds
        if probes.runs is None and usual and timings.calls >= look_at:
            if suffice():
                return
            look_at = int(timings.calls * 1.25)
        progress.step(f"Timing call {timings.calls + 1:,}")
        most = min(runs // _FEWEST_BLOCKS, *(model.most_calls for model in models))
        most = min(most, probes.runs - timings.calls) if probes.runs else most
        calls = max(1, int(min(most, _BLOCK_SECONDS / max(*typical, 1e-9))))
        lead_in = int(min(typical) < _COLD_SECONDS)
        start, turns = time.monotonic(), list(enumerate(models))
        core = None
        for at, model in turns[:: -1 if len(timings.blocks[0]) % 2 else 1]:
            model.seek(timings.rows_used)
            before = model.helpers_cpu()
            # A process tends to stay on its core, and a shared machine's cores differ in speed.
            block = model.block(lead_in + calls, core)[:, lead_in:]
            core = model.core
            block[1] += max(model.helpers_cpu() - before, 0) / (lead_in + calls)
            timings.blocks[at].append(block)
            typical[at] = float(np.median(block[0]))
        timings.calls += calls
        timings.rows_used += (lead_in + calls) * models[0].batch_size
        timings.spent += (time.monotonic() - start) / len(models)
