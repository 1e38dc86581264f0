"""Lists the rows that changed, or that a lone model got wrong, with the worst first."""

from contextlib import suppress

import numpy as np
import polars as pl

from gatekeeper.api import Floats, Ints
from gatekeeper.api.arrays import Array
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.inputs.split import Outputs, Split
from gatekeeper.measure.metric_rule import MetricRule
from gatekeeper.measure.segments.changes import Losses, read_marks
from gatekeeper.tables.pairing import read_ids


def rank_rows(split: Split, losses: Losses, most: int | None) -> Ints:
    """Return the rows that changed, from the worst to the best, or only the `most` worst.

    Among wrong classes, the worst is the one whose true class lost the most score.
    """
    ours, *theirs = (each.astype(float) for each in losses.values)
    harm = ours - theirs[0] if theirs else ours  # NaN where a row gets no mark
    if theirs or losses.by in ("correctness", "error"):
        rows = np.flatnonzero(np.abs(harm) > 0 if most is None else harm > 0)
    else:
        rows = np.flatnonzero(~np.isnan(harm))
    doubt = np.zeros(len(rows))
    if losses.by == "correctness":
        with suppress(GatekeeperError):  # a model may have no scores
            own, *other = (_score_truth(outputs, rows) for outputs in split.outputs)
            doubt = other[0] - own if other else -own
    return rows[np.lexsort((-doubt, -harm[rows]))][:most]


def _score_truth(outputs: Outputs, rows: Ints) -> Floats:
    scores, labels = outputs.y_score, outputs.split.y_true[rows]
    found: Floats = scores[rows, labels] if scores.ndim == 2 else scores[rows] * (2 * labels - 1)
    return found + (1 - labels if scores.ndim == 1 else 0)


def describe_rows(rule: MetricRule, split: Split, losses: Losses, rows: Ints) -> pl.DataFrame:
    """Return a table of `rows`: their ids, how each changed, the label and the models' outputs.

    Its first column is `id`, which is a record if there are several id columns, and the row's
    number from 1 if there is none.
    """
    truth = split.truth
    ids = read_ids(truth.table, truth.settings.columns.id_names)
    if ids is None:
        columns = [pl.Series("id", rows + 1)]
    else:
        ids = ids[rows]
        columns = [ids.to_struct("id") if ids.width > 1 else ids.to_series().alias("id")]
    if len(losses.values) > 1:
        worse = losses.values[0][rows] > losses.values[1][rows]
        columns.append(pl.Series("change", ["improved", "regressed"]).gather(worse.astype(int)))

    def add(name: str, values: Array, *, classes: bool = False) -> None:
        if classes:
            columns.append(pl.Series(name, split.classes.names).gather(values[rows]))
        elif values.ndim == 1:
            columns.append(pl.Series(name, values[rows], strict=False, nan_to_null=True))

    with suppress(GatekeeperError):
        add("label", split.y_true, classes=split.task.has_classes)
    for prefix, outputs in zip(("", "baseline_"), split.outputs, strict=False):
        if losses.by == "mark":
            add(f"{prefix}score", read_marks(rule, outputs))
            continue
        with suppress(GatekeeperError):
            add(f"{prefix}prediction", outputs.y_pred, classes=split.task.has_classes)
        with suppress(GatekeeperError):
            add(f"{prefix}score", outputs.y_score)
    return pl.DataFrame(columns)
