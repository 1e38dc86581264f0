import itertools
import json
import tempfile
from functools import partial
from pathlib import Path

import pytest

import gatekeeper
from gatekeeper.engine.judging import judge_policy
from gatekeeper.governance.sealing import Seal
from gatekeeper.governance.session import judge_and_record
from gatekeeper.ledger import tokens
from gatekeeper.ledger.address import Address
from gatekeeper.ledger.provenance import Provenance
from gatekeeper.ledger.store import Ledger
from gatekeeper.server.jobs import Job
from gatekeeper.server.worker.stages import Stages


class Vault:
    """A policy with its datasets, and a ledger of its own."""

    def __init__(self, folder, policy, datasets):
        self.folder, self.path = folder, folder / "policies" / "prod.json"
        self.path.parent.mkdir(parents=True)
        for split, table in datasets.items():
            table.write_csv(self.path.parent / f"{split}.csv")
        named = {split: f"{split}.csv" for split in datasets}
        self.path.write_text(json.dumps({"task": "binary", "datasets": named, **policy}))
        self.ledger = Address(folder / "ledger.db")
        self._seal = None
        tokens.create(Ledger(self.ledger), "ci", "submitter", Provenance("operator"))

    @property
    def seal(self):
        self._seal = self._seal or Seal(self.path)
        return self._seal

    def upload(self, predictions, **manifest):
        tables = predictions if isinstance(predictions, dict) else {"test": predictions}
        home = self.folder / "upload"
        home.mkdir(exist_ok=True)
        for split, table in tables.items():
            table.write_csv(home / f"{split}.csv")
        named = {split: f"{split}.csv" for split in tables}
        path = home / "candidate.json"
        path.write_text(json.dumps({"name": "model", "predictions": named, **manifest}))
        return path

    def run(self, predictions, baseline=None, **manifest):
        path = self.upload(predictions, **manifest)
        return self.seal.run(path, self.ledger, baseline)

    def check(self, predictions, baseline=None, **manifest):
        return self.decide(self.run(predictions, baseline, **manifest))

    def decide(self, run):
        """The whole verdict, as a server's ledger keeps it."""
        folder = tempfile.mkdtemp(dir=self.folder)
        job = Job(promote=False, folder=folder, policy="prod", source=0, who=Provenance("ci"))
        return judge_and_record(run, [run.candidate], partial(Stages(run, job).judge, judge_policy))

    def locally(self, predictions, baseline=None, **manifest):
        return gatekeeper.check(self.upload(predictions, **manifest), self.path, baseline)

    def refusal(self):
        with pytest.raises(gatekeeper.GatekeeperError) as caught:
            Seal(self.path)
        return str(caught.value)

    def told(self, verdict):
        """All that a verdict says, less its digests and the folder of this test."""
        parts = verdict.model_dump(exclude={"inputs", "ledger", "test_uses"})
        return json.dumps(parts, indent=1).replace(str(self.folder), "")


@pytest.fixture
def vault(tmp_path: Path):
    numbers = itertools.count()

    def vault(policy, test=None, **datasets):
        """`policy` may be just a list of satisficing rules."""
        policy = {"satisfice": policy} if isinstance(policy, list) else policy
        datasets |= {} if test is None else {"test": test}
        return Vault(tmp_path / str(next(numbers)), policy, datasets)

    return vault
