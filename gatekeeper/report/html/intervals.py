"""Estimates with their intervals, against what each had to meet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gatekeeper.report import summary
from gatekeeper.report.html.plot import Axis, Figure, Plot
from gatekeeper.results.charts import Chain
from gatekeeper.results.verdict import Detail, Interval, RuleResult, Verdict

MOST_SLICES = 20


@dataclass(frozen=True)
class Estimate:
    name: str
    look: str
    value: float | None
    interval: Interval | None
    limits: Sequence[float | None] = ()
    baseline: float | None = None


def forest(estimates: Sequence[Estimate], axis: Axis, limit: str, *, keyed: bool = True) -> Plot:
    """Draw a row for each estimate, from the top down.

    `limit` is what the legend calls its limits.
    """
    rows = list(enumerate(reversed(estimates)))
    names = [each.name for _, each in rows]
    plot = Plot(axis, Axis(names=names if any(names) else []))
    limits = [(x, y) for y, each in rows for x in each.limits if x is not None]
    plot.lines(([(x, y - 0.49), (x, y + 0.49)] for x, y in limits), "limit", limit)
    for look in dict.fromkeys(each.look for each in estimates):
        own = [(y, each) for y, each in rows if each.look == look]
        plot.lines(([(x, y) for x in each.interval or ()] for y, each in own), f"{look} bar")
        values = [(each.value, y) for y, each in own if each.value is not None]
        plot.dots(values, look, look if keyed and look != "plain" else "")
    baselines = [(each.baseline, y) for y, each in rows if each.baseline is not None]
    plot.dots(baselines, "baseline", "baseline")
    return plot


def draw_rule(rule: RuleResult) -> Iterator[Figure]:
    """Yield the difference against its margin, and the value against its limits:
    whichever it has.
    """
    parts: Sequence[RuleResult | Detail] = summary.worst_details(rule, MOST_SLICES) or [rule]
    differences, values = [], []
    for part in parts:
        row = summary.make_row(rule, part if isinstance(part, Detail) else None)
        name = part.name if isinstance(part, Detail) else ""
        if part.margin is not None and part.difference is not None:
            interval = part.difference_interval
            differences.append(Estimate(name, row.status, part.difference, interval, [part.margin]))
        if part.value is not None:
            limits = [rule.min, rule.max]
            values.append(
                Estimate(name, row.status, part.value, part.interval, limits, part.baseline_value)
            )
    title, caption = summary.make_row(rule).name, f"Needs {rule.requirement}."
    caption = caption if rule.requirement else ""
    if differences:
        axis = Axis(f"difference in {rule.metric}", rule.unit, include=[0])
        yield forest(differences, axis, "margin").figure(title, caption)
    limited = rule.min is not None or rule.max is not None
    if values and (limited or (rule.details and not differences)):
        yield forest(values, Axis(rule.metric or "", rule.unit), "limit").figure(title, caption)


def draw_chain(chain: Chain, verdict: Verdict) -> Iterator[Figure]:
    by_id = {rule.id: rule for rule in verdict.rules}
    links = [by_id[name] for name in chain.rules if name in by_id]
    if len(links) < len(chain.rules) or all(link.value is None for link in links):
        return
    metric = links[0].metric or ""
    estimates = [Estimate(chain.stages[0], "plain", links[0].baseline_value, None)]
    for stage, link in zip(chain.stages[1:], links, strict=True):
        before, margin = link.baseline_value, link.margin
        worst = None if before is None or margin is None else before + margin
        look = summary.make_row(link).status
        estimates.append(Estimate(stage, look, link.value, link.interval, [worst]))
    plot = forest(estimates, Axis(metric, links[0].unit), "worst allowed")
    caption = "Each stage may be only so much worse than the one before it."
    yield plot.figure(f"{metric} from {chain.stages[0]} to {chain.stages[-1]}", caption)
