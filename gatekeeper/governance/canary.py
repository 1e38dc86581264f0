"""Records a canary's decision about a champion, which a later stage can require."""

from collections.abc import Callable

from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.common.software import list_versions
from gatekeeper.engine.context import Context
from gatekeeper.governance.digests import describe_inputs
from gatekeeper.governance.live_rows import LiveRows
from gatekeeper.governance.workflow import Watched, find_surprise, quote_slot, record_event
from gatekeeper.ledger.provenance import provenance
from gatekeeper.ledger.store import LARGEST_ID, Champion, Ledger, LedgerReader
from gatekeeper.results.canary import Canary
from gatekeeper.results.verdict import Identity, Receipt, Verdict


def judge_and_record(
    context: Context, judge: Callable[[Context], Canary], name: str | None, expects: int | None
) -> Canary:
    """Judge live rows, and record a pass or a fail about the champion of the policy's stage.

    A wait is not recorded, and nor is a decision that the same policy has just given.
    """
    ledger, stage, champion = Ledger(context.ledger), context.policy.settings.stage, None
    own = context.require_candidate().identity
    if stage is not None or expects or not context.ledger.named:
        ledger.database.require()
    if ledger.database.exists():
        with ledger.reading() as reader:
            name = name or _find_name(reader, own.name, stage)
            champion = _find_champion(reader, name, stage, own.version, expects)
    name, judges = name or own.name, champion.promotion.id if champion else None
    version = champion.promotion["version"] if champion else own.version
    found = judge(context).model_copy(update={"candidate": Identity(name=name, version=version)})
    if found.decision not in ("pass", "fail"):
        return found
    evidence = describe_inputs(context, found, None, [each.sha256 for each in found.inputs])
    digests = evidence.pop("digests")
    digests["model"] = champion and champion.promotion["digests"]["model"]
    stored = found.model_dump(mode="json", include=Verdict.model_fields.keys() - {"ledger"})
    extra = evidence | {"verdict": stored, "software": list_versions()}
    table = context.sources.predictions(context.require_candidate(), "test")
    rows = LiveRows(table, context.policy.settings.columns.id_names)
    extra |= rows.describe()
    with ledger.writing(provenance()) as writer:
        earlier = writer.history(name, LARGEST_ID, kind="canary")
        if judges:
            rows.expect_new(each for each in earlier if each["judges"] not in (None, judges))
        same = [
            each
            for each in earlier
            if judges and (each["judges"], each["digests"]["policy"]) == (judges, digests["policy"])
        ]
        if same and same[0]["decision"] == found.decision:
            record = same[0]
        else:
            event = Watched(stage, version, digests, judges, found.decision)
            seen = champion or writer.champion(name, stage)
            record = record_event(writer, name, event, seen, extra)
        return found.model_copy(update={"ledger": Receipt(id=record.id, hash=writer.end()[1])})


def _find_name(reader: LedgerReader, own: str, stage: str | None) -> str:
    """Return the table's name if it has a champion in `stage`, or else the only one that has."""
    if reader.champion(own, stage):
        return own
    names = {reader.resolve_name(each["name"]) for each in reader.latest_by_name()}
    live = sorted(name for name in names if reader.champion(name, stage))
    if len(live) > 1:
        cause = f"These rows could be of any of {quote_list(live)}. Choose one with --name."
        raise GatekeeperError(cause, code="ambiguous_name")
    return live[0] if live else own


def _find_champion(
    reader: LedgerReader, name: str, stage: str | None, version: str | None, expects: int | None
) -> Champion | None:
    """Return the champion that the rows are of, or raise if they cannot be the champion's."""
    if surprise := find_surprise(reader, name, stage, expects):
        raise surprise
    if stage is None:  # the candidate is tried out before any promotion
        return None
    if (champion := reader.champion(name, stage)) is None:
        cause = f"{quote_slot(name, stage)} has no champion for a canary to judge. Promote one."
        raise GatekeeperError(cause, code="no_champion")
    if version not in (None, champion.promotion["version"]):
        raise GatekeeperError(
            f"These rows are of version {quote(version)}, which is not the champion of "
            f"{quote_slot(name, stage)}. Judge the rows of the version that is live there.",
            code="champion_changed",
        )
    return champion
