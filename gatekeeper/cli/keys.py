"""`gatekeeper keygen` and `gatekeeper verify`."""

import json
from pathlib import Path
from typing import Any

import click

from gatekeeper.cli.judging import echo
from gatekeeper.cli.options import ANY_PATH, format_option
from gatekeeper.common.errors import GatekeeperError


@click.command()
@click.argument("key", default="gatekeeper.key", type=ANY_PATH)
def keygen(key: Path) -> None:
    """Make a key pair for signing verdicts. No file is overwritten.

    The private key goes to KEY, by default gatekeeper.key, and the public key beside it, with the
    suffix .pub in place of .key.
    """
    from gatekeeper.signing.keys import generate

    public, identifier = generate(key)
    echo(f"Private key, for --sign: {key}\nPublic key, for verify --key: {public}")
    echo(f"Key id: {identifier}\nKeep the private key out of version control.")


@click.command()
@click.argument("attestation", type=ANY_PATH)
@click.option("--key", required=True, type=ANY_PATH, metavar="PUB", help="The public key.")
@click.option(
    "--model", required=True, type=ANY_PATH, metavar="FILE", help="The file or folder to deploy."
)
@format_option
def verify(attestation: Path, key: Path, model: Path, format_name: str) -> int:
    """Confirm that a model is the one that passed.

    ATTESTATION is the file that --sign wrote. Exits 0 if it is a signed pass for exactly this
    model, 1 if it is not, and 2 if a file cannot be read or is of the wrong kind.
    """
    from gatekeeper.signing import attestation as attestations
    from gatekeeper.signing.keys import read_public

    def document(refusal: str | None, predicate: dict[str, Any] | None) -> str:
        return json.dumps({"verified": not refusal, "reason": refusal, "signed": predicate})

    try:
        found = attestations.verify(attestation, read_public(key), model)
    except GatekeeperError as error:
        if format_name == "json":
            echo(document(str(error), None), exact=True)
        raise
    if format_name == "json":
        echo(document(found.refusal, found.predicate), exact=True)
    elif found.refusal or not found.predicate:
        echo(f"REFUSED  {found.refusal}")
    else:
        who = found.predicate["candidate"]
        name = " ".join(filter(None, [who["name"], who.get("version")]))
        said = " on predictions that are a claim: it was not run" * found.claimed
        echo(f"VERIFIED  {model} is {name}, which passed{said}.")
    return 1 if found.refusal else 0
