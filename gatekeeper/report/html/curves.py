"""How the scores and predictions of one split behave."""

from collections.abc import Iterator, Sequence

from gatekeeper.common.formatting import figure
from gatekeeper.report.html.intervals import Estimate, forest
from gatekeeper.report.html.plot import Axis, Figure, Plot
from gatekeeper.results.charts import Calibration, ClassRates, Residuals, Sweep

_WHOLE = (0, 1)
_DIAGONAL = [(0, 0), (1, 1)]


def draw_sweeps(sweeps: Sequence[Sweep]) -> Iterator[Figure]:
    if not sweeps:
        return
    yield _roc(sweeps)
    if sweeps[0].against_rest is None:
        yield _by_threshold(sweeps)
        yield _kolmogorov_smirnov(sweeps[0])


def _rates(sweep: Sweep) -> tuple[list[float], list[float]]:
    """Return the true and the false positive rate at each threshold. The lowest one takes in every
    row.
    """
    hits, alarms = ([n / each[0] for n in each] for each in (sweep.positives, sweep.negatives))
    return hits, alarms


def _roc(sweeps: Sequence[Sweep]) -> Figure:
    plot = Plot(Axis("false positive rate"), Axis("true positive rate"))
    plot.line(_DIAGONAL, "faint")
    by_class = sweeps[0].against_rest is not None
    for at, sweep in enumerate(sweeps):
        hits, alarms = _rates(sweep)
        points = [*zip(alarms, hits, strict=True), (0, 0)]
        look = f"tone{at}" if by_class else sweep.model
        plot.line(points, look, sweep.against_rest or sweep.model)
        if sweep.operating is not None:
            plot.dots([points[sweep.thresholds.index(sweep.operating)]], look)
    caption = "A dot marks a model's threshold." * any(s.operating is not None for s in sweeps)
    if by_class:
        caption = "The classes that the candidate confuses most, each against the rest."
    return plot.figure(f"ROC on {sweeps[0].split}", caption)


def _by_threshold(sweeps: Sequence[Sweep]) -> Figure:
    plot = Plot(Axis("threshold"), Axis(include=_WHOLE))
    for sweep in sweeps:
        counts = zip(sweep.thresholds, sweep.positives, sweep.negatives, strict=True)
        precision = [(x, hits / (hits + alarms)) for x, hits, alarms in counts if hits + alarms]
        recall = [*zip(sweep.thresholds, _rates(sweep)[0], strict=True), (sweep.thresholds[-1], 0)]
        own = sweep.model == "candidate"
        dashed, lead = ("", "") if own else (" dashed", f"{sweep.model}'s ")
        plot.steps(precision, f"tone0{dashed}", f"{lead}precision")
        plot.steps(recall, f"tone1{dashed}", f"{lead}recall")
        if own and sweep.operating is not None:
            name = f"threshold {figure(sweep.operating)}"
            plot.line([(sweep.operating, y) for y in _WHOLE], "limit", name)
    return plot.figure(f"Precision and recall against the threshold, on {sweeps[0].split}")


def _kolmogorov_smirnov(sweep: Sweep) -> Figure:
    plot = Plot(Axis("score"), Axis("share that scores lower", include=_WHOLE))
    positives, negatives = ([1 - rate for rate in each] for each in _rates(sweep))
    for name, look, shares in (
        ("positives", "tone0", positives),
        ("negatives", "tone1", negatives),
    ):
        plot.steps(
            [*zip(sweep.thresholds, shares, strict=True), (sweep.thresholds[-1], 1)], look, name
        )
    gaps = [abs(a - b) for a, b in zip(positives, negatives, strict=True)]
    at = gaps.index(max(gaps))
    x = sweep.thresholds[at]
    plot.line([(x, positives[at]), (x, negatives[at])], "limit", "widest gap")
    caption = f"The {sweep.model}'s widest gap is {figure(gaps[at])}, at a score of {figure(x)}."
    return plot.figure(f"KS chart on {sweep.split}", caption)


def draw_class_rates(rates: ClassRates) -> Figure:
    """Draw a metric for each class, or its change if there is a baseline."""
    caption = "The worst classes come first."
    if rates.others:
        caption += f" The other {rates.others:,} are no worse, and are not shown."
    if rates.baseline is None:
        values = zip(rates.classes, rates.candidate, strict=True)
        estimates = [Estimate(name, "candidate", value, None) for name, value in values]
        plot = forest(estimates, Axis(rates.metric), "", keyed=False)
        return plot.figure(f"Each class's {rates.metric}, on {rates.split}", caption)
    across = Axis(f"{rates.metric}: candidate - baseline", include=[0])
    plot = Plot(across, Axis(names=rates.classes[::-1]))
    changes = [new - old for new, old in zip(rates.candidate, rates.baseline, strict=True)][::-1]
    plot.lines(([(0, y), (x, y)] for y, x in enumerate(changes) if x < 0), "tone1 thick", "worse")
    plot.lines(([(0, y), (x, y)] for y, x in enumerate(changes) if x > 0), "tone0 thick", "better")
    caption += " A class with few rows can move far by chance."
    return plot.figure(f"Each class's change in {rates.metric}, on {rates.split}", caption)


def draw_calibrations(calibrations: Sequence[Calibration]) -> Iterator[Figure]:
    if not calibrations:
        return
    first = calibrations[0]
    said = "probability of the top class" if first.of_top_class else "predicted probability"
    plot = Plot(Axis(said), Axis("share correct" if first.of_top_class else "share positive"))
    plot.line(_DIAGONAL, "faint")
    for each in calibrations:
        points = list(zip(each.predicted, each.observed, strict=True))
        plot.line(points, each.model, each.model)
        plot.dots(points, each.model)
    caption = "Ten bins of equal width. A calibrated model follows the diagonal."
    yield plot.figure(f"Calibration on {first.split}", caption)


def draw_residuals(bands: Residuals) -> Figure:
    plot = Plot(Axis("prediction"), Axis("label - prediction"))
    plot.line([(bands.predicted[0], 0), (bands.predicted[-1], 0)], "faint")
    low, median, high = (
        list(zip(bands.predicted, each, strict=True))
        for each in (bands.low, bands.median, bands.high)
    )
    plot.line(median, "candidate", "median")
    plot.dots(median, "candidate")
    plot.lines([low, high], "candidate dashed", "10th and 90th percentiles")
    caption = (
        "The candidate's, in bands of its prediction. A slope or a funnel is a pattern missed."
    )
    return plot.figure(f"Residuals against the prediction, on {bands.split}", caption)
