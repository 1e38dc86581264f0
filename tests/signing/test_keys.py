import os
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.signing.keys import generate, read_private, read_public


def test_the_private_key_is_private_whatever_the_umask(cli):
    assert cli("keygen", umask=0).returncode == 0
    assert Path("gatekeeper.key").stat().st_mode & 0o777 == 0o600
    assert read_private(Path("gatekeeper.key")).public_key == read_public(Path("gatekeeper.pub"))


@pytest.mark.parametrize("taken", ["release.key", "release.pub"])
def test_no_file_is_overwritten_and_no_half_pair_is_left(cli, write, taken):
    write(taken, "precious")
    done = cli("keygen", "release.key")
    assert (done.returncode, "never overwritten" in done.stderr) == (2, True)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {taken: "precious"}


def test_a_key_is_not_written_through_a_link(write):
    Path("new.key").symlink_to("elsewhere")
    with pytest.raises(GatekeeperError, match="never overwritten"):
        generate(Path("new.key"))
    assert not Path("elsewhere").exists()


def test_the_wrong_kind_of_key_is_named(project, write):
    locked = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.BestAvailableEncryption(b"words")
    )
    for read, path, said in (
        (read_private, "gatekeeper.pub", "is a public key"),
        (read_private, "test.csv", "not a private key"),
        (read_private, write("locked.key", locked), "needs a passphrase"),
        (read_private, "absent.key", "No such file"),
        (read_public, "gatekeeper.key", "is a private key"),
        (read_public, "test.csv", "not a public key"),
    ):
        with pytest.raises(GatekeeperError, match=said):
            read(Path(path))


def test_a_key_given_in_place_of_its_path_is_not_shown(sign):
    key = Path("gatekeeper.key").read_text()
    done = sign("saved.json", "--format", "json", key=key)
    assert done.returncode == 2
    assert key.splitlines()[1][-20:] not in done.stdout + done.stderr


def test_a_piped_key_does_not_reach_the_model(sign, verify, write):
    key = Path("gatekeeper.key").read_text()
    reader, writer = os.pipe()
    os.write(writer, key.encode())
    os.close(writer)
    script = f"""
        import json, os, sys
        def load():
            pipes = []
            for number in range(256):
                try:
                    pipes.append(os.fstat(number).st_ino)
                except OSError:
                    pass
            seen = [dict(os.environ), sys.orig_argv, {os.fstat(reader).st_ino} in pipes]
            json.dump(seen, open("seen.json", "w"))
            return lambda rows: (rows.sum(axis=1) > 0).astype(int)
    """
    write("m.json", {"name": "churn", "model": write("serve.py", script) + ":load"})
    env = os.environ | {"SIGNING_KEY": key}
    done = sign("m.json", key=f"/dev/fd/{reader}", pass_fds=[reader], env=env)
    os.close(reader)
    assert (done.returncode, verify("serve.py").returncode) == (0, 0)
    assert "Only the model's script is signed" in done.stdout
    seen = Path("seen.json").read_text()
    assert seen.endswith("false]") and "PRIVATE" not in seen and "/dev/fd" not in seen
