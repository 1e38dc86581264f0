"""`gatekeeper split`."""

import gzip
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from gatekeeper.experiments.holdout import Holdout, assign
from gatekeeper.tables.categories import categories
from gatekeeper.tables.table import Table

SPLITS = ("train", "dev", "test")
TABLE = pl.DataFrame(
    {
        "id": range(200),
        "label": [int(i % 10 == 0) for i in range(200)],
        "user": [i // 5 for i in range(200)],
        "day": [f"{date(2024, 1, 1) + timedelta(i * 7 % 50):%d/%m/%Y}" for i in range(200)],
    }
)


def parts(folder="out"):
    return [pl.read_csv(f"{folder}/{name}.csv") for name in SPLITS]


@given(
    st.integers(0, 2**32 - 1), st.lists(st.integers(3, 90), min_size=2, max_size=8), st.booleans()
)
def test_every_row_lands_once_and_classes_keep_their_share(seed, sizes, grouped):
    label = np.repeat(np.arange(len(sizes) + 1), [*sizes, 40])
    group = np.random.default_rng(seed).integers(0, 30, len(label))
    table = Table.of("table", pl.DataFrame({"label": label, "group": group}))
    holdout = Holdout(0.15, 0.25, seed, None, None, "group" if grouped else None, None)
    found = assign(table, holdout, categories(table, "label"))
    assert sorted(np.concatenate(list(found.values()))) == list(range(len(label)))
    if grouped:
        assert sum(len(set(group[rows])) for rows in found.values()) == len(set(group))
    else:
        for name, share in [("dev", 0.15), ("test", 0.25)]:
            counts = np.bincount(label[found[name]], minlength=len(sizes) + 1)
            assert np.abs(counts - share * np.bincount(label)).max() <= 1
            assert abs(counts.sum() - share * len(label)) <= 1


def test_the_default_is_stratified_and_seeded(run, write):
    write("all.csv", TABLE)
    for folder, seed in [("out", 0), ("again", 0), ("other", 1)]:
        assert run("split", "all.csv", "--out", folder, "--seed", seed).code == 0
    assert [(len(part), part["label"].sum()) for part in parts()] == [(120, 12), (40, 4), (40, 4)]
    assert pl.concat(parts()).sort("id").equals(TABLE)
    assert parts()[2].equals(parts("again")[2])
    assert not parts()[2].equals(parts("other")[2])


def test_unstratified_is_scikit_learns_holdout(run, write):
    run(
        "split",
        write("all.csv", TABLE),
        "--out",
        "out",
        "--dev",
        0,
        "--test",
        0.33,
        "--no-stratify",
        "--seed",
        7,
    )
    found = [pl.read_csv(f"out/{name}.csv")["id"].to_list() for name in ("train", "test")]
    assert found == train_test_split(list(range(200)), test_size=0.33, random_state=7)


def test_by_group(run, write):
    run("split", write("all.csv", TABLE), "--out", "out", "--group", "user")
    assert [(part["user"].n_unique(), part["label"].sum()) for part in parts()] == [
        (24, 12),
        (8, 4),
        (8, 4),
    ]


def test_by_time_no_day_is_divided(run, write):
    run("split", write("all.csv", TABLE), "--out", "out", "--time", "day", "--test", "21%")
    train, dev, test = (part["day"].str.to_date("%d/%m/%Y") for part in parts())
    assert train.max() < dev.min() <= dev.max() < test.min()
    assert train.is_sorted()
    assert abs(len(test) - 42) <= 2


def test_cells_are_kept_as_they_were_saved(run, write):
    rows = [f'{i:03};{i % 2};1,{i};"a;{i}";NA' for i in range(20)]
    text = "\ufeffExport\r\n;Label;x;note;z\r\n" + "\r\n".join(rows)
    assert run("split", write("all.csv.gz", gzip.compress(text.encode())), "--out", "out").code == 0
    lines = [
        line for name in SPLITS for line in Path(f"out/{name}.csv").read_text().splitlines()[1:]
    ]
    assert sorted(lines) == rows


@pytest.mark.parametrize(
    ("suffix", "kind"), [("parquet", "parquet"), ("jsonl", "ndjson"), ("arrow", "ipc")]
)
def test_the_format_is_kept(run, write, suffix, kind):
    table = TABLE.with_columns(pair=pl.concat_list("id", "user"))
    getattr(table, f"write_{kind}")(f"all.{suffix}")
    run("split", f"all.{suffix}", "--out", "out")
    whole = pl.concat(getattr(pl, f"read_{kind}")(f"out/{name}.{suffix}") for name in SPLITS)
    assert whole.sort("id").equals(table)


def test_it_says_what_the_user_should_know(run, write):
    table = pl.DataFrame({"label": ["rare", *["a", "b"] * 20], "x": 1})
    said = run("split", write("all.csv", table), "--out", "out").out
    assert "Too rare to reach test: 'rare'" in said
    assert "Equal to a row of train: 8 rows of test" in said
    write("numbers.csv", pl.DataFrame({"label": np.linspace(0, 1, 30)}))
    assert "not stratified" in run("split", "numbers.csv", "--out", "more").out


def test_nothing_is_replaced_unless_told(run, write):
    command = ["split", write("all.csv", TABLE), "--out", "out"]
    run(*command)
    write("out/notes.txt", "mine")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert "--force" in run(*command, "--seed", 1).err
    assert run(*command, "--force", "--label", "absent").code == 2
    assert "is an input" in run("split", "out/train.csv", "--out", "out", "--force").err
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
    assert run(*command, "--force", "--dev", 0).code == 0
    assert {path.name for path in Path("out").iterdir()} == {"train.csv", "test.csv", "notes.txt"}


@pytest.mark.parametrize(
    ("table", "options", "said"),
    [
        (TABLE.drop("label"), [], "--no-stratify"),
        (TABLE, ["--test", "30"], "such as 0.2 or 20%"),
        (TABLE, ["--test", "0.8"], "--test and --dev"),
        (TABLE, ["--group", "label"], "2 groups would leave test empty"),
        (TABLE, ["--group", "users"], "Did you mean 'user'"),
        (TABLE, ["--group", "user", "--time", "day"], "--group or --stratify"),
        (TABLE, ["--label", "id", "--stratify"], "not classes"),
        (TABLE.with_columns(id="user"), [], "--group id"),
        (TABLE, ["--out", "all.csv"], "cannot write"),
    ],
)
def test_bad_input_writes_nothing(run, write, table, options, said):
    done = run("split", write("all.csv", table), "--out", "out", *options)
    assert (done.code, said in done.err) == (2, True), done.err
    assert not Path("out").exists()
