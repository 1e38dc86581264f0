import gzip
import hashlib
import pickle
import tempfile
from pathlib import Path

import pytest

import gatekeeper
from gatekeeper.common.credentials import find_storage_options
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.resources import Resources, using
from gatekeeper.common.source import TableSource
from gatekeeper.inputs.watch import FileWatch
from gatekeeper.tables import stored
from gatekeeper.tables.saved import slice_rows
from gatekeeper.tables.source import read_table
from tests.sources.rows import (
    POLICY,
    SECRET,
    accuracy,
    encode,
    judge,
    make_rows,
    refusal,
    write_delta,
    write_iceberg,
)

pytestmark = pytest.mark.services


@pytest.mark.parametrize(
    ("key", "writer"),
    [("a b+é.csv", "csv"), ("d/a b+é%20[1].parquet", "parquet"), ("t.jsonl.gz", "ndjson")],
)
def test_an_object_gives_its_rows_its_address_and_the_digest_of_its_bytes(s3, key, writer):
    data = encode(make_rows(70), writer)
    data = gzip.compress(data) if key.endswith(".gz") else data
    verdict = gatekeeper.check(address := s3.put(key, data), POLICY)
    assert verdict.rules[0].value == pytest.approx(0.7)
    assert [(i.path, i.sha256) for i in verdict.inputs] == [
        (address, hashlib.sha256(data).hexdigest())
    ]
    assert SECRET not in verdict.model_dump_json()


@pytest.mark.parametrize("writer", ["parquet", "csv"])
def test_a_folder_reads_as_its_local_copy_does(s3, writer):
    for label in (0, 1):
        (folder := Path(f"t/label={label}")).mkdir(parents=True)
        rows = make_rows(70).filter(label=label).drop("label")
        (folder / f"part-0.{writer}").write_bytes(encode(rows, writer))
    Path("t/_SUCCESS").touch()
    s3.put("t/", b"")
    s3.put("t2/part-0.csv", b"not,this\n")
    local, remote = judge("t"), judge(s3.upload(Path("t"), "t") + "/")
    assert remote.rules[0].value == pytest.approx(0.7)
    assert remote.inputs[0].sha256 == local.inputs[0].sha256


def test_faults_name_the_address_and_leave_no_file(s3, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    s3.put("spark/part-0.parquet", encode(make_rows(70), "parquet"))
    s3.put("spark/_temporary/0/part-1.parquet", b"half")
    for address, code in {
        f"{s3.url}/absent.csv": "missing_file",
        "s3://no-such-bucket/t.csv": "missing_file",
        f"{s3.url}/spark": "unfinished_table",
        s3.put("bad.parquet", b"not parquet at all"): "invalid_input",
        s3.put("empty.csv", b"id,label\n"): "empty_table",
    }.items():
        fault = refusal(address)
        assert fault.code == code and str(fault).startswith(f"{address}: ")
        assert str(scratch) not in fault.cause
    assert not list(scratch.iterdir())


def test_a_large_table_is_not_downloaded_and_a_rewrite_is_noticed(s3, monkeypatch):
    monkeypatch.setattr(stored, "HASHED_BYTES", 0)
    monkeypatch.delattr(stored.Bucket, "read")
    source = TableSource(url=s3.put("t.parquet", encode(make_rows(70), "parquet")))
    table, digest = read_table(source)
    assert table.scan.select("id").collect().height == 100
    (watch := FileWatch()).add_stored(source.url, table.stamp)
    watch.expect_unchanged()
    s3.put("t.parquet", encode(make_rows(71), "parquet"))
    assert read_table(source)[1].result() != digest.result()
    with pytest.raises(GatekeeperError) as caught:
        watch.expect_unchanged()
    assert caught.value.faults[0].code == "input_changed"


def test_versioned_tables_in_a_store_need_no_metadata_service(s3, listener, monkeypatch):
    write_delta("d")
    delta = s3.upload(Path("d"), "d")
    keys = {"s3.access-key-id": "dummy", "s3.secret-access-key": "dummy", "s3.region": "us-east-1"}
    table, ids = write_iceberg(f"{s3.url}/w", **keys, **{"s3.endpoint": s3.endpoint})
    for key in s3.list_keys():
        s3.client.put_object_acl(Bucket=s3.name, Key=key, ACL="public-read")
    part = next(f"{s3.url}/{key}" for key in s3.list_keys() if key.startswith("d/label"))
    for _ in ("with keys", "with none"):
        assert (accuracy(delta), accuracy({"path": delta, "version": 0})) == (0.5, 0.9)
        assert accuracy(table.location()) == 0.5
        assert accuracy({"path": table.location(), "format": "iceberg", "version": ids[1]}) == 0.6
        assert refusal(part).code == "versioned_table"
        assert accuracy(s3.put("t.parquet", encode(make_rows(70), "parquet"))) == 0.7
        for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "REGION", "EC2_METADATA_DISABLED"):
            monkeypatch.delenv(f"AWS_{name}", raising=False)
    assert listener.asked == []
    # The stand-in is where a look-up would go, so the check above can fail.
    monkeypatch.setenv("GATEKEEPER_INSTANCE_CREDENTIALS", "1")
    find_storage_options(delta)
    assert listener.asked


@pytest.mark.parametrize("scheme", ["s3", "gs", "az"])
def test_with_no_credentials_only_the_store_is_asked(scheme, listener, monkeypatch):
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "account")
    address = f"{scheme}://bucket/t.csv"
    assert find_storage_options(address)["skip_signature"] == "true"
    for name in ("AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST", "AZURE_STORAGE_ENDPOINT"):
        monkeypatch.setenv(name, listener.url)
    assert refusal(address).code == "access_denied"
    assert listener.asked and all(path.startswith("/bucket") for path in listener.asked)


def test_a_profile_gives_its_keys_region_and_endpoint(s3, monkeypatch):
    address = s3.put("t.parquet", encode(make_rows(70), "parquet"))
    s3.client.put_object_acl(Bucket=s3.name, Key="t.parquet", ACL="private")
    Path(".aws").mkdir()
    Path(".aws/config").write_text(
        f"[profile ci]\nendpoint_url={s3.endpoint}\naws_access_key_id=a\naws_secret_access_key=b\n"
    )
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "ENDPOINT_URL"):
        monkeypatch.delenv(f"AWS_{name}")
    monkeypatch.setenv("AWS_PROFILE", "ci")
    assert accuracy(address) == 0.7


def test_googles_client_reads_from_an_emulator(s3, listener, monkeypatch):
    # Google's XML interface is close enough to S3's for the same server to answer it.
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", s3.endpoint)
    for writer in ("csv", "parquet"):
        s3.put(f"{writer}/part.{writer}", encode(make_rows(70), writer))
        assert accuracy(f"gs://{s3.name}/{writer}") == 0.7
    assert listener.asked == []


@pytest.mark.parametrize("key", ["t.csv", "t.csv.gz"])
def test_a_worker_reads_its_rows_of_a_text_object_from_the_store(s3, key):
    data = encode(rows := make_rows(70), "csv")
    address = s3.put(key, gzip.compress(data) if key.endswith(".gz") else data)
    with using(Resources(memory=1)):
        table = read_table(TableSource(url=address))[0]
    assert table.is_shared
    sent = pickle.dumps(slice_rows(table.saved, 5, 90, remote=True))
    table.copy.unlink()
    assert pickle.loads(sent)().collect()["label"].to_list() == rows["label"][5:90].to_list()
