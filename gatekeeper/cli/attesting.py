"""`--sign`: binds the verdict of one run to the bytes of the candidate's model."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatekeeper.cli.options import F
from gatekeeper.common.errors import Fault, GatekeeperError

if TYPE_CHECKING:
    from gatekeeper.engine.context import Context
    from gatekeeper.results.verdict import Verdict

DEFAULT_PATH = Path("attestation.json")


def signing_options(command: F) -> F:
    path = click.Path(path_type=Path, readable=False)
    sign = click.option(
        "--sign",
        "key_path",
        type=path,
        metavar="KEY",
        help="Sign the verdict, for `gatekeeper verify`, with this private key.",
    )
    attestation = click.option(
        "--attestation",
        "attestation_path",
        type=path,
        help=f"The file to which --sign writes the signed verdict.  [default: {DEFAULT_PATH}]",
    )
    return sign(attestation(command))


class Attestation:
    """In order: `discard` before anything can fail, `around` the judging, and `text` to write."""

    def __init__(self, key: Path | None, path: Path | None) -> None:
        self.key, self.path = key, path or DEFAULT_PATH
        self._confirmed = False

    @classmethod
    def asked(cls, key: Path | None, path: Path | None) -> "Attestation | None":
        return cls(key, path) if key or path else None

    def discard(self) -> None:
        """Remove an earlier attestation. Any other file in its place is kept, and is an error."""
        try:
            if self.path.exists() and not (self.path.is_file() and self._replaceable()):
                cause = "this is not an attestation, so it is not overwritten. Choose another name."
                raise GatekeeperError(Fault(cause, str(self.path)))
            self.path.resolve().unlink(missing_ok=True)
        except OSError as error:
            cause = f"cannot write the attestation: {error.strerror}."
            raise GatekeeperError(Fault(cause, str(self.path))) from error

    def around(self, judge: Callable[["Context"], "Verdict"], context: "Context") -> "Verdict":
        self._begin(context)
        return self._confirm(context, judge(replace(context, ships=True)))

    def _begin(self, context: "Context") -> None:
        """Read the key and hash the model, before any of the model's code has run."""
        from gatekeeper.models.artifact import model_paths
        from gatekeeper.signing.contents import hash_contents
        from gatekeeper.signing.keys import read_private

        if self.key is None:
            raise GatekeeperError(
                "--attestation names the file for a signed verdict, so it needs --sign KEY too."
            )
        self._signer = read_private(self.key)
        self._paths = (
            model_paths(context.candidate, context.policy.registry) if context.candidate else []
        )
        if not self._paths:
            raise GatekeeperError(
                "--sign signs the verdict together with the model's files, but the candidate "
                'names no model. Give a manifest with "model": {"path": FILE}, or list them '
                "under its 'files'."
            )
        for noun, path in (("private key", self.key), ("attestation", self.path)):
            if any(path.resolve().is_relative_to(each.resolve()) for each in self._paths):
                cause = f"the {noun} would be among the model's own files. Keep it elsewhere."
                raise GatekeeperError(Fault(cause, str(path)))
        context.sources.watch.add_model(self._paths)
        self._contents = hash_contents(self._paths)

    def _confirm(self, context: "Context", verdict: "Verdict") -> "Verdict":
        """Return the verdict, with a note on each thing that the signature cannot vouch for."""
        from gatekeeper.engine.binding import bind_to_model
        from gatekeeper.results.verdict import add_error
        from gatekeeper.signing.contents import hash_contents

        if verdict.predictions is None:  # a repeated promotion may give an older release's verdict
            verdict = bind_to_model(context, verdict)
        if verdict.verdict == "error" or not context.candidate:
            return verdict
        if hash_contents(self._paths) != self._contents:
            changed = GatekeeperError(
                "The model's files changed while it was judged, so the verdict is not signed. Run "
                "again when nothing writes to them.",
                code="input_changed",
            )
            # Not raised, since the verdict may hold the receipt of what the ledger has recorded.
            return add_error(verdict, changed)
        self._confirmed = True
        keys, notes = context.candidate.manifest.model, list(verdict.notes)
        if keys and keys.python and not keys.files:
            notes.append("Only the model's script is signed. List what it loads under 'files'.")
        return verdict.model_copy(update={"notes": notes})

    def text(self, verdict: "Verdict") -> str | None:
        """Return the signed attestation.

        An error says nothing about the model, so it gives None.
        """
        from gatekeeper.signing.attestation import attest

        if verdict.verdict == "error" or not self._confirmed:
            return None
        return attest(verdict.model_dump(mode="json"), self._contents, self._signer)

    def _replaceable(self) -> bool:
        from gatekeeper.signing.attestation import read_envelope

        try:
            return self.path.stat().st_size == 0 or bool(read_envelope(self.path))
        except GatekeeperError:
            return False
