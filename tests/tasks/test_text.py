import jiwer
import numpy as np
import polars as pl
import pytest
import sacrebleu
from seqeval.metrics import f1_score

from tests.helpers import ROOT, frame
from tests.tasks.builders import close, fault, make_sentences, results, values

TABLE = make_sentences(150, 0.3)
PLUGIN = ROOT / "examples" / "speech" / "corpus_wer.py"


@pytest.mark.parametrize(("rows", "mistakes"), [(1200, 0.3), (6, 0.7), (40, 0)])
def test_corpus_metrics_agree_with_their_libraries(rows, mistakes):
    table = make_sentences(rows, mistakes)
    true, said = table["label"].to_list(), table["prediction"].to_list()
    other = {"tokenize": "intl", "lowercase": True}
    assert values(table, "text", "wer", "cer", "bleu", ("bleu", other), "chrf") == close(
        [
            jiwer.wer(true, said),
            jiwer.cer(true, said),
            sacrebleu.corpus_bleu(said, [true]).score,
            sacrebleu.corpus_bleu(said, [true], **other).score,
            sacrebleu.corpus_chrf(said, [true]).score,
        ]
    )


def test_several_references_in_lists_or_saved_as_text(write):
    true, said = TABLE["label"].to_list(), TABLE["prediction"].to_list()
    second = [s if n % 3 else None for n, s in enumerate(make_sentences(150, 0.2, 5)["prediction"])]
    lists = [[a] if not b else [a, b] for a, b in zip(true, second, strict=True)]
    sides = [true, [each or None for each in second]]
    expected = [
        sacrebleu.corpus_bleu(said, sides).score,
        sacrebleu.corpus_chrf(said, sides).score,
        np.mean([a in b for a, b in zip(said, lists, strict=True)]),
    ]
    saved = write("a.csv", TABLE.with_columns(label=pl.Series(map(repr, lists))))
    for table in (TABLE.with_columns(label=pl.Series(lists)), saved):
        assert values(table, "text", "bleu", "chrf", "exact_match") == close(expected)
        assert fault(table, "text", "wer").code == "invalid_input"


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
def test_span_f1_is_seqevals(prefixes):
    rng = np.random.default_rng(0)
    tags = ["O", "O", *(f"{p}-{kind}" for p in prefixes for kind in ("PER", "LOC"))]
    true = [rng.choice(tags, rng.integers(1, 9)).tolist() for _ in range(200)]
    said = [[t if rng.random() < 0.8 else str(rng.choice(tags)) for t in row] for row in true]
    for form in (list, " ".join, repr):
        table = frame(label=list(map(form, true)), prediction=list(map(form, said)))
        assert values(table, "text", "span_f1") == close([f1_score(true, said)])


def test_spans_as_offsets():
    table = frame(label=["[[0, 2, 'a'], [4, 5, 'b']]", "[]"], prediction=["[[0, 2, 'a']]", "[]"])
    assert values(table, "text", "span_f1") == close([2 / 3])


def test_text_is_compared_as_it_is_written(write):
    table = write("a.csv", "id,label,prediction\n1,007,7\n2,NA,NA\n3,1.0,1\n4,Yes,yes \n")
    assert values(table, "text", "exact_match", ("exact_match", {"normalize": True})) == [0.25, 0.5]


def test_the_paired_interval_is_close_to_a_bootstraps():
    old, rng = make_sentences(150, 0.35, 2), np.random.default_rng(0)
    [found] = results(TABLE, "text", "bleu", baseline=old, rule={"max_regression": 0})
    bleu = sacrebleu.BLEU()
    counts = [
        np.array(bleu._extract_corpus_statistics(list(t["prediction"]), [list(t["label"])]))
        for t in (TABLE, old)
    ]
    draws = [
        np.subtract(*(bleu._compute_score_from_stats(each[rows].sum(0)).score for each in counts))
        for rows in rng.integers(150, size=(1000, 150))
    ]
    ends = np.quantile(draws, [0.025, 0.975])
    assert found.difference_interval == pytest.approx(ends, abs=0.12 * np.ptp(ends))


def test_corpus_wer_as_a_plugin_is_short_and_gets_the_same_interval():
    assert len(PLUGIN.read_text().splitlines()) <= 15
    compared = {"baseline": make_sentences(150, 0.4, 2), "rule": {"max_regression": 0}}
    ours, theirs = results(TABLE, "text", "wer", "corpus_wer", plugins=[PLUGIN], **compared)
    assert theirs.value == close(ours.value)
    assert theirs.difference_interval == close(ours.difference_interval)


def test_a_plugin_gets_a_further_column_of_lists(write):
    plugin = """
from typing import Annotated
from gatekeeper.api import Column, Floats, Mean, Metric, hookimpl

def cited(y_true, *, sources: Annotated[Floats, Column("model", text=True)]):
    return Mean([true in own for true, own in zip(y_true, sources)])

@hookimpl
def gatekeeper_metrics():
    return [Metric("cited", cited, better="higher")]
"""
    table = frame(label=["a", "b"], prediction=["", ""], cites=[["a", "c"], ["bb"]])
    asked = ("cited", {"sources": "cites"})
    assert values(table, "text", asked, plugins=[write("cited.py", plugin)]) == [0.5]


@pytest.mark.parametrize("task", ["text", "multilabel"])
def test_labels_that_are_the_prediction_or_are_withheld_are_refused(task):
    assert (
        fault(TABLE, task, "exact_match", columns={"prediction": "label"}).code == "output_is_label"
    )
    assert fault(TABLE.with_columns(label=pl.lit("")), task, "exact_match").code == "invalid_table"


def test_bleu_splits_awkward_text_as_sacrebleu_does():
    rng, parts = np.random.default_rng(0), [*"ab12.,-'$² \t\n\xa0", "  ", "&lt;", "<skipped>"]
    true = ["".join(rng.choice(parts, 25)) for _ in range(300)]
    true = [each.replace("\n", " ") if at % 4 else each for at, each in enumerate(true)]
    said = [each[2:12] + " " + each[12:] for each in true]
    expected = sacrebleu.corpus_bleu(said, [true]).score
    assert values(frame(label=true, prediction=said), "text", "bleu") == close([expected])


@pytest.mark.parametrize("letters", [2, 20_000])
def test_ngrams_of_small_and_large_alphabets_are_counted_as_sacrebleu_does(letters):
    rng = np.random.default_rng(0)
    said = [rng.integers(letters, size=rng.integers(60)) for _ in range(300)]
    sides = [[np.where(rng.random(len(s)) < 0.9, s, 0)[cut:] for s in said] for cut in range(3)]
    said, *true = ([" ".join(map(chr, 0x4E00 + s)) for s in side] for side in (said, *sides))
    table = frame(label=list(map(list, zip(*true, strict=True))), prediction=said)
    expected = sacrebleu.corpus_bleu(said, true).score, sacrebleu.corpus_chrf(said, true).score
    assert values(table, "text", "bleu", "chrf") == close(expected)
