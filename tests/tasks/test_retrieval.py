from itertools import permutations

import numpy as np
import polars as pl
import pytest
import pytrec_eval

from tests.helpers import frame, reference
from tests.tasks.builders import close, fault, make_qrels, make_run, results, values

QRELS = make_qrels()
RUN = make_run(QRELS, 0.7)
MEASURES = {
    "ndcg": "ndcg",
    "ndcg_cut_5": ("ndcg", {"k": 5}),
    "recip_rank": "mrr",
    "map": "map",
    "map_cut_5": ("map", {"k": 5}),
    "recall_10": "recall_at_k",
    "P_30": ("precision_at_k", {"k": 30}),
    "success_1": ("hit_rate", {"k": 1}),
}


def measure(run, qrels=QRELS, **more):
    return values(run, "retrieval", *MEASURES.values(), datasets={"test": qrels}, **more)


def trec_eval(run, qrels):
    def nest(table, column):
        parts = table.partition_by("query", as_dict=True).items()
        return {q: dict(zip(rows["doc"], rows[column], strict=True)) for (q,), rows in parts}

    judged = nest(qrels, "label")
    found = pytrec_eval.RelevanceEvaluator(judged, set(MEASURES)).evaluate(nest(run, "score"))
    return [sum(each[name] for each in found.values()) / len(judged) for name in MEASURES]


def test_values_are_trec_evals_whatever_the_order_of_rows():
    expected = close(trec_eval(RUN, QRELS))
    assert measure(RUN) == expected
    assert measure(*(t.sample(fraction=1, shuffle=True, seed=0) for t in (RUN, QRELS))) == expected


def test_ranking_agrees_with_trec_eval():
    table = QRELS.with_columns(pl.col("label").clip(0), score=np.sin(np.arange(QRELS.height)))
    roles = {"id": ["query", "doc"], "group": "query"}
    asked = [("recall_at_k", {"k": 3}), ("precision_at_k", {"k": 30}), "map", "ndcg"]
    expected = dict(zip(MEASURES, trec_eval(table, table), strict=True))
    found = values(table, "ranking", *asked, columns=roles)
    assert found[1:] == close([expected[name] for name in ("P_30", "map", "ndcg")])


def test_ties_give_the_mean_over_their_orders():
    qrels = frame(query=["q"] * 4, doc=list("acdz"), label=[1, 2, 1, 1])
    asked = [(name, {"k": 3}) for name in ("ndcg", "mrr", "map", "recall_at_k")]
    asked += [("hit_rate", {"k": 2}), "map"]

    def score(docs, scores):
        run = frame(query=["q"] * 5, doc=list(docs), score=scores)
        return values(run, "retrieval", *asked, datasets={"test": qrels})

    orders = [score(["x", *order, "d"], [5, 4, 3, 2, 1]) for order in permutations("abc")]
    assert score("xabcd", [5, 3, 3, 3, 1]) == close(np.mean(orders, axis=0))


def test_a_slice_is_judged_as_its_queries_alone_would_be():
    [sliced] = results(RUN, "retrieval", "map", datasets={"test": QRELS}, rule={"per": "part"})
    [alone] = results(RUN, "retrieval", "map", datasets={"test": QRELS.filter(part="b")})
    assert sliced.details[1].value == close(alone.value)
    assert sliced.details[1].interval == close(alone.interval)
    varying = {"test": QRELS.with_columns(part=pl.col("doc"))}
    assert fault(RUN, "retrieval", "map", datasets=varying, rule={"per": "part"}).code == (
        "invalid_values"
    )


def test_a_query_with_no_items_never_helps_the_candidate():
    short = RUN.filter(pl.col("query") != "q3")
    assert measure(short) == close(trec_eval(short, QRELS))
    compared = {"datasets": {"test": QRELS}, "baseline": short, "rule": {"max_regression": 0}}
    assert fault(RUN, "retrieval", "map", **compared).code == "queries_absent"
    assert results(RUN, "retrieval", "map", missing="worst", **compared)[0].difference > 0


@pytest.mark.parametrize(
    ("run", "code"),
    [
        (pl.concat([RUN, RUN.head(1)]), "invalid_values"),
        (RUN.with_columns(pl.col("query") + "x"), "queries_absent"),
        (RUN.with_columns(score=float("nan")), "invalid_values"),
        (RUN.drop("doc"), "invalid_table"),
    ],
)
def test_a_faulty_run_is_refused(run, code):
    assert fault(run, "retrieval", "map", datasets={"test": QRELS}).code == code


def test_judgements_cannot_come_with_the_candidate():
    assert fault(RUN.with_columns(label=1), "retrieval", "map").code == "judgements_absent"


@pytest.mark.parametrize(("gap", "end"), [(" ", "\n"), ("\t", "\r\n"), (" \t ", " \n\n")])
def test_trec_files_as_people_save_them(write, gap, end):
    def save(name, rows):
        return write(name, "".join(gap.join(map(str, row)) + end for row in rows))

    run = save("run.txt", [(q, "Q0", d, 1, s, "mine") for q, d, s in RUN.rows()])
    qrels = save("qrels.txt", [(q, 0, d, grade) for q, d, grade, _ in QRELS.rows()])
    assert measure(run, qrels) == close(measure(RUN))
    assert measure(run, qrels, columns={"group": "qid", "item": "docno"}) == close(measure(RUN))


@pytest.mark.parametrize("line", ["q1 Q0 d2 2", "q1 Q0 d2 2 0.4 my run", "q1 Q0 d2 2 high x"])
def test_a_faulty_line_is_refused(write, line):
    run = write("a.run", f"q1 Q0 d1 1 0.5 x\n{line}\n")
    found = fault(run, "retrieval", "map", datasets={"test": QRELS})
    assert found.code in ("invalid_table", "invalid_values")


def test_init_finds_the_qrels_and_its_policy_blocks_a_worse_run(write, cli):
    for name, run in (("new.run", make_run(QRELS, 2)), ("old.run", make_run(QRELS, 0))):
        write(name, "".join(f"{q} Q0 {d} 1 {s} x\n" for q, d, s in run.rows()))
    assert cli("init", "new.run").returncode == 2
    write("qrels.txt", "".join(f"{q} 0 {d} {grade}\n" for q, d, grade, _ in QRELS.rows()))
    assert cli("init", "new.run").returncode == 0
    for ours, theirs, code in (("candidate.json", "old.run", 0), ("old.run", "new.run", 1)):
        assert (
            cli("check", ours, "--policy", "policy.yaml", "--baseline", theirs).returncode == code
        )


def test_a_models_own_top_ten_shows_no_recall_at_any_cutoff():
    table = make_run(QRELS, 1, depth=10).join(QRELS, on=["query", "doc"], how="left")
    table = table.with_columns(pl.col("label").fill_null(0).clip(0)).drop("part")
    table = table.sort("query", "score", descending=True)
    roles = {"id": ["query", "doc"], "group": "query"}
    found = results(
        table, "ranking", ("recall_at_k", {"k": 5}), "ndcg", "map", "mrr", columns=roles
    )
    assert [each.status for each in found] == ["inconclusive"] * 3 + ["pass"]


def test_the_sample_files_give_the_tools_figures():
    folder = reference("eval_logs") / "trec"
    asked = [("ndcg", {"k": 10}), "recall_at_k", "mrr", "map"]
    found = values(
        folder / "candidate.run", "retrieval", *asked, datasets={"test": folder / "qrels.txt"}
    )
    assert [round(each, 4) for each in found] == [0.5315, 0.5873, 0.7882, 0.363]
