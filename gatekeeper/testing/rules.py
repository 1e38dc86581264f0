"""A rule kind, tried in a real run on a made-up binary task."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from gatekeeper.api import RuleKind
from gatekeeper.engine.judging import judge_rule, prepare
from gatekeeper.policy.load import load_policy
from gatekeeper.testing.rows import ROWS
from gatekeeper.testing.subject import Subject


def faults(subject: Subject[RuleKind]) -> Iterator[str]:
    """Yield the ways in which a rule kind breaks the gate's expectations.

    `subject.options` are the keys of the rule to try. A kind that needs more is not run.
    """
    kind = subject.item
    name, layout = next(iter(kind.sections.items()))
    required = [key for key, each in kind.keys.model_fields.items() if each.is_required()]
    keys = ({"check": kind.name} if layout == "checks" else {}) | subject.options
    if absent := [key for key in required if key not in keys]:
        yield f"give its keys with `options={{{kind.name!r}: {{{absent[0]!r}: ...}}}}`."
        return
    datasets = {split: _make_rows(seed) for seed, split in enumerate(("train", "dev", "test"))}
    written = {"task": "binary", "datasets": datasets, name: keys if layout == "single" else [keys]}
    policy = load_policy(written, registry=subject.registry)
    [rule] = policy.rules
    if not {*rule.reads.compared} <= {*rule.reads.judged}:
        yield "its `Reads` has a split under `compared` that is not under `judged`."
    if rule.reads.model or rule.reads.manifest:
        return  # the made-up candidate has only predictions
    candidate, baseline = (
        {
            "name": name,
            "predictions": {split: _predict(rows, noise) for split, rows in datasets.items()},
        }
        for name, noise in (("new", 0.5), ("old", 1.0))
    )
    first, second = (judge_rule(rule, prepare(candidate, policy, baseline)) for _ in range(2))
    if [each.model_dump() for each in first.results] != [
        each.model_dump() for each in second.results
    ]:
        yield "it gave two results for the same rows. Seed whatever it draws at random."
    if not all(each.message for each in first.results):
        yield "its result has no `message`, so a report could not say why it has its status."


def _make_rows(seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    x, region = rng.normal(size=ROWS), rng.choice(["north", "south"], ROWS)
    ids = np.arange(ROWS) + seed * ROWS
    return pl.DataFrame({"id": ids, "label": (x > 0).astype(int), "x": x, "region": region})


def _predict(rows: pl.DataFrame, noise: float) -> pl.DataFrame:
    seen = rows["x"].to_numpy() + noise * np.random.default_rng(9).normal(size=ROWS)
    return pl.DataFrame({"id": rows["id"], "score": 1 / (1 + np.exp(-seen))})
