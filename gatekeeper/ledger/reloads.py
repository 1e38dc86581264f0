"""The records that say which policies the servers on a ledger have in force."""

from sqlalchemy import func, select

from gatekeeper.ledger.records import LedgerRecord, name_key
from gatekeeper.ledger.store import LedgerReader, LedgerWriter
from gatekeeper.ledger.tables import records, submissions

Digests = dict[str, dict[str, str]]
"""By policy name: digests of the resolved `policy`, its `plugins` and the `bytes` of its files."""


def find_latest(reader: LedgerReader) -> LedgerRecord | None:
    """Return the last reload, or None if the policies have never changed."""
    query = select(func.max(records.c.id)).where(
        records.c.name_key == name_key(None), records.c.kind == "reload"
    )
    number = reader.connection.scalar(query)
    return None if number is None else reader.linked(number)


def find_changed(reader: LedgerReader, policies: Digests) -> list[str]:
    """Return the names of the policies that differ from what the ledger last says of them.

    Until the first reload, that is the last verdict under each policy.
    """
    if latest := find_latest(reader):
        return list_differing(latest["policies"], policies)
    changed = []
    for name, now in sorted(policies.items()):
        under = submissions.c.policy_key == name_key(name)
        number = reader.connection.scalar(select(func.max(submissions.c.record)).where(under))
        then = reader.linked(number)["digests"] if number else now
        if any(then[key] != now[key] for key in ("policy", "plugins")):
            changed.append(name)
    return changed


def list_differing(old: Digests, new: Digests) -> list[str]:
    """Return the names of the policies that were added, edited or removed."""
    return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def append(
    writer: LedgerWriter, action: str, policies: Digests, changed: list[str]
) -> LedgerRecord:
    """Record that `policies` are now in force. `action` is `reloaded` or `restarted`."""
    content = {"action": action, "policies": policies, "changed": changed}
    return writer.append("reload", None, content)
