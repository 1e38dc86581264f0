"""Every format, and files as people save them, give the clean file's result."""

import gzip
import hashlib
import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import gatekeeper
from gatekeeper.readers.json import read_json
from tests.helpers import frame, judged, refusal

CLEAN = "id,label,score\n1,1,0.9\n2,0,0.25\n3,1,0.4\n4,0,0.1\n"
TABLE = pl.read_csv(CLEAN.encode())
BRIER = {"metric": "brier", "max": 1}
EXPECTED = pytest.approx((0.01 + 0.0625 + 0.36 + 0.01) / 4)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.strip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n3", "\n,,\n  \n3") + ",,\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n").replace("score,", "score"),
        CLEAN.replace("\n3", "\nid,label,score\n3"),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        "Scores of March, final\n\n" + CLEAN,
        "Scores,,\n,,\n" + CLEAN,
        "# made by train.py\n" + CLEAN,
        CLEAN.replace("id,label,score", " ID,Label ,SCORE"),
        '"label", "score"\n"1", "0.9"\n"0", "0.25"\n"1", "0.4"\n"0", "0.1"',
        ",label,score\n0,TRUE,90%\n1,False,25 %\n2,1.0,40%\n3,0,1e-1\n",
        '"label","score"\n"1",1,0.9\n"2",0,0.25\n"3",1,0.4\n"4",0,0.1\n',
        'label,score\n1,"0,9"\n0,"0,25"\n1,"0,4"\n0,"0,1"\n',
        'label,score,note\n1,0.9,5" disk\n0,0.25,x\n1,0.4,3" disk\n0,0.1,"two\nlines"\n',
        "label,score,note\n1,0.9\n0,0.25,x\n1,0.4,\n0,0.1,\n",
        "label,score\n1.000000000000000000e+00,.9\n0.000000000000000000e+00,.25\n1,.4\n0,.1\n",
    ],
)
def test_csv_as_people_save_it(write, text):
    assert judged(write("p.csv", text.encode()), BRIER).value == EXPECTED


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "is empty"),
        (b"label,score\n", "no rows"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"label,score,city\n" + b"1,0.5,x\n" * 99 + b"0,0.5,K\xf6ln\n", "not UTF-8"),
        (b"label,score\n1,0.5\n0,0,25\n1,0.5\n1,0.5\n", "line 3: this row has 3 fields"),
        (b"id,label,score\n1,1,0,5\n2,0,0,25\n", "line 2: this row has 4 fields"),
        (b'label,score,note\n1,0.5,"open\n0,0.2,x\n', "line 2: a quote is not closed"),
        (b"label,score,score\n1,0.5,0.4\n", "2 columns are called 'score'"),
        (b"label,scor\n1,0.5\n", "Did you mean 'scor'?"),
        (b"Title\n\nlabel,score\n1,0.5\n\n0,NA\n", "line 6 ('NA')"),
        (b'label,score,note\n1,0.5,"a\nb"\n0,high,c\n', "line 4 ('high')"),
        (b"label,score\n1,0.5\n0\n", "missing or not finite"),
        (b"label,score\n1,0.5\n,0.5\n", "column 'label' is missing"),
        (b'label,score\n1,"1,250"\n0,1\n', "ambiguous"),
        (b"label;score\n1;0,5\n0;0.25\n", "decimal mark"),
    ],
)
def test_what_cannot_be_read_is_named(write, content, said):
    assert said in refusal(write("p.csv", content), BRIER)


def test_every_format(write):
    write("plain.parquet", TABLE)
    write("parts/part-2.parquet", TABLE[:2])
    write("parts/part-10.parquet", TABLE[2:])
    write("parts/_SUCCESS", "")
    TABLE.write_ipc("table.arrow")
    TABLE.write_ipc_stream("stream.arrow")
    lines = TABLE.write_ndjson()
    names = [
        *("plain.parquet", "parts", "table.arrow", "stream.arrow"),
        write("preds[v2].csv", CLEAN),
        write("preds[v2].parquet", TABLE),
        write("a.TSV", CLEAN.replace(",", "\t")),
        write("a.csv.gz", gzip.compress(CLEAN.encode())),
        write("a.jsonl", lines),
        write("b.jsonl", ("\ufeff" + lines.replace("\n", "\r\n\r\n")).encode()),
        write("c.jsonl", lines.replace('"id"', '"note":"NaN","x":NaN,"id"')),
        write("a.jsonl.gz", gzip.compress(lines.encode())),
    ]
    pandas = pd.DataFrame(TABLE.to_dict(as_series=False))
    for source in (*names, TABLE, TABLE.lazy(), TABLE.to_arrow(), pandas, pandas.set_index("id")):
        assert judged(source, BRIER, baseline=TABLE.reverse()).difference == 0


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.docx", b"PK", "not a table format"),
        ("a.parquet", b"label,score", "cannot be read"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cannot be read"),
        (
            "a.jsonl",
            b'{"label": 1, "score": 0.5}\n{"label": 1, "sco',
            "line 2: this line is not a JSON object",
        ),
        ("a.jsonl", b'{"label": 1, "score": 0.5}\n\n{"label": 1, "score": NaN}', "line 3"),
    ],
)
def test_broken_files(write, name, content, said):
    assert said in refusal(write(name, content), BRIER)


def test_types_are_not_guessed_from_the_first_rows(write):
    rule = {"metric": "max_error", "max": 1}
    assert (
        judged(
            write("a.csv", "label,prediction\n" + "1,1\n" * 500 + "1,0.5\n"), rule, "regression"
        ).value
        == 0.5
    )
    rows = [{"label": 1, "prediction": 1}] * 500 + [{"label": 1, "prediction": 0.5, "late": "x"}]
    found = judged(
        write("a.jsonl", "\n".join(map(json.dumps, rows))), {**rule, "per": "late"}, "regression"
    )
    assert [(each.name, each.value) for each in found.details] == [("x", 0.5), ("(missing)", 0)]


def test_long_decimals_may_be_followed_by_anything(write):
    rows = "label,prediction\n" + "1,1.0000000\n" * 99
    rule = {"metric": "max_error", "max": 1}
    for last in ("1,0.5\n,\n", "1,50%\n", "label,prediction\n1, 0.5 \n"):
        assert judged(write("a.csv", rows + last), rule, "regression").value == 0.5
    assert "line 101 ('NA')" in refusal(write("a.csv", rows + "1,NA\n"), rule, "regression")
    assert "line 101 (empty)" in refusal(write("a.csv", rows + "1,\n"), rule, "regression")
    assert "line 101" in refusal(write("a.csv", rows + "1,0.5x\n"), rule, "regression")


def test_thousands_separators(write):
    for text in ('label,prediction\n"1,234.5",1234\n', "label;prediction\n1.234,5;1 234\n"):
        assert judged(write("a.csv", text), {"metric": "mae", "max": 1}, "regression").value == 0.5


def test_a_blank_line_in_a_single_column_is_a_missing_value(write):
    rule = {"metric": "mean", "min": 0}
    assert "line 3" in refusal(write("a.csv", "score\n1\n\n0\n"), rule, "per_example")
    assert judged(write("a.csv", "score\n0,5\n1\n0\n\n"), rule, "per_example").value == 0.5


def test_narrow_and_nested_types():
    small = frame(label=[10], prediction=[42]).cast(pl.UInt8)
    assert judged(small, {"metric": "mse", "min": 0}, "regression").value == 1024
    assert (
        judged(
            frame(label=[1, 2], prediction=[[1], [4]]), {"metric": "mae", "min": 0}, "regression"
        ).value
        == 1
    )
    single = frame(label=[1], score=[0.42]).cast({"score": pl.Float32})
    assert judged(single, {"metric": "recall", "min": 1}, threshold=0.42).status == "pass"
    nested = frame(**{"a.b": [1.0], "a": [{"b": 0.0, "c": {"d": 0.5}}]})
    for column, value in (("a.b", 1), ("a.c.d", 0.5)):
        assert (
            judged(
                nested, {"metric": "mean", "min": 0, "options": {"column": column}}, "per_example"
            ).value
            == value
        )


def test_inputs_carry_their_digests(write):
    write("m/p.csv", CLEAN)
    manifest = write("m/model.json", {"name": "m", "predictions": "p.csv"})
    inputs = gatekeeper.check(manifest, {"task": "binary", "satisfice": [BRIER]}).inputs
    assert {each.path: each.sha256 for each in inputs} == {
        name: hashlib.sha256(Path(name).read_bytes()).hexdigest() for name in (manifest, "m/p.csv")
    }


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            '{"name": "m",\n "predictons": "p.csv"}',
            "line 2: unknown key 'predictons'. Did you mean 'predictions'?",
        ),
        ('{"name": "m",\n "name": "n"}', "line 2: the key 'name' is given twice"),
        ('{"name": "m",\n}', "not valid JSON"),
        ('{"version": 1}', "'name' is required"),
        ('{"name": "m", "columns": {"label": "prediction"}}', "cannot name the label"),
        (
            '{"name": "m", "predictions": {"dev": "d.csv"}}',
            "no predictions for the split 'test', only for 'dev'",
        ),
        ('{"name": "m", "predictions": "p.csv"}', "p.csv: there is no such file"),
    ],
)
def test_a_faulty_manifest(write, text, said):
    write("d.csv", "label,score\n1,0.5\n")
    assert said in refusal(write("m.json", text), BRIER)


def test_only_folders_inside_a_table_add_columns_and_never_replace_one(write):
    for store, wrong in (("007", 0), ("7", 1)):
        rows = pl.DataFrame({"label": [1, 0], "prediction": [1, wrong]})
        write(f"prediction=0/t/store={store}/label=1/part.parquet", rows)
    found = judged("prediction=0/t", {"metric": "accuracy", "min": 0.5, "per": "store"})
    assert {each.name: each.value for each in found.details} == {"007": 1, "7": 0.5}


def test_parts_may_differ_in_their_types_and_order(write):
    write("t/1.parquet", pl.DataFrame({"label": [1, 2], "prediction": [1, 2], "note": None}))
    write("t/2.parquet", pl.DataFrame({"note": "x", "prediction": [3.5, 4.5], "label": [3, 4]}))
    assert judged("t", {"metric": "mae", "max": 1}, "regression").value == 0.25


@pytest.mark.parametrize(
    ("early", "late", "column"),
    [
        ('"note": null', '"site": "b"', "site"),
        ('"note": null', '"site" : "b"', "site"),
        ('"at": "12:30"', '"at"\t: "12:30", "site": "b"', "site"),
        ('"sites": []', '"sites": ["b"]', "sites.0"),
    ],
)
def test_what_first_appears_late_in_json_lines_is_read(write, early, late, column):
    lines = [f'{{"label": 1, "prediction": 1, {rest}}}' for rest in [*[early] * 200, late]]
    write("t.jsonl", "\n".join(lines))
    found = judged("t.jsonl", {"metric": "accuracy", "min": 0.5, "per": column})
    assert {each.name: each.rows for each in found.details} == {"b": 1, "(missing)": 200}


@pytest.mark.parametrize("late", [{}, {"late": None}, {"late": 1}])
def test_a_late_key_is_read_among_many_keys_with_gaps(late):
    rows = [{f"é({key}": None if (row + key) % 3 else 1 for key in range(20)} for row in range(200)]
    rows[-1] |= late
    table = read_json(Path("a.jsonl"), "\n".join(map(json.dumps, rows)).encode())
    assert table.has("late") == bool(late)
    assert table.column("é(7").to_list() == [row["é(7"] for row in rows]


def test_pandas_dates_in_seconds_and_nullable_integers_are_read():
    days = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-02"]).astype("datetime64[s]")
    sites = pd.array([2**53, 2**53 + 1, None], dtype="Int64")
    rows = pd.DataFrame({"label": 1, "prediction": 1, "day": days, "site": sites})
    for column, slices in (("day", 2), ("site", 3)):
        assert (
            len(judged(rows, {"metric": "accuracy", "min": 0.5, "per": column}).details) == slices
        )


def test_integers_beyond_64_bits_name_slices():
    sites = pl.Series([2**64, 2**64 + 1, 2**64], dtype=pl.Int128)
    rows = pl.DataFrame({"label": 1, "prediction": 1, "site": sites})
    found = judged(rows, {"metric": "accuracy", "min": 0.5, "per": "site"})
    assert {each.name: each.rows for each in found.details} == {str(2**64): 2, str(2**64 + 1): 1}
