"""Who is acting, and at which commit. Both are what the machine says, and are not proved."""

import getpass
import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from gatekeeper.common.names import is_same_name
from gatekeeper.ledger.records import LedgerRecord

_ACTORS = ("GATEKEEPER_ACTOR", "GITHUB_ACTOR", "GITLAB_USER_LOGIN", "BUILD_USER_ID")
_COMMITS = ("GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT")


@dataclass(frozen=True)
class Provenance:
    actor: str
    commit: str | None = None
    account: str | None = None
    """After sign-on, a digest of the provider's own id for the actor, whose name may change."""

    def is_same_person(self, other: "Provenance") -> bool:
        same_account = self.account is not None and self.account == other.account
        return same_account or is_same_name(self.actor, other.actor)


def read_actor(record: LedgerRecord) -> Provenance:
    return Provenance(record["actor"], account=record.body.get("account"))


def keep_one_each(records: Iterable[LedgerRecord]) -> list[LedgerRecord]:
    """Return the first of each person's records."""
    listed = [(record, read_actor(record)) for record in records]
    return [
        record
        for at, (record, who) in enumerate(listed)
        if not any(who.is_same_person(earlier) for _, earlier in listed[:at])
    ]


def provenance() -> Provenance:
    return Provenance(_first(_ACTORS) or _user(), _checked_out() or _first(_COMMITS))


def _first(variables: tuple[str, ...]) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"


def _checked_out() -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "rev-parse", "--verify", "HEAD"]
        done = subprocess.run(command, capture_output=True, timeout=10, check=True)
        return done.stdout.decode().strip()
    return None
