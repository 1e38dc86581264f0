"""Tables of text, sets, runs and intervals that would give a good figure for a wrong reason."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

from tests.helpers import frame
from tests.tasks.builders import close, fault, make_qrels, make_run, make_sentences, values

COMPARED = {"min_improvement": 0}
TRUE, SAID = np.random.default_rng(0).integers(0, 2, (2, 60, 4))


def test_two_models_need_the_same_references_to_the_letter():
    theirs = make_sentences(50, 0.3)
    ours = theirs.with_columns(pl.col("label", "prediction").str.to_lowercase())
    assert fault(ours, "text", "wer", baseline=theirs, rule=COMPARED).code == "invalid_values"


def test_an_absent_answer_is_not_an_empty_one():
    table = frame(label=["a b", "c d"], prediction=["a b", None])
    assert fault(table, "text", "wer").code == "invalid_values"
    assert values(table, "text", "wer", missing="worst") == [0.5]


@pytest.mark.parametrize(
    "spell",
    [
        lambda row: f"[{', '.join(f'np.int64({flag})' for flag in row)}]",
        lambda row: f"[{', '.join(f'np.{bool(flag)}_' for flag in row)}]",
        lambda row: "[" + ", ".join(f"np.str_('c{at}')" for at in np.flatnonzero(row)) + "]",
        lambda row: " ".join(map(str, row)),
        lambda row: " ".join(map(str, np.flatnonzero(row))),
    ],
)
def test_sets_are_read_as_programs_print_them(spell):
    table = frame(label=list(map(spell, TRUE)), prediction=list(map(spell, SAID)))
    assert values(table, "multilabel", "f1") == close([f1_score(TRUE, SAID, average="macro")])


def test_names_with_only_spaces_between_them_are_not_taken_for_one_class():
    table = frame(label=["haze road", "haze", "road"], prediction=["haze", "haze", "road"])
    assert fault(table, "multilabel", "hamming_loss").code == "invalid_table"
    assert values(table, "multilabel", "exact_match", classes=["haze road", "haze", "road"])[0] > 0


def test_a_baseline_that_spells_its_items_otherwise_is_not_beaten():
    qrels = make_qrels()
    run = make_run(qrels, 1)
    other = run.with_columns(pl.col("doc").str.to_uppercase())
    policy = {"baseline": other, "rule": COMPARED, "datasets": {"test": qrels}}
    assert fault(run, "retrieval", "map", **policy).code == "items_unjudged"


def test_the_label_is_not_an_end_of_an_interval():
    table = frame(label=np.arange(30.0), prediction=np.zeros(30), high=np.full(30, 99.0))
    columns = {"lower": "label", "upper": "high"}
    assert fault(table, "regression", "coverage", columns=columns).code == "bound_is_label"


@pytest.mark.parametrize(("step", "spelling"), [("1d", "%F"), ("1h", "%F %T")])
def test_times_pair_between_a_text_file_and_a_typed_one(step, spelling):
    times = pl.datetime_range(date(2026, 1, 1), date(2026, 3, 1), step, eager=True).head(40)
    typed = frame(ds=times, label=np.arange(40.0), prediction=np.arange(40.0) + 2)
    text = typed.with_columns(pl.col("ds").dt.strftime(spelling), pl.col("prediction") - 1)
    policy = {"baseline": typed, "rule": COMPARED, "columns": {"id": "ds", "time": "ds"}}
    assert values(text, "regression", "mae", **policy) == [1]
