"""How a model holds up under load."""

import math
from typing import Annotated

import numpy as np
from annotated_types import Gt, Lt

from gatekeeper.api import Bools, Reading, ServedModel, Share, Undefined, parse_seconds

_STEP_SECONDS = 2.0
_FEWEST_CALLS, _MOST_CALLS = 20, 4000
_MOST_STEPS = 12
_PRECISION = 1.1


def error_rate(failed: Bools) -> Share:
    """The share of calls that got an error, or no answer within the timeout."""
    return Share(failed.sum(), np.asarray(len(failed)))


def max_throughput(
    model: ServedModel,
    batch_size: int,
    *,
    latency: str = "100ms",
    percentile: Annotated[float, Gt(0), Lt(100)] = 95,
    up_to: Annotated[float, Gt(0)] | None = None,
) -> Reading:
    """The most rows a second at which a percentile of latency stays within a limit.

    The rate doubles until the limit is missed, and is then bisected. The search also ends at
    `up_to` rows a second, so that a server which outruns the gate can be shown to be fast enough.
    """
    limit = parse_seconds(latency)
    alone = float(np.median(model.warm_up() or [limit]))
    # A short burst above capacity can stay within the limit, so a step outlasts it many times.
    seconds = max(_STEP_SECONDS, 10 * limit)
    rate, held, missed, best = 0.5 / max(alone, 0.002), 0.0, math.inf, 0.0
    ceiling = (up_to or math.inf) / batch_size
    for _ in range(_MOST_STEPS):
        rate = min(rate, ceiling)
        count = int(np.clip(rate * seconds, _FEWEST_CALLS, _MOST_CALLS))
        calls = model.offer(rate, count)
        if len(calls.seconds) < count or calls.is_behind(rate):
            if not best:
                raise Undefined(f"the gate itself could not keep a rate of {rate:,.0f} a second")
            raise Undefined(
                f"it kept {best * batch_size:,.0f} rows a second, but the gate itself could not "
                f"keep a rate of {rate:,.0f} requests a second to find the most (the option "
                "`up_to` ends the search sooner)"
            )
        waits = np.where(calls.failed, np.inf, calls.seconds)
        if np.quantile(waits, percentile / 100, method="higher") <= limit:
            # What was answered, which is less than what was offered if a queue was growing.
            done = (np.arange(count) / rate + calls.seconds)[~calls.failed]
            answered = len(done) / max(count / rate, done.max() - done.min())
            held, best = rate, max(best, answered)
        else:
            missed = rate
        # At this rate each call is back before the next is due, so a lower one would not help.
        hopeless = not held and rate * limit <= 0.5
        if hopeless or held >= ceiling or missed <= held * _PRECISION:
            break
        rate = 2 * held if missed == math.inf else math.sqrt(held * missed) or missed / 2
    bound = "" if missed < math.inf else " No rate that was tried missed it."
    return Reading(best * batch_size, f"The limit is {latency} at p{percentile:g}.{bound}")
