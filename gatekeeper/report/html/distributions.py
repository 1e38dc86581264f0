"""Distributions laid over one another, and curves over time."""

from gatekeeper.common.formatting import count_noun, figure
from gatekeeper.report.html.plot import Axis, Figure, Plot
from gatekeeper.results.charts import Drifted, Histogram, History, Latency, Shares
from gatekeeper.results.verdict import Verdict

_OUTER_BINS = "The outer bins take in what lies beyond them."


def draw_outputs(histogram: Histogram) -> Figure:
    plot = _steps(histogram, ["candidate", "baseline"])
    return plot.figure(f"Distribution of {histogram.topic}, on {histogram.where}", _OUTER_BINS)


def draw_drifted(drifted: Drifted) -> Figure:
    overlay = drifted.overlay
    title = f"{overlay.topic}, in {overlay.where}"
    if isinstance(overlay, Shares):
        return _bars(overlay).figure(title, drifted.message)
    plot = _steps(overlay, ["tone0", "tone1 dashed"])
    return plot.figure(title, f"{drifted.message} {_OUTER_BINS}")


def _steps(histogram: Histogram, looks: list[str]) -> Plot:
    edges, across = histogram.edges, Axis(histogram.topic, dates=histogram.dates)
    plot = Plot(across, Axis("share of rows", spell=spell_percent))
    for look, (name, shares) in zip(looks, histogram.shares.items(), strict=False):
        tops = [(edges[at + side], share) for at, share in enumerate(shares) for side in (0, 1)]
        missing = 1 - sum(shares)
        key = f"{name} ({missing * 100:.3g}% missing)" if missing > 1e-9 else name
        plot.line([(edges[0], 0), *tops, (edges[-1], 0)], f"{look} filled", key)
    return plot


def _bars(overlay: Shares) -> Plot:
    across, size = Axis("share of rows", spell=spell_percent), len(overlay.levels)
    plot = Plot(across, Axis(names=overlay.levels[::-1]))
    for side, (name, shares) in enumerate(overlay.shares.items()):
        rows = [(share, size - 1 - at + 0.19 - 0.38 * side) for at, share in enumerate(shares)]
        plot.lines(([(0, y), (x, y)] for x, y in rows), f"tone{side} thick", name)
    return plot


def draw_history(history: History) -> Figure:
    plot = Plot(Axis(history.counter), Axis(history.metric))
    for look, (name, curve) in zip(("tone0", "tone1 dashed"), history.curves.items(), strict=False):
        plot.line(zip(*curve, strict=True), look, name)
    values = [value for _, each in history.curves.values() for value in each]
    best = f"best, at {history.counter} {history.best_step:.15g}"
    plot.line([(history.best_step, y) for y in (min(values), max(values))], "limit", best)
    return plot.figure(f"{history.metric} during training, in {history.rule}")


def draw_latency(latency: Latency, verdict: Verdict) -> Figure:
    """Draw how long the calls took, with the limits of the rules that timed them."""
    rules = [rule for rule in verdict.rules if rule.id in latency.rules]
    limits = {r.id: r.max for r in rules if r.unit == "seconds" and r.max is not None}
    across = Axis("time of one call", "seconds", logarithmic=True)
    plot = Plot(across, Axis("calls that took no longer", include=[0, 1], spell=spell_percent))
    for model, seconds in latency.seconds.items():
        plot.line(zip(seconds, latency.levels, strict=True), model, model)
    for at, (name, limit) in enumerate(limits.items()):
        key = f"limit of {name}: {figure(limit, 'seconds')}"
        plot.line([(limit, 0), (limit, 1)], f"tone{4 - at % 4}", key)
    needs = "".join(f"{r.id} needs {r.requirement}. " for r in rules if r.requirement)
    caption = (
        f"{needs}{count_noun(latency.calls, 'call')} of {count_noun(latency.batch_size, 'row')}, "
        "up to the 99.9th percentile."
    )
    return plot.figure(f"Latency on {latency.split}, for {', '.join(latency.rules)}", caption)


def spell_percent(share: float) -> str:
    return f"{share * 100:.4g}%"
