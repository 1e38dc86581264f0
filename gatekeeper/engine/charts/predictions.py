"""The pictures of one split's predictions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from gatekeeper.api import Bools, Floats, Ints
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.engine.charts.bins import histogram, take_sample
from gatekeeper.inputs.marks import find_column, read_with_gaps
from gatekeeper.inputs.split import Outputs, Split
from gatekeeper.results.charts import Calibration, ClassRates, Confusion, Numbers, Residuals, Sweep

_MOST_CLASSES = 12
_MOST_RATES = 30
_MOST_CURVES = 5
_MOST_MARKS = 6
_MOST_EXACT = 250
"""A class with no more distinct scores than this has a threshold at each of them."""
_CALIBRATION_BINS = 10
_BANDS = 20
_FEWEST_IN_BAND = 10
# Denser at the ends, where the curves of a rare class do all their turning.
_TAIL = np.geomspace(1e-5, 0.01, 10)
_RANKS = np.r_[_TAIL, np.linspace(0, 1, 101), 1 - _TAIL]


def chart_predictions(split: Split, marks: Sequence[str | None]) -> Iterator[object]:
    """Yield the charts of a split's predictions. One whose columns a model lacks is left out.

    `marks` names the columns of marks that the rules judged, with None for the score.
    """
    if split.task.has_classes:
        for make in (_confusion, _sweeps, _calibration):
            for outputs in split.outputs:
                with suppress(GatekeeperError):
                    yield from make(outputs)
        if not split.task.binary:
            with suppress(GatekeeperError):
                yield from _class_rates(split)
    elif split.task.label_type == "quantity":
        with suppress(GatekeeperError):
            yield from _residuals(split)
    elif split.task.marks:
        yield from _marks(split, marks)


def _marks(split: Split, columns: Sequence[str | None]) -> Iterator[object]:
    models, seen = split.truth.models, set[str]()
    for column in dict.fromkeys(columns):
        with suppress(GatekeeperError):
            name = find_column(models[0], column)
            if name not in seen and len(seen) < _MOST_MARKS:
                seen.add(name)
                values = {}
                for each in models:
                    with suppress(GatekeeperError):  # a baseline may lack a column with only limits
                        values[each.model.role] = read_with_gaps(each, column)
                if values:
                    yield histogram(name, split.name, values, split.truth.weight)


def _class_rates(split: Split) -> Iterator[ClassRates]:
    """Yield each class's recall and precision, the worst first. Undefined precision counts as 0."""
    names, true, weight = split.classes.names, split.y_true, split.truth.weight

    def count(classes: Ints, weights: Floats | None) -> Floats:
        return np.bincount(classes, weights, len(names)).astype(np.float64)

    labelled = count(true, weight)
    present = np.flatnonzero(labelled)
    rates: dict[str, list[Floats]] = {"recall": [], "precision": []}
    for outputs in split.outputs:
        hits = count(true, (true == outputs.y_pred) * (1.0 if weight is None else weight))
        rates["recall"].append(hits / labelled)
        rates["precision"].append(np.nan_to_num(hits / count(outputs.y_pred, weight)))
    for metric, (own, *rival) in rates.items():
        change = own - rival[0] if rival else own
        shown = present[np.argsort(change[present], kind="stable")[:_MOST_RATES]]
        before = rival[0][shown].tolist() if rival else None
        classes, others = [names[at] for at in shown], len(present) - len(shown)
        yield ClassRates(split.name, metric, classes, own[shown].tolist(), before, others)


def _confusion(outputs: Outputs) -> Iterator[Confusion]:
    split = outputs.split
    names, true, predicted = split.classes.names, split.y_true, outputs.y_pred
    shown, size = np.arange(len(names)), len(names)
    if size > _MOST_CLASSES:
        shown = np.sort(_most_confused(split)[: _MOST_CLASSES - 1])
        place = np.full(size, len(shown))
        place[shown] = np.arange(len(shown))
        true, predicted, size = place[true], place[predicted], _MOST_CLASSES
    weight = split.truth.weight
    counts = np.bincount(true * size + predicted, weight, size * size).reshape(size, size)
    classes, others = [names[at] for at in shown], len(names) - len(shown)
    role = outputs.aligned.model.role
    yield Confusion(split.name, role, classes, others, counts.tolist(), weight is not None)


def _most_confused(split: Split) -> Ints:
    """Return the classes, by how many of the candidate's mistakes they are part of."""
    true, predicted, weight = split.y_true, split.outputs[0].y_pred, split.truth.weight
    wrong, size = true != predicted, len(split.classes.names)
    weight = None if weight is None else weight[wrong]
    mistakes = np.bincount(true[wrong], weight, size) + np.bincount(predicted[wrong], weight, size)
    return np.argsort(-mistakes, kind="stable")


def _sweeps(outputs: Outputs) -> Iterator[Sweep]:
    split, aligned = outputs.split, outputs.aligned
    scores, weight = outputs.y_score, split.truth.weight
    if split.task.binary:
        operating = aligned.threshold
        if operating is None and not outputs.aligned.prediction_column:
            operating = 0.5 if scores.min() >= 0 and scores.max() <= 1 else None
        if sides := _sides(split.y_true == 1, scores, weight):
            marks = [_widest_gap(sides), *([] if operating is None else [operating])]
            yield Sweep(split.name, aligned.model.role, None, *_counts(sides, marks), operating)
    elif outputs is split.outputs[0]:
        for at in np.sort(_most_confused(split)[:_MOST_CURVES]):
            if sides := _sides(split.y_true == at, scores[:, at], weight):
                name = split.classes.names[at]
                yield Sweep(split.name, aligned.model.role, name, *_counts(sides, []), None)


def _sides(positive: Bools, scores: Floats, weight: Floats | None) -> list["_Side"]:
    """Return the positives and the negatives, or nothing unless there are some of each."""
    sides = [_Side(scores, weight, np.flatnonzero(rows)) for rows in (positive, ~positive)]
    return sides if all(side.total > 0 for side in sides) else []


def _widest_gap(sides: list["_Side"]) -> float:
    """Find the threshold at which the two classes' distributions are furthest apart.

    It is at a score of either class or just above one, so only the smaller class is tried.
    """
    fewer = min((side.scores for side in sides), key=len)
    tried = np.stack([fewer, np.nextafter(fewer, np.inf)], axis=1).ravel()
    first, second = (side.at_least(tried) / side.total for side in sides)
    return float(tried[np.abs(first - second).argmax()])


def _counts(sides: list["_Side"], marks: list[float]) -> tuple[Numbers, Numbers, Numbers]:
    """Return exact counts at `marks`, and at thresholds spread over each class."""
    thresholds = np.unique(np.concatenate([*(side.choose_thresholds() for side in sides), marks]))
    positives, negatives = (side.at_least(thresholds).tolist() for side in sides)
    return thresholds.tolist(), positives, negatives


class _Side:
    """The scores of one class, sorted."""

    def __init__(self, scores: Floats, weight: Floats | None, rows: Ints) -> None:
        self._above: Floats | None = None
        self.scores, self.total = scores[rows], float(len(rows))
        if weight is None:
            self.scores.sort()
        else:
            order = np.argsort(self.scores)
            self.scores = self.scores[order]
            self._above = np.r_[weight[rows][order][::-1].cumsum()[::-1], 0.0]
            self.total = float(self._above[0])

    def choose_thresholds(self) -> Floats:
        """Return every distinct score, or enough that 1% of the class at most lies between two."""
        scores = self.scores
        starts: Bools = np.r_[True, scores[1:] != scores[:-1]]
        if np.count_nonzero(starts) <= _MOST_EXACT:
            return scores[starts]
        if self._above is None:
            ranks: Ints = (_RANKS * (len(scores) - 1)).astype(np.intp)
            return scores[ranks]
        at = np.searchsorted(self.total - self._above[1:], _RANKS * self.total)
        return np.append(scores.take(at, mode="clip"), scores[-1])

    def at_least(self, thresholds: Floats) -> Floats:
        below = np.searchsorted(self.scores, thresholds)
        return self.total - below if self._above is None else self._above[below]


def _calibration(outputs: Outputs) -> Iterator[Calibration]:
    split, weight = outputs.split, outputs.split.truth.weight
    chance, happened = outputs.y_prob, split.y_true
    if of_top_class := chance.ndim == 2:
        top = chance.argmax(axis=1) if outputs.aligned.prediction_column else outputs.y_pred
        chance, happened = chance.max(axis=1), top == happened
    bins = np.clip(np.ceil(chance * _CALIBRATION_BINS).astype(np.intp), 1, _CALIBRATION_BINS)
    totals = np.bincount(bins, weight)
    predicted, observed = (
        (np.bincount(bins, each if weight is None else each * weight) / totals)[totals > 0].tolist()
        for each in (chance, happened)
    )
    yield Calibration(split.name, outputs.aligned.model.role, of_top_class, predicted, observed)


def _residuals(split: Split) -> Iterator[object]:
    weight, predicted = split.truth.weight, split.outputs[0].y_pred
    residuals = {each.aligned.model.role: split.y_true - each.y_pred for each in split.outputs}
    yield histogram("label - prediction", split.name, residuals, weight)
    residual = next(iter(residuals.values()))
    count = min(_BANDS, max(len(residual) // _FEWEST_IN_BAND, 1))
    cuts = np.unique(np.quantile(take_sample(predicted), np.arange(1, count) / count))
    band = np.searchsorted(cuts, predicted).astype(np.uint8)
    rows = np.split(np.argsort(band, kind="stable"), np.bincount(band).cumsum()[:-1])
    bands = []
    for each in rows:
        weights = None if weight is None else weight[each]
        if len(each) and (weights is None or weights.any()):
            spread = np.quantile(
                residual[each], [0.1, 0.5, 0.9], method="inverted_cdf", weights=weights
            )
            bands.append([float(np.average(predicted[each], weights=weights)), *spread.tolist()])
    yield Residuals(split.name, *zip(*bands, strict=True))
