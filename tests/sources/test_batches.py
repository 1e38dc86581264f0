"""A file that is read in batches gives the cells, lines and faults of the file read whole."""

import errno
import gc
import gzip
import json
import pickle
import random
import tempfile
from pathlib import Path

import polars as pl
import pytest

from gatekeeper.common import progress
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.resources import Resources, using
from gatekeeper.tables.saved import slice_rows
from gatekeeper.tables.source import read_table

HEADER = "id,label,score,note\n"
ROWS = "".join(f"{at},{at % 2},0.{at:05}0,n{at}\n" for at in range(200))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def read_batches(path):
    with using(Resources(memory=1)):
        return read_table(path)


def describe(read, path):
    try:
        table, digest = read(path)
    except GatekeeperError as error:
        return error.faults
    columns = [(each.dtype, each.to_list()) for each in table.all_columns()]
    places = [table.place(row) for row in (*range(0, table.height, 29), table.height - 1)]
    return table.headers, columns, places, table.separator, table.header_doubt, digest.result()


def assert_same(path):
    whole = describe(read_table, path)
    assert describe(read_batches, path) == whole
    if isinstance(whole[0], list):
        table = read_batches(path)[0]
        assert len(table.saved) > 1
        # As a worker reads them: from the source, with nothing but what was pickled.
        sent = pickle.dumps(slice_rows(table.saved, 3, table.height, remote=True))
        assert tempfile.gettempdir().encode() + b"/gatekeeper-" not in sent
        assert pickle.loads(sent)().collect().equals(table.scan.collect()[3:])
    return whole


@pytest.mark.parametrize(
    "last",
    [
        "",
        "x7,1,0.5,late text\n",
        "007,1,0.5,leading zeros",
        "200,0.5,n/a,late float\n\n\n",
        "5000000000,1,0.5,wide\n",
        "200,1\n",
        '200,1,0.5,5" disk\n' + ROWS,
        f"\n{HEADER}{ROWS}",
        "200,1,0.5,one,too many\n",
        '200,1,0.5,"never closed\n' + ROWS,
        '200,1,0.5,"a \\"b\\" c"\n',
        "200,1,0.5,caf\udce9\n",
    ],
    ids=lambda last: last[:24],
)
def test_what_shows_only_in_the_last_batch_of_a_csv(write, last):
    assert_same(Path(write("t.csv", (HEADER + ROWS + last).encode(errors="surrogateescape"))))


def test_decimals_keep_their_spelling_beside_late_text(write):
    table = read_table(Path(write("t.csv", HEADER + ROWS * 500 + "1,1,abc,n\n")))[0]
    assert table.column("score")[1] == "0.000010"


@pytest.mark.parametrize("seed", range(6))
def test_no_cut_falls_inside_a_quoted_value(write, seed):
    rng, (separator, end) = (
        random.Random(seed),
        [(",", "\n"), ("\t", "\r\n"), (";", "\n")][seed % 3],
    )
    cells = ['"a\nb"', '"\n\n"', '"say ""hi""\n"""', f'"{separator}""\n"', '""', "", "plain"]
    rows = [["id", "a", "b"], *([str(at), *rng.choices(cells, k=2)] for at in range(250))]
    text = "\ufeff# notes" + end + "".join(separator.join(row) + end for row in rows)
    packed = gzip.compress(text.encode())
    path = write("t.csv", text.encode()) if seed < 3 else write("t.csv.gz", packed)
    assert len(assert_same(Path(path))[1][0][1]) == 250


def test_blank_lines_of_one_column_are_missing_values_at_any_cut(write):
    assert_same(Path(write("t.csv", "label\n1\n0\n" + "1\n\n\n\n\n\n\n" * 400)))


@pytest.mark.parametrize(
    "last",
    [
        '{"id": "x7", "score": "high"}',
        '\n\n{"id": 0.5, "late": [1], "meta": {"a": null, "b": "c:d"}}',
        '{"id": true, "score": NaN, "none": 1, "tags": ["a"]}',
        '{"id": 1, "meta": [1]}',
        '{"id": 1, "sco',
    ],
)
def test_what_shows_only_in_the_last_batch_of_json_lines(write, last):
    row = {"score": 1.0, "meta": {"a": 1}, "none": None, "tags": [], "empty": {}}
    lines = "".join(json.dumps({"id": at} | row) + "\n" for at in range(120))
    assert_same(Path(write("t.jsonl", lines + last)))


@pytest.mark.parametrize(
    "late",
    [
        {"b": 1},
        {"b": None},
        {"a": "x:y", "b": 1},
        {"a": None, "m": {"k": [{"y": 2}]}},
        {"a": '"a": null', "m": {"a": 1}},
        {"n": 1},
    ],
)
def test_the_first_lines_of_json_never_hide_a_later_key(write, late):
    rows = [{"a": "1:2", "m": {"k": [{"x": 1}]}, "n": None}] * 150 + [late]
    text = "\n".join(map(json.dumps, rows)).encode()
    table = read_table(Path(write("t.jsonl", text)))[0]
    expected = pl.read_ndjson(text, infer_schema_length=None)
    assert pl.DataFrame(table.all_columns()).to_dicts() == expected.to_dicts()


@pytest.mark.parametrize("suffix", [".csv", ".jsonl.gz", ".arrow"])
def test_a_folder_of_parts_with_partition_columns(write, suffix):
    rows = pl.read_csv((HEADER + ROWS).encode())
    for at, part in enumerate([rows, rows[:0], rows.drop("note").cast({"label": pl.Float64})]):
        data = {".csv": part.write_csv().encode(), ".arrow": part.write_ipc(None).getvalue()}
        packed = gzip.compress(part.write_ndjson().encode())
        write(f"t/day={at}/part{suffix}", data.get(suffix, packed))
    assert_same(Path("t"))


def test_the_batches_last_only_as_long_as_their_table(write, scratch):
    table = read_batches(Path(write("t.csv", HEADER + ROWS)))[0]
    assert list(scratch.iterdir())
    del table
    gc.collect()
    assert not list(scratch.iterdir())


def test_a_full_disk_or_an_interruption_leaves_nothing(write, scratch):
    path = Path(write("t.csv", HEADER + ROWS))

    def fail_with(error):
        def listen(step):
            if list(scratch.rglob("*.arrow")):
                raise error

        return progress.listening(listen)

    with fail_with(OSError(errno.ENOSPC, "No space left on device")):
        assert describe(read_batches, path)[0].code == "disk_full"
    with fail_with(KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        read_batches(path)
    assert not list(scratch.iterdir())
