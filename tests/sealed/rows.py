"""Seeded datasets, and predictions for them."""

import numpy as np
import polars as pl

REGIONS = {"north": 120, "south": 100, "west": 80}


def dataset(regions=REGIONS, seed=0, first=0, **more):
    rng = np.random.default_rng(seed)
    region = np.repeat(list(regions), list(regions.values()))
    size = len(region)
    ids = [f"r{first + n:04}" for n in range(size)]
    label = (rng.random(size) < 0.4).astype(int)
    return pl.DataFrame(
        {"id": ids, "region": region, "x": rng.normal(size=size), "label": label, **more}
    )


def scored(table, seed=1, skill=1.5):
    noise = np.random.default_rng(seed).normal(size=table.height)
    margin = skill * (2 * table["label"].to_numpy() - 1) + noise
    return pl.DataFrame({"id": table["id"], "score": (1 / (1 + np.exp(-margin))).round(6)})


def relabelled(table, rows, labels):
    return table.with_columns(table["label"].clone().scatter(list(rows), labels))
