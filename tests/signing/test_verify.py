import hashlib
import json
import os
import shutil
from base64 import b64decode, b64encode
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization as pem

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.signing import attestation
from gatekeeper.signing.contents import differences, hash_contents
from gatekeeper.signing.keys import generate, read_public

SIGNED = Path("attestation.json")


def encoding(kind, payload):
    """DSSE's pre-authentication encoding, from its specification."""
    return b" ".join([b"DSSEv1", b"%d" % len(kind), kind.encode(), b"%d" % len(payload), payload])


def refusal(model="model.onnx"):
    return attestation.verify(SIGNED, read_public(Path("gatekeeper.pub")), Path(model)).refusal


def flip(path):
    content = bytearray(Path(path).read_bytes())
    content[len(content) // 2] ^= 1
    Path(path).write_bytes(content)


def test_the_envelope_holds_without_our_code(sign):
    done = sign("run.json", "--format", "json")
    envelope = json.loads(SIGNED.read_text())
    payload, (signature,) = b64decode(envelope["payload"]), envelope["signatures"]
    key = pem.load_pem_public_key(Path("gatekeeper.pub").read_bytes())
    key.verify(b64decode(signature["sig"]), encoding("application/vnd.in-toto+json", payload))
    statement = json.loads(payload)
    digest = hashlib.sha256(Path("model.onnx").read_bytes()).hexdigest()
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"] == [{"name": "model.onnx", "digest": {"sha256": digest}}]
    assert json.loads(done.stdout).items() <= statement["predicate"].items()
    assert "was not run" not in done.stdout


def test_only_the_judged_bytes_and_the_right_key_verify(sign, verify):
    assert sign().returncode == 0
    shutil.copy("model.onnx", "deployed.bin")
    assert json.loads(verify("deployed.bin", "--format", "json").stdout)["verified"]
    generate(Path("other.key"))
    wrong_key = verify(key="other.pub")
    assert (wrong_key.returncode, "not signed with this key" in wrong_key.stdout) == (1, True)
    flip("model.onnx")
    changed = verify()
    assert (changed.returncode, "not the model that passed" in changed.stdout) == (1, True)
    absent = verify("absent", "--format", "json")
    assert (absent.returncode, json.loads(absent.stdout)["verified"]) == (2, False)


def test_a_failed_verdict_is_refused_even_if_edited(sign, verify):
    assert sign(policy="strict.json").returncode == 1
    done = verify()
    assert (done.returncode, "'fail', not a pass" in done.stdout) == (1, True)
    envelope = json.loads(SIGNED.read_text())
    edited = b64decode(envelope["payload"]).replace(b'"fail"', b'"pass"')
    for change in ({"payload": b64encode(edited).decode()}, {"signatures": []}):
        SIGNED.write_text(json.dumps(envelope | change))
        assert "not signed with this key" in refusal()


def test_other_things_signed_with_the_key_are_refused(sign):
    sign()
    envelope = json.loads(SIGNED.read_text())
    statement, kind = json.loads(b64decode(envelope["payload"])), envelope["payloadType"]
    key = pem.load_pem_private_key(Path("gatekeeper.key").read_bytes(), None)

    def resigned(kind, content):
        payload = json.dumps(content).encode()
        envelope["signatures"][0]["sig"] = b64encode(key.sign(encoding(kind, payload))).decode()
        body = {"payload": b64encode(payload).decode(), "payloadType": kind}
        SIGNED.write_text(json.dumps(envelope | body))
        return refusal()

    assert resigned(kind, statement) is None
    assert "not a verdict" in resigned("application/json", statement)
    for change in ({"predicateType": "urn:other"}, {"subject": []}, {"predicate": None}):
        assert "not a verdict" in resigned(kind, statement | change)


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{}", "[" * 10**5, '{"payload": "", "payloadType": 1, "signatures": []}'],
    ids=len,
)
def test_what_is_no_envelope_is_an_error(project, text):
    SIGNED.write_text(text)
    with pytest.raises(GatekeeperError, match="not an attestation"):
        refusal()


@pytest.mark.parametrize("given", ["copy", "copy/a.txt", "copy/deep/b.txt"])
@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda: flip("copy/c.txt"), "changed: 'c.txt'"),
        (lambda: Path("copy/c.txt").unlink(), "missing: 'c.txt'"),
        (lambda: Path("copy/deep/d").touch(), "added: 'deep/d'"),
        (lambda: Path("copy/link").symlink_to("c.txt"), "added: 'link'"),
    ],
)
def test_a_folder_must_be_whole_and_no_more(write, given, change, said):
    for name in ("a.txt", "deep/b.txt", "c.txt"):
        write(f"model/{name}", name)
    signed = hash_contents([Path("model")])
    shutil.move("model", "copy")
    assert differences(signed, Path(given)) == []
    change()
    assert differences(signed, Path(given)) == [said]


def test_one_good_file_does_not_vouch_for_the_others(sign, write):
    write("weights/w.bin", b"weights")
    model = {"path": write("model.bin", b"no runner reads this"), "files": ["weights"]}
    write("m.json", {"name": "churn", "predictions": "saved.csv", "model": model})
    assert (sign("m.json").returncode, refusal("model.bin")) == (0, None)
    shutil.copy("weights/w.bin", "weights/spare.bin")
    flip("weights/w.bin")
    for given in ("model.bin", "weights/spare.bin"):
        assert "changed: 'weights/w.bin'; added: 'weights/spare.bin'" in refusal(given)


def test_a_stale_attestation_never_survives(sign, cli):
    sign()
    stale = SIGNED.read_text()
    for run in (
        lambda: sign(policy="absent.json"),
        lambda: sign(key="absent.key"),
        lambda: cli("promote", "saved.json", "--policy", "policy.json", "--sign"),
        lambda: sign("saved.json", "--no-such-option"),
        lambda: sign("saved.json", "--report", "test.csv/report.json"),
        lambda: sign(
            "saved.json", "--format", "github", env=os.environ | {"GITHUB_STEP_SUMMARY": "."}
        ),
    ):
        SIGNED.write_text(stale)
        assert (run().returncode, SIGNED.exists()) == (2, False)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["saved.csv"], "--sign signs"),
        (["saved.json", "--attestation", "gatekeeper.key"], "not overwritten"),
        (["saved.json", "--report", "attestation.json"], "both a report and the attestation"),
        (["whole.json"], "private key would be among the model's own files"),
    ],
)
def test_what_cannot_be_signed_is_refused_before_any_work(sign, write, arguments, said):
    write("whole.json", {"name": "churn", "model": {"path": "model.onnx", "files": ["."]}})
    key = Path("gatekeeper.key").read_text()
    verdict = json.loads(sign(*arguments, "--format", "json").stdout)
    assert (verdict["verdict"], verdict["rules"]) == ("error", [])
    assert said in verdict["errors"][0]["message"]
    assert Path("gatekeeper.key").read_text() == key


def test_a_model_that_changes_while_judged_is_not_signed(sign, write):
    script = """
        def load():
            open("w.bin", "w").write("other")
            return lambda rows: (rows.sum(axis=1) > 0).astype(int)
    """
    model = {"python": write("serve.py", script) + ":load", "files": write("w.bin", "first")}
    done = sign(write("m.json", {"name": "churn", "model": model}))
    assert (done.returncode, SIGNED.exists()) == (2, False)
    assert "changed while it was judged" in done.stderr


def test_the_deploy_step_loads_none_of_the_engine(sign, cli):
    sign()
    arguments = ("verify", SIGNED, "--key", "gatekeeper.pub", "--model", "model.onnx")
    done = cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "securesystemslib" in loaded) == (0, True)
    assert not loaded & {"numpy", "pydantic", "polars", "sqlalchemy"}
