"""Tables as Spark, R, pandas and spreadsheets save them, and paths that are no tables."""

import gzip
import json
import os

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import gatekeeper
from gatekeeper.client.upload import collect_upload
from gatekeeper.tables.source import read_table
from tests.helpers import judged

AUC = {"metric": "roc_auc", "min": 0.5}
POLICY = {"task": "binary", "satisfice": [AUC]}


def rows(count=200):
    rng = np.random.default_rng(0)
    label = rng.integers(0, 2, count)
    score = (0.3 * label + 0.7 * rng.random(count)).round(4)
    return pl.DataFrame({"id": np.arange(count) * 7 + 1000, "label": label, "score": score})


def auc(frame):
    return pytest.approx(roc_auc_score(frame["label"], frame["score"]))


def put(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def fault(call, *args, **kwargs):
    with pytest.raises(gatekeeper.GatekeeperError) as caught:
        call(*args, **kwargs)
    return caught.value.faults[0]


def test_ids_with_a_point_pair_with_whole_ids(tmp_path):
    table = rows()
    floats = table.select(pl.col("id").cast(float), "score").reverse()
    path = put(tmp_path / "c.csv", floats.write_csv())
    assert judged(path, AUC, datasets={"test": table.drop("score")}).value == auc(table)


def test_ids_that_differ_by_a_point_are_not_merged(tmp_path):
    truth = put(tmp_path / "t.csv", "id,label\n1,0\n2,1\n")
    given = put(tmp_path / "c.csv", "id,score\n1,0.1\n1.0,0.9\n2,0.8\n")
    assert fault(judged, given, AUC, datasets={"test": truth}).code == "invalid_table"


@pytest.mark.parametrize("count", [60, 20_000])
@pytest.mark.parametrize("lines", [False, True])
def test_a_json_table_is_read_in_every_role(tmp_path, count, lines):
    table = rows(count)
    text = table.write_ndjson() if lines else "\ufeff" + json.dumps(table.to_dicts(), indent=1)
    path = put(tmp_path / "t.json", text)
    result = judged(path, AUC, baseline=path, datasets={"test": path})
    assert [result.value, result.baseline_value] == [auc(table)] * 2


@pytest.mark.parametrize("text", ["[]", "[1, 2]", '[{"a": 1}, null]', '[{"a": 1},', "[" * 10**5])
def test_a_json_array_that_is_no_table_is_refused(tmp_path, text):
    assert fault(read_table, put(tmp_path / "t.json", text)).code.endswith("_table")


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".json", ".jsonl"])
def test_text_parts_are_one_table_with_their_partitions(tmp_path, suffix):
    table = rows()
    for at, ((label,), part) in enumerate(table.group_by("label")):
        part = part.select(["id", "score"][:: 1 if at else -1])
        text = (part.write_csv() if "csv" in suffix else part.write_ndjson()).encode()
        pack = gzip.compress if "gz" in suffix else bytes
        put(tmp_path / "out" / f"label={label}" / f"part-0{suffix}", pack(text))
        put(tmp_path / "out" / f"label={label}" / f"part-1{suffix}", pack(b""))
    for marker in ("_SUCCESS", ".part-0.crc", "_started_1", "_committed_1"):
        put(tmp_path / "out" / marker)
    assert judged(tmp_path / "out", AUC).value == auc(table)


@pytest.mark.parametrize("first_has_one", [False, True])
def test_parts_without_a_header_say_so(tmp_path, first_has_one):
    put(tmp_path / "part-0.csv", rows().head(100).write_csv(include_header=first_has_one))
    put(tmp_path / "part-1.csv", rows().tail(100).write_csv(include_header=False))
    assert fault(judged, tmp_path, AUC).code == "invalid_header"


@pytest.mark.parametrize("value", ['a 12" pizza, cold', '12"', 'said "no", twice', '"'])
@pytest.mark.parametrize("places", [(3,), (3, 4), (70, 150)])
@pytest.mark.parametrize("order", [1, -1])
def test_backslash_quoting_never_loses_a_row(tmp_path, value, places, order):
    table, escaped = rows(), '"' + value.replace('"', '\\"') + '"'
    cells = [
        [escaped if at in places else "fine", *map(str, row)] for at, row in enumerate(table.rows())
    ]
    text = "\n".join(",".join(row[::order]) for row in [["text", *table.columns], *cells])
    try:
        found = read_table(put(tmp_path / "c.csv", text))[0]
    except gatekeeper.GatekeeperError as error:
        outcome = error.faults[0].code
    else:
        outcome = found.column("score").cast(float).to_list()
    assert outcome in ("backslash_quoting", table["score"].to_list())


@pytest.mark.parametrize(
    "options",
    [
        {"separator": " "},
        {"separator": " ", "quote_style": "non_numeric"},
        {"include_header": False},
    ],
)
def test_a_header_that_is_none_is_named(tmp_path, options):
    path = put(tmp_path / "c.txt", rows().write_csv(**options))
    assert fault(judged, path, AUC).code == "invalid_header"


def test_a_column_may_be_named_by_a_number(tmp_path):
    path = put(tmp_path / "c.csv", rows().rename({"score": "1"}).write_csv())
    assert judged(path, AUC, columns={"score": "1"}).value == auc(rows())
    assert fault(judged, path, AUC).code != "invalid_header"


def test_columns_of_one_name_are_one_only_if_equal(tmp_path):
    def saved(second):
        body = rows().with_columns(again=second).write_csv(include_header=False)
        return put(tmp_path / "c.csv", "id,label,score,score\n" + body)

    assert judged(saved(pl.col("score")), AUC).value == auc(rows())
    assert fault(judged, saved(1 - pl.col("score")), AUC).code == "invalid_table"


def test_spellings_that_look_alike_make_no_new_slice():
    names = ["a b", "a\u00a0b", "a\u00a0 b", "\u00e9", "e\u0301"] * 40
    result = judged(rows().with_columns(region=pl.Series(names)), AUC | {"per": "region"})
    assert len(result.details) == 2


@pytest.mark.parametrize("given", ["lake", "lake/t", "lake/t/day=1"])
@pytest.mark.parametrize(
    ("marker", "code"),
    [
        ("_delta_log/00000.json", "versioned_table"),
        (".hoodie/hoodie.properties", "versioned_table"),
        ("metadata/00001-9c12.metadata.json", "versioned_table"),
        ("_spark_metadata/0", "versioned_table"),
        ("_temporary/0/part-1.parquet", "unfinished_table"),
        ("_started_7", "unfinished_table"),
    ],
)
def test_a_folder_with_a_log_is_not_read_uploaded_or_stored(tmp_path, given, marker, code):
    rows().write_parquet(put(tmp_path / "lake/t/day=1/part-0.parquet"))
    put(tmp_path / "lake/t" / marker)
    unread = {"name": "m", "predictions": {"test": rows(), "dev": tmp_path / given}}
    assert fault(collect_upload, str(tmp_path / given)).code == code
    if given == "lake/t" and marker.endswith(".json"):
        return  # Delta and Iceberg tables are read through their logs
    assert fault(judged, tmp_path / given, AUC).code == code
    assert fault(gatekeeper.promote, unread, POLICY, ledger=tmp_path / "l.db").code == code


def test_a_linked_partition_is_read_and_a_lost_part_is_refused(tmp_path):
    put(tmp_path / "t/k=1/part.csv", rows().head(100).write_csv())
    linked = put(tmp_path / "elsewhere/part.csv", rows().tail(100).write_csv())
    (tmp_path / "t/k=2").symlink_to(linked.parent)
    assert judged(tmp_path / "t", AUC).value == auc(rows())
    (tmp_path / "t/lost.csv").symlink_to("nowhere")
    assert "lost.csv" in str(fault(judged, tmp_path / "t", AUC))


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (os.mkfifo, "not_a_file"),
        (lambda path: path.symlink_to(os.devnull), "not_a_file"),
        (lambda path: path.symlink_to(path.name), "symlink_loop"),
    ],
)
def test_what_is_no_file_is_refused_at_once(tmp_path, make, code):
    for name in ("t.csv", "t.parquet", "m.json", "p.yaml"):
        make(tmp_path / name)
    for candidate in ("t.csv", "t.parquet", "m.json", "."):
        assert fault(judged, tmp_path / candidate, AUC).code == code
    assert fault(gatekeeper.check, rows(), tmp_path / "p.yaml").code == code
    fault(judged, rows(), AUC, datasets={"test": tmp_path / "t.csv"})


def test_a_part_whose_name_is_not_utf8_is_refused(tmp_path):
    put(tmp_path / os.fsdecode(b"caf\xe9.csv"), rows().write_csv())
    assert fault(judged, tmp_path, AUC).code == "name_not_utf8"


@pytest.mark.parametrize(
    "key", ["threshold:", "metrics:", "columns:\n  score:", "model:\n  path: m.onnx\n  features:"]
)
def test_a_manifests_empty_key_is_an_error(tmp_path, key):
    put(tmp_path / "t.csv", rows().write_csv())
    found = fault(judged, put(tmp_path / "m.yaml", f"name: m\npredictions: t.csv\n{key}\n"), AUC)
    assert (found.code, found.line) == ("invalid_document", 3 + key.count("\n"))
