"""Envelopes as other DSSE tools write them."""

import json
from pathlib import Path

import pytest

from gatekeeper.signing.attestation import attest, verify
from gatekeeper.signing.contents import Contents
from gatekeeper.signing.keys import generate, read_private, read_public

EMPTY = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"


@pytest.mark.parametrize("hint", [{}, {"keyid": ""}, {"keyid": None}, {"keyid": "SHA256:other"}])
def test_the_signature_decides_and_not_its_key_id(write, hint):
    model, contents = Path(write("model.bin", b"")), Contents({"model.bin": EMPTY}, [])
    verdict, signatures = {"verdict": "pass", "candidate": {"name": "m"}}, {}
    for name in ("ours", "theirs", "unused"):
        generate(Path(f"{name}.key"))
    envelope = json.loads(attest(verdict, contents, read_private(Path("ours.key"))))
    signatures["ours"] = envelope["signatures"][0]["sig"]
    other = json.loads(attest(verdict, contents, read_private(Path("theirs.key"))))
    listed = [other["signatures"][0]["sig"], signatures["ours"]]
    path = Path(write("a.json", envelope | {"signatures": [{"sig": s} | hint for s in listed]}))
    assert verify(path, read_public(Path("ours.pub")), model).refusal is None
    assert verify(path, read_public(Path("unused.pub")), model).predicate is None
