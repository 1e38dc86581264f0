import pickle
import shutil
from pathlib import Path

import pytest

import gatekeeper
from gatekeeper.tables.source import read_table
from tests.sources.rows import (
    SECRET,
    accuracy,
    encode,
    judge,
    make_rows,
    refusal,
    write_delta,
    write_iceberg,
)


def test_a_format_goes_wherever_a_path_does():
    make_rows(70).write_csv("new.dat")
    make_rows(60).write_ndjson("old.dat")
    new, old = {"path": "new.dat", "format": "csv"}, {"path": "old.dat", "format": "jsonl"}
    policy = {"task": "binary", "datasets": {"test": old}, "optimize": {"metric": "accuracy"}}
    for candidate in (new, {"name": "m", "predictions": new}):
        rule = gatekeeper.check(candidate, policy, old).rules[0]
        assert (rule.value, rule.baseline_value) == pytest.approx((0.7, 0.6))


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ({"path": "t.csv", "format": "cvs"}, "unknown_format"),
        ({"path": "t.csv", "version": 1}, "invalid_source"),
        ({"path": "t.csv", "sheet": "a"}, "invalid_source"),
        ({"path": "t.csv", "sql": "select 1"}, "invalid_document"),
        ({"sql": "select 1", "connection": f"postgresql://u:{SECRET}@host/db"}, "invalid_document"),
        (f"s3://key:{SECRET}@bucket/t.csv", "invalid_document"),
        (f"az://container/t.csv?sig={SECRET}", "invalid_document"),
        (f"https://u:{SECRET}@host/t.csv", "invalid_document"),
    ],
)
def test_a_faulty_source_is_refused_without_its_secret(source, code):
    make_rows(70).write_csv("t.csv")
    assert refusal(source).code == code


def test_zstd_is_read_whole_or_refused():
    rows = encode(make_rows(70), "csv")
    zstd = pytest.importorskip("backports.zstd")
    packed = zstd.compress(rows[:300]) + zstd.compress(rows[300:])
    Path("t.csv.zst").write_bytes(packed)
    assert accuracy("t.csv.zst") == 0.7
    for damaged in (packed[:-5], rows):
        Path("t.csv.zst").write_bytes(damaged)
        assert str(refusal("t.csv.zst")).startswith("t.csv.zst: ")


def test_a_workbook_pairs_with_a_csv_file_and_its_sheet_is_never_guessed():
    xlsxwriter = pytest.importorskip("xlsxwriter")
    make_rows(0).write_csv("test.csv")
    make_rows(70).reverse().write_excel("one.xlsx")
    assert accuracy("one.xlsx", datasets={"test": "test.csv"}) == 0.7
    with xlsxwriter.Workbook("two.xlsx") as book:
        make_rows(70).write_excel(book, "old")
        make_rows(80).write_excel(book, "new")
    assert refusal("two.xlsx").code == "invalid_table"
    assert accuracy({"path": "two.xlsx", "sheet": "new"}) == 0.8
    Path("cut.xlsx").write_bytes(Path("one.xlsx").read_bytes()[:999])
    assert refusal("cut.xlsx").code == "invalid_table"


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        ([(row, at, "=1-1") for row in range(1, 101) for at in (1, 2)], "invalid_table"),
        ([(row, at, "=NA()", None, "#N/A") for row in (100,) for at in range(3)], "invalid_values"),
        ([(0, 3, "prediction"), (1, 3, 0)], "invalid_table"),
        ([(0, 3, "prediction_1"), (1, 3, "=1+1", None, 2)], None),
    ],
    ids=["uncalculated formulas", "a row of errors", "a header twice", "sound"],
)
def test_a_sheet_is_not_read_as_something_other_than_it_shows(cells, code):
    with pytest.importorskip("xlsxwriter").Workbook("t.xlsx") as book:
        book.add_worksheet("summary").write_column(0, 0, ["rows", "=COUNT(rows!A:A)"])
        sheet, rows = book.add_worksheet("rows"), make_rows(70)
        for at, row in enumerate([rows.columns, *rows.rows()]):
            sheet.write_row(at, 0, row)
        for cell in cells:
            sheet.write(*cell)
    source = {"path": "t.xlsx", "sheet": "rows"}
    if code:
        assert refusal(source).code == code
    else:
        assert accuracy(source) == 0.7


@pytest.mark.services
def test_delta_gives_the_rows_of_one_version():
    write_delta("t")
    verdicts = [judge({"path": "t", "version": version}) for version in range(3)]
    assert [each.rules[0].value for each in verdicts] == pytest.approx([0.9, 0.6, 0.5])
    assert [each.inputs[0].version for each in verdicts] == ["0", "1", "2"]
    assert len({each.inputs[0].sha256 for each in verdicts}) == 3
    assert judge("t").inputs == verdicts[2].inputs
    assert accuracy(shutil.copytree("t", "a copy")) == 0.5
    for version in (3, "latest", -1):
        assert refusal({"path": "t", "version": version}).code == "invalid_table"
    for inside in (
        "t/label=0",
        next(Path("t").rglob("*.parquet")),
        {"path": "t", "format": "parquet"},
    ):
        assert refusal(inside).code == "versioned_table"
    for part in Path("t/label=0").iterdir():
        part.unlink()
    assert str(refusal("t")).startswith("t: ")


@pytest.mark.services
def test_iceberg_gives_the_rows_of_one_snapshot(tmp_path):
    table, ids = write_iceberg(tmp_path.as_uri())
    folder = table.location().removeprefix("file://")
    table.manage_snapshots().create_tag(ids[0], "first").commit()
    for version, right in zip([*ids, "first"], [0.9, 0.6, 0.5, 0.9], strict=True):
        assert accuracy({"path": folder, "version": version}) == right
    verdict = judge(folder)
    assert (verdict.rules[0].value, verdict.inputs[0].version) == (0.5, str(ids[2]))
    assert refusal({"path": folder, "version": 7}).code == "invalid_table"
    assert refusal(next(Path(folder).rglob("*.parquet"))).code == "versioned_table"
    current = Path(table.metadata_location.removeprefix("file://"))
    shutil.copy(current, current.with_name(f"{current.name[:6]}lost-commit.metadata.json"))
    assert refusal(folder).code == "invalid_table"
    assert accuracy(current) == 0.5


@pytest.mark.services
def test_a_write_during_a_run_changes_no_scan_even_in_another_process():
    write_delta("t")
    scan = read_table(Path("t"))[0].scan
    sent = pickle.dumps(scan)
    make_rows(5).head(7).write_delta("t", mode="overwrite")
    assert [each.collect().height for each in (scan, pickle.loads(sent))] == [80, 80]
