"""Distributions laid over one another, and curves over time."""

from datetime import datetime, timedelta

from gatekeeper.common.formatting import count_noun
from gatekeeper.report.html.plot import Axis, Figure, Plot
from gatekeeper.results.charts import Drifted, Histogram, History, Latency, Shares

_DAY = 86_400
_OUTER_BINS = "The outer bins take in what lies beyond them."


def draw_outputs(histogram: Histogram) -> Figure:
    title = "label - prediction" if histogram.topic == "residual" else histogram.topic
    plot = _steps(histogram, title, ["candidate", "baseline"])
    return plot.figure(f"{histogram.topic.capitalize()}s on {histogram.where}", _OUTER_BINS)


def draw_drifted(drifted: Drifted) -> Figure:
    overlay = drifted.overlay
    title = f"{overlay.topic}, in {overlay.where}"
    if isinstance(overlay, Shares):
        return _bars(overlay).figure(title, drifted.message)
    plot = _steps(overlay, overlay.topic, ["tone0", "tone1 dashed"])
    return plot.figure(title, f"{drifted.message} {_OUTER_BINS}")


def _steps(histogram: Histogram, title: str, looks: list[str]) -> Plot:
    edges = histogram.edges

    def date(seconds: float) -> str:
        try:
            when = datetime(1970, 1, 1) + timedelta(seconds=seconds)
        except OverflowError:
            return ""
        return when.strftime("%Y-%m-%d" if edges[-1] - edges[0] > 6 * _DAY else "%m-%d %H:%M")

    across = Axis(title, spell=date if histogram.dates else None)
    plot = Plot(across, Axis("share of rows", spell=_percent), height=260)
    for look, (name, shares) in zip(looks, histogram.shares.items(), strict=False):
        tops = [(edges[at + side], share) for at, share in enumerate(shares) for side in (0, 1)]
        plot.line([(edges[0], 0), *tops, (edges[-1], 0)], f"{look} filled", name)
    return plot


def _bars(overlay: Shares) -> Plot:
    across, size = Axis("share of rows", spell=_percent), len(overlay.levels)
    plot = Plot(across, Axis(names=overlay.levels[::-1]), height=72 + 26 * size)
    for side, (name, shares) in enumerate(overlay.shares.items()):
        rows = [(share, size - 1 - at + 0.17 - 0.34 * side) for at, share in enumerate(shares)]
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


def draw_latency(latency: Latency) -> Figure:
    across = Axis("time of one call", "seconds", include=[0])
    plot = Plot(across, Axis("calls that took no longer", include=[1], spell=_percent))
    for model, seconds in latency.seconds.items():
        plot.line(zip(seconds, latency.levels, strict=True), model, model)
    caption = (
        f"{count_noun(latency.calls, 'call')} of {count_noun(latency.batch_size, 'row')}, "
        "up to the 99.9th percentile."
    )
    return plot.figure(f"Latency on {latency.split}", caption)


def _percent(share: float) -> str:
    return f"{share * 100:.4g}%"
