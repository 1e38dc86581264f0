"""A real server in a process of its own, with a token for each role, and models to send it."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import psutil

from gatekeeper.ledger import tokens
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.results.verdict import Verdict
from tests.ledger.builders import opened, table

HOLDERS = {
    "reader": ("dashboard", "reader"),
    "submitter": ("ci", "submitter"),
    "approver": ("release-manager", "approver"),
    "second approver": ("risk-team", "approver"),
    "revoked": ("old-job", "approver"),
}
_BASE = "task: binary\ndatasets: {test: test.csv}\nmax_test_uses: 100000\n"
POLICIES = {
    "prod": _BASE + "baseline: ledger\noptimize: {metric: accuracy}\n",
    "floor": _BASE + "satisfice: [{metric: accuracy, min: 0.6}]\n",
}


def predictions(wrong):
    """As CSV. Of 200 rows, the first `wrong` are predicted wrongly."""
    return table(wrong).drop("label").write_csv().encode()


class Gate:
    """`folder` holds `policies`, which a test may add to before it starts the server."""

    def __init__(self, folder, ledger=None, policies=POLICIES):
        self.folder, self.ledger = folder, ledger or str(folder / "ledger.db")
        self.policies = folder / "policies"
        self.policies.mkdir(parents=True, exist_ok=True)
        table(0).drop("prediction").write_csv(self.policies / "test.csv")
        for name, text in policies.items():
            (self.policies / f"{name}.yaml").write_text(text)
        self.tokens = {key: self.token(*holder) for key, holder in HOLDERS.items()}
        tokens.revoke(opened(self.ledger), self.tokens["revoked"], Provenance("operator"))

    def token(self, name, role):
        return tokens.create(opened(self.ledger), name, role, Provenance("operator"))[0]

    @contextmanager
    def started(self, *options):
        command = [sys.executable, "-m", "gatekeeper", "serve", "--policies", self.policies]
        command += ["--ledger", self.ledger, "--port", "0", "--workers", "1", *options]
        self._log = self.folder / "server.log"
        (scratch := self.folder / "tmp").mkdir(exist_ok=True)
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command, stderr=log, env=os.environ | {"TMPDIR": str(scratch)}
            )
        try:
            until(lambda: '"listening"' in self.log or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
            self.url = next(each["url"] for each in self.events if each["event"] == "listening")
            with httpx.Client(base_url=self.url, timeout=60, trust_env=False) as self.http:
                yield self
        finally:
            self.process.terminate()
            self.process.wait(60)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def events(self):
        return [json.loads(line) for line in self.log.rpartition("\n")[0].splitlines()]

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def headers(self, role):
        """`role` is a key of `tokens`, a token, or None for no token."""
        return {"Authorization": f"Bearer {self.tokens.get(role, role)}"} if role else {}

    def env(self, role):
        return os.environ | {"GATEKEEPER_TOKEN": self.tokens.get(role, role)}

    def get(self, path, role="reader", **query):
        return self.http.get(path, headers=self.headers(role), params=query)

    def post(self, path, role, key=None, **content):
        headers = self.headers(role) | ({"Idempotency-Key": key} if key else {})
        return self.http.post(path, headers=headers, **content)

    def send(self, manifest, files, role="submitter", to="submissions", key=None, **fields):
        parts = [("manifest", ("candidate.json", json.dumps(manifest)))]
        parts += [("files", each) for each in files.items()]
        return self.post(f"/v1/{to}", role, key, data={"policy": "floor"} | fields, files=parts)

    def submit(self, name, version, wrong, role="submitter", **fields):
        manifest = {"name": name, "version": version, "predictions": "test.csv"}
        return self.send(manifest, {"test.csv": predictions(wrong)}, role, **fields)

    def approve(self, submitted, role="approver", key=None):
        """`submitted` is the response to a submission."""
        return self.post(f"/v1/submissions/{submitted.json()['ledger']['id']}/approval", role, key)

    def stored(self, number):
        """The whole verdict, as the operator finds it in the ledger."""
        with opened(self.ledger).reading() as reader:
            return Verdict.model_validate(reader.get(number)["verdict"])

    def figures(self, verdict):
        """The first rule of a submission's verdict, as a reader sees it."""
        return self.get(f"/v1/records/{verdict['ledger']['id']}").json()["verdict"]["rules"][0]

    def history(self, name):
        return self.get("/v1/history", name=name, limit=1000).json()


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found
