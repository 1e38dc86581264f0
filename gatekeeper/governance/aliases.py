"""Moves a model registry's aliases back after a rollback that the ledger already holds."""

from collections.abc import Iterator
from contextlib import contextmanager

from gatekeeper.api import Aliases, Unfit
from gatekeeper.common.errors import GatekeeperError, quote_list
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import Ledger
from gatekeeper.models.stores import store_for


def find_unfinished(
    ledger: Ledger, name: str, stage: str | None, reason: str, to: int | None
) -> LedgerRecord | None:
    """Return the last rollback, if this is the same request and its aliases have yet to move.

    Running a failed command again must finish it, and not go back by one more champion.
    """
    with ledger.reading() as reader:
        changes = [reader.linked(each.since) for each in reader.champions(name).values()]
    for last in changes:
        movable = last["kind"] == "rollback" and {"aliases", "origin"} <= last.body.keys()
        if not movable or (stage is not None and stage.strip().lower() != (last.stage or "")):
            continue
        if to == last["restores"] or (to is None and reason == last["reason"]):
            with _calling(last) as store:
                holders = [store.holder(last["origin"], alias) for alias in last["aliases"]]
            if set(holders) != {last["origin"]}:
                return last
    return None


def move_back(rollback: LedgerRecord) -> list[str]:
    """Give the restored version the aliases of the champion that it replaces, and return them."""
    aliases: list[str] = rollback.body.get("aliases", [])
    if not aliases:
        return []
    with _calling(rollback) as store:
        uri = rollback["origin"]
        for alias in aliases:
            holder = store.holder(uri, alias)
            if holder not in (None, uri, rollback["replaced_origin"]):
                raise Unfit(f"someone has moved it to {holder}, so it is left there.")
            store.move(uri, alias)
    return aliases


@contextmanager
def _calling(rollback: LedgerRecord) -> Iterator[Aliases]:
    """Yield the aliases of the restored version's registry, and explain any failure."""
    said = (
        f"The ledger has the rollback (record {rollback.id}), but the alias "
        f"{quote_list(rollback['aliases'])} has not moved back"
    )
    store = store_for(rollback.body.get("origin"), None)
    if store is None or store.item.aliases is None:
        cause = f"{said}: the ledger has no registry address of that version. Move it by hand."
        raise GatekeeperError(cause, code="alias_not_moved")
    with store.running():
        try:
            yield store.item.aliases
        except Unfit as error:
            fix = (
                "Fix that, and run the same command again. It will only move the alias, and will "
                "not roll back a second time."
            )
            raise GatekeeperError(f"{said}: {error} {fix}", code="alias_not_moved") from error
