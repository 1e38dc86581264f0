"""Key pairs in PEM files: making them, and reading them without ever showing them."""

import os
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.signer import CryptoSigner, SSlibKey

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.paths import expect_output

_MOST_BYTES = 2**16


def generate(private: Path) -> tuple[Path, str]:
    """Write a new Ed25519 pair, both files or neither. Gives the public file and the key's id."""
    expect_output(private)
    if not private.name or private.is_dir():
        raise GatekeeperError(Fault("this is a folder. Name the private key's file.", str(private)))
    public = private.with_name(private.name.removesuffix(".key") + ".pub")
    key = Ed25519PrivateKey.generate()
    signer = CryptoSigner(key)
    shared = key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    made: list[Path] = []
    for path, content, mode in ((private, signer.private_bytes, 0o600), (public, shared, 0o644)):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # The mode is set as the file is made, so that it is never readable by others.
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                made.append(path)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            taken = path not in made and os.path.lexists(path)
            for each in made:
                each.unlink()
            cause = (
                "it exists, and a key is never overwritten. Choose another name."
                if taken
                else f"cannot write the key: {error.strerror}."
            )
            raise GatekeeperError(Fault(cause, str(path))) from error
    return public, signer.public_key.keyid


def read_private(path: Path) -> CryptoSigner:
    content = _read(path, "--sign")
    try:
        return CryptoSigner(pem.load_pem_private_key(content, None))
    except TypeError:
        cause = "this key needs a passphrase. Give --sign a decrypted copy, which can be a pipe."
    except (ValueError, UnsupportedAlgorithm):
        cause = (
            "this is a public key. --sign takes the private one."
            if b"PUBLIC KEY" in content
            else "this is not a private key that can sign. Make one with `gatekeeper keygen`."
        )
    raise GatekeeperError(Fault(cause, str(path)))


def read_public(path: Path) -> SSlibKey:
    content = _read(path, "--key")
    try:
        return SSlibKey.from_crypto(pem.load_pem_public_key(content))
    except (ValueError, UnsupportedAlgorithm):
        cause = (
            "this is a private key, which a deploy step should not hold. Give the public one."
            if b"PRIVATE KEY" in content
            else "this is not a public key in PEM form, as `gatekeeper keygen` writes."
        )
    raise GatekeeperError(Fault(cause, str(path)))


def _read(path: Path, option: str) -> bytes:
    # A CI secret is easily passed in place of its file, and a message would then print it.
    if "-----BEGIN" in str(path) or "\n" in str(path):
        raise GatekeeperError(f"{option} takes the path of a key's file, not the key itself.")
    try:
        with path.open("rb") as file:
            return file.read(_MOST_BYTES)
    except OSError as error:
        raise GatekeeperError(f"Cannot read the key given to {option}: {error.strerror}.") from None
