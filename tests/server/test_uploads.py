"""What the server makes of submissions that its own client would not send."""

import gzip
import io
import json

import polars as pl
import pytest
import schemathesis
from hypothesis import given, seed, settings
from schemathesis.checks import not_a_server_error

from gatekeeper.common.errors import quote
from tests.server.harness import predictions


@pytest.mark.parametrize("key", ["predictions", "metrics", "folds", "history"])
def test_a_path_in_a_manifest_is_never_opened(gate, name, key):
    labels = gate.policies / "test.csv"
    for path in (labels, "../../../policies/test.csv", "~/test.csv", "*.csv", "", f"{gate.url}/a"):
        for value in (str(path), {"test" if key == "predictions" else "path": str(path)}):
            if key == "metrics" and isinstance(value, dict):
                continue  # these are reported numbers
            manifest = {"name": name, "predictions": "p.csv", "columns": {"prediction": "label"}}
            reply = gate.send(manifest | {key: value}, {"p.csv": predictions(0)})
            assert reply.status_code == 422
            assert f"{quote(str(path))} was not uploaded" in reply.json()["errors"][0]["message"]


def test_a_path_said_to_be_absent_is_not_looked_for(gate, name):
    labels = str(gate.policies / "test.csv")
    manifest = {"name": name, "predictions": labels, "columns": {"prediction": "label"}}
    refused = gate.send(manifest, {}, absent=labels)
    assert (refused.status_code, "no such file" in refused.text) == (422, True)


def test_a_model_is_never_run(gate, name, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')\ndef load(): pass\n"
    (tmp_path / "serve.py").write_text(code)
    files = {"p.csv": predictions(5), "serve.py": code}
    for source in ("serve.py", tmp_path / "serve.py"):
        manifest = {"name": name, "model": {"python": f"{source}:load"}}
        assert gate.send(manifest, files).json()["verdict"] == "error"
        passed = gate.send(manifest | {"predictions": "p.csv"}, files)
        assert gate.approve(passed).json()["verdict"] == "pass"
    assert not (tmp_path / "ran").exists()


def test_a_file_name_is_only_a_key(gate, name, tmp_path):
    for key in (f"{tmp_path}/escaped.csv", "../../../escaped.csv", "d\u00e9j\u00e0 <b>*.csv"):
        verdict = gate.send({"name": name, "predictions": key}, {key: predictions(5)}).json()
        assert verdict["verdict"] == "pass"
        assert key in [each["path"] for each in verdict["inputs"]]
    climbing = {"parts/../../../../escaped.csv": "x"}
    assert gate.send({"name": name, "predictions": "parts"}, climbing).status_code == 422
    assert not [*gate.folder.rglob("escaped.csv"), *tmp_path.iterdir()]
    # As curl sends it.
    short = gate.send({"name": name, "predictions": "out/p.csv"}, {"p.csv": predictions(5)})
    assert short.json()["verdict"] == "pass"


@pytest.mark.parametrize(
    "manifest",
    [
        '{"name": "\\ud800", "predictions": "p.csv"}',
        '{"name": "a", "params": {"\\udfff": 1}, "predictions": "p.csv"}',
        '{"name": "a", "predictions": "p\\u0000\\ud800.csv"}',
        '{"name": "a", "predictions": ["p.csv"]}',
        '{"name": "a", "name": "b", "predictions": "p.csv"}',
        '{"name": "a", "predictions": "p.csv", "baseline": "p.csv"}',
        '{"name": "a", "predictions": "p.csv", "threshold": NaN}',
        '{"name": "a", "predictions": "p.csv", "threshold": 1' + "0" * 5000 + "}",
        "[" * 5000,
        "",
        b"\xff\xfe",
    ],
    ids=range(11),
)
def test_a_bad_manifest_is_refused_in_its_own_name(gate, manifest):
    files = [("manifest", ("mine.json", manifest)), ("files", ("p.csv", predictions(5)))]
    reply = gate.post("/v1/submissions", "submitter", data={"policy": "floor"}, files=files)
    assert reply.status_code == 422
    assert reply.json()["errors"][0]["message"].startswith("mine.json")


def test_odd_text_and_numbers(gate):
    name = "a\0/../<b>\n'; --"
    manifest = {"name": name, "predictions": "p.csv", "params": {"n": 10**40, "x": float("inf")}}
    assert gate.approve(gate.send(manifest, {"p.csv": predictions(5)})).json()["verdict"] == "pass"
    assert gate.history(name)["champion"]["name"] == name
    assert gate.get(f"/v1/records/{10**30}").status_code == 404
    assert gate.get("/v1/records", limit=10**30, before=-(10**30)).json()["records"] == []
    for asked in ({"reason": "\ud800"}, {"to": 10**30}, {"name": "\0"}):
        body = json.dumps({"name": name, "reason": "r"} | asked)
        assert gate.post("/v1/rollbacks", "approver", content=body).status_code in (409, 422)


def packed(write, cell=True, count=70_000_000, **options):
    rows = pl.select(prediction=pl.repeat(cell, count))
    getattr(rows, write)(buffer := io.BytesIO(), **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("p.csv.gz", lambda: gzip.compress(b"0" * 2**24) * 33),
        ("p.csv", lambda: gzip.compress(b"0" * 2**24) * 33),
        ("p.parquet", lambda: packed("write_parquet")),
        ("long.parquet", lambda: packed("write_parquet", "x" * 2**20, 520)),
        ("long.arrow", lambda: packed("write_ipc", "x" * 2**20, 520, compression="zstd")),
        ("p.arrow", lambda: packed("write_ipc", compression="zstd")),
        ("p.arrows", lambda: packed("write_ipc_stream", compression="zstd")),
    ],
)
def test_a_small_file_that_unpacks_past_the_limit(gate, name, file, content):
    reply = gate.send({"name": name, "predictions": file}, {file: content()})
    assert (reply.status_code, "unpacks to more" in reply.text) == (413, True)


def test_generated_requests_find_no_500(gate):
    document = gate.get("/openapi.json").json()
    schema = schemathesis.openapi.from_dict(document)
    operations = [each.ok() for each in schema.get_all_operations()]
    assert len(operations) == sum(map(len, document["paths"].values()))
    fields = document["paths"]["/v1/submissions"]["post"]["requestBody"]["content"]
    assert "manifest" in fields["multipart/form-data"]["schema"]["required"]
    for operation in operations:
        for mode in schemathesis.GenerationMode:
            if mode.is_negative and not (operation.body or list(operation.query)):
                continue

            @seed(9)
            @settings(max_examples=15)
            @given(operation.as_strategy(generation_mode=mode))
            def check(case):
                if isinstance(case.body, dict) and "policy" in case.body:
                    case.body["policy"] = "floor"  # or none would reach a worker
                reply = case.call(base_url=gate.url, headers=gate.headers("second approver"))
                case.validate_response(reply, checks=[not_a_server_error])

            check()
    assert not [event for event in gate.events if event["level"] == "error"]
