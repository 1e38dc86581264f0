"""Paired BLEU beside sacrebleu, and two retrieval runs beside a pytrec_eval script.

Run it as `python -m benchmarks.corpora`. Each contender is a whole process, and the figure is the
median of alternating runs. The values must agree, or the benchmark stops.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

GATE = [sys.executable, "-m", "gatekeeper", "check", "--policy", "policy.json", "--format", "json"]
SACREBLEU = [sys.executable, "-m", "sacrebleu", "ref.txt", "-m", "bleu", "-i", "old.txt", "new.txt"]
POINT_SCORES = """
import sacrebleu
ref, *systems = (open(f"{name}.txt").read().splitlines() for name in ("ref", "old", "new"))
print([sacrebleu.corpus_bleu(system, [ref]).score for system in systems][-1])
"""
PYTREC_EVAL = """
import pytrec_eval, scipy.stats
names = ["ndcg_cut_10", "recall_100", "recip_rank", "map"]
judge = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(open("qrels.txt")), set(names))
old, new = (judge.evaluate(pytrec_eval.parse_run(open(f"{n}.run"))) for n in ("old", "new"))
for name in names:
    pairs = [[run[query][name] for query in new] for run in (new, old)]
    scipy.stats.ttest_rel(*pairs).confidence_interval()
print(sum(each[names[0]] for each in new.values()) / len(new))
"""


def write_sentences(folder, count, rng):
    """Write references of about 22 words, with Zipf's frequencies, and two systems' versions."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(["".join(rng.choice(letters, rng.integers(2, 9))) for _ in range(30_000)])

    def draw(size):
        return words[rng.zipf(1.2, size) % len(words)]

    references = [draw(4 + rng.poisson(18)) for _ in range(count)]
    texts = {}
    for name, rate in (("ref", 0), ("old", 0.3), ("new", 0.28)):
        rows = (np.where(rng.random(len(r)) < rate, draw(len(r)), r) for r in references)
        texts[name] = [" ".join(row) + "." for row in rows]
        (folder / f"{name}.txt").write_text("\n".join(texts[name]) + "\n")
        role = "label" if name == "ref" else "prediction"
        pl.DataFrame({"id": range(count), role: texts[name]}).write_csv(folder / f"{name}.csv")
    policy = {"task": "text", "datasets": {"test": "ref.csv"}, "optimize": {"metric": "bleu"}}
    (folder / "policy.json").write_text(json.dumps(policy))


def write_runs(folder, queries, depth, rng):
    """Write qrels with 10 judgements a query, and two runs of `depth` documents without ties."""
    query, place = np.divmod(np.arange(queries * depth), depth)
    doc = (query * 7919 + place * 104_729) % 8_000_009
    rows = pl.DataFrame({"query": query, "Q0": "Q0", "doc": doc})
    rows = rows.with_columns(doc=pl.format("D{}", "doc"))
    grade = np.where(place < 10, rng.integers(0, 4, len(place)), 0)
    plain = {"separator": " ", "include_header": False}
    rows.with_columns(grade=grade).filter(place < 10).write_csv(folder / "qrels.txt", **plain)
    for name, skill in (("old", 0.9), ("new", 1.0)):
        run = rows.with_columns(raw=skill * grade + rng.normal(size=len(grade)))
        run = run.sort("query", "raw", descending=[False, True]).drop("raw")
        run = run.with_columns(rank=place + 1, score=(depth - place) / 8, tag=pl.lit(name))
        run.write_csv(folder / f"{name}.run", **plain)
    guards = [
        {"metric": "recall_at_k", "options": {"k": 100}},
        {"metric": "mrr"},
        {"metric": "map"},
    ]
    policy = {
        "task": "retrieval",
        "datasets": {"test": "qrels.txt"},
        "optimize": {"metric": "ndcg", "options": {"k": 10}},
        "satisfice": [guard | {"max_regression": 0.02} for guard in guards],
    }
    (folder / "policy.json").write_text(json.dumps(policy))


def race(folder, gate, peers, repeats):
    """Print the gate's time over each peer's. The first peer prints the candidate's value."""
    commands = {"gatekeeper": [*GATE, *gate]} | {name: each[0] for name, each in peers.items()}
    seconds, printed = {name: [] for name in commands}, {}
    for _ in range(repeats):
        for name, command in commands.items():
            start = time.perf_counter()
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            seconds[name].append(time.perf_counter() - start)
            if done.returncode > (name == "gatekeeper"):
                sys.exit(f"{name} failed: {done.stdout}{done.stderr}")
            printed[name] = done.stdout
    value = json.loads(printed["gatekeeper"])["rules"][0]["value"]
    if abs(value - float(printed[next(iter(peers))])) > 1e-9:
        sys.exit("The values differ.")
    ours = np.median(seconds["gatekeeper"])
    for name, (_, target) in peers.items():
        theirs = np.median(seconds[name])
        met = "met" if ours / theirs <= target else "MISSED"
        ratio = f"{ours / theirs:.2f} times, with a target of {target}: {met}"
        print(f"{ours:.2f} s against {theirs:.2f} s for {name}. That is {ratio}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["bleu", "retrieval"])
    parser.add_argument("--sentences", type=int, default=10_000)
    parser.add_argument("--queries", type=int, default=7000)
    parser.add_argument("--depth", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    given, rng = parser.parse_args(), np.random.default_rng(0)
    with TemporaryDirectory() as name:
        folder = Path(name)
        if given.only != "retrieval":
            write_sentences(folder, given.sentences, rng)
            peers = {
                "sacrebleu's two point scores": ([sys.executable, "-c", POINT_SCORES], 1.3),
                "sacrebleu --paired-bs": ([*SACREBLEU, "--paired-bs", "-f", "text"], 1.0),
            }
            race(folder, ["new.csv", "--baseline", "old.csv"], peers, given.repeats)
        if given.only != "bleu":
            write_runs(folder, given.queries, given.depth, rng)
            peers = {"a pytrec_eval script": ([sys.executable, "-c", PYTREC_EVAL], 0.5)}
            race(folder, ["new.run", "--baseline", "old.run"], peers, given.repeats)


if __name__ == "__main__":
    main()
