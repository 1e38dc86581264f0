import os
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.sources.rows import SECRET


@pytest.fixture(scope="session")
def s3_server():
    """The address of an S3-compatible server on loopback."""
    moto = pytest.importorskip("moto.server")
    server = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def listener():
    """A loopback server that denies every request, and lists their paths in `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def deny(self):
            server.asked.append(self.path)
            said = f"<?xml version='1.0'?><Error>{SECRET}</Error>".encode()
            self.send_response(403)
            self.send_header("Content-Length", str(len(said)))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else said)

        do_GET = do_PUT = do_HEAD = do_POST = deny

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def _no_real_cloud(listener, tmp_path, monkeypatch):
    """Hide the machine's credentials, and point every metadata look-up at `listener`."""
    for name in os.environ:
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "CLOUDSDK_", "GATEKEEPER_INSTANCE")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("GATEKEEPER_LEDGER", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT"):
        monkeypatch.setenv(name, listener.url)
    for name in ("AZURE_MSI_ENDPOINT", "IDENTITY_ENDPOINT"):
        monkeypatch.setenv(name, f"{listener.url}/identity")
    for name in ("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"):
        monkeypatch.setenv(name, listener.url.removeprefix("http://"))
    monkeypatch.chdir(tmp_path)


class Store:
    """A new bucket that anyone may read."""

    def __init__(self, endpoint):
        import boto3

        self.endpoint, self.name = endpoint, f"b{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}"
        self.client = boto3.Session().client("s3", endpoint_url=endpoint)
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data, ACL="public-read")
        return f"{self.url}/{key}"

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def list_keys(self):
        found = self.client.list_objects_v2(Bucket=self.name)
        return [each["Key"] for each in found.get("Contents", [])]

    def upload(self, folder, key):
        for file in filter(lambda path: path.is_file(), folder.rglob("*")):
            self.put(f"{key}/{file.relative_to(folder)}", file.read_bytes())
        return f"{self.url}/{key}"


@pytest.fixture
def s3(s3_server, _no_real_cloud, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_server)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy-key-id")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    return Store(s3_server)
