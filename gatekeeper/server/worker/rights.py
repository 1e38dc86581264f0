"""What a request may choose, and whose submission an approver may promote."""

from gatekeeper.common.errors import quote
from gatekeeper.common.names import is_same_name
from gatekeeper.ledger import submissions
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.ledger.store import LedgerReader
from gatekeeper.policy.load import Policy
from gatekeeper.policy.schema import parse_champion_name
from gatekeeper.server.jobs import Job
from gatekeeper.server.refusals import Refusal

_FOUR_EYES = "An approver promotes only what someone else submitted first."


def expect_fair_baseline(job: Job, policy: Policy, name: str, reader: LedgerReader) -> None:
    """Refuse a request for a weaker baseline than the policy's."""
    own, followed = policy.settings.baseline, _followed(policy)
    if job.baseline is None or job.baseline == own:
        return
    follows_own = followed is not None and (not followed or is_same_name(followed, name))
    if job.baseline == "ledger" and (job.promote or follows_own or own == "trivial"):
        return
    if job.baseline == "ledger" or followed is None:
        raise Refusal(
            403,
            f"The policy {quote(job.policy)} sets the baseline, so a submission cannot. Leave out "
            "--baseline.",
        )
    # A promotion compares with its own champion or refuses, and a re-run of it must be harmless.
    left_to_promote = job.promote and follows_own
    if not left_to_promote and reader.champion(followed or name, policy.settings.stage):
        raise Refusal(
            403,
            f"{quote(followed or name)} has a champion, and 'trivial' is for the first model "
            "only. Leave the baseline out, or use 'ledger'.",
        )


def choose_baseline(record: LedgerRecord, policy: Policy, reader: LedgerReader) -> str | None:
    """Choose a kept submission's baseline.

    It is its champion, `trivial` for a first model, or the policy's.
    """
    stage = policy.settings.stage
    if reader.champion(record["name"], stage):
        return "ledger"
    followed = _followed(policy)
    first = followed is not None and not (followed and reader.champion(followed, stage))
    was_trivial = (record["verdict"]["baseline"] or {}).get("name") == "trivial"
    return "trivial" if first and was_trivial else None


def find_submission(content: str, job: Job, reader: LedgerReader) -> LedgerRecord:
    """Return the submission that an approver's upload repeats."""
    if record := submissions.first_by_another(reader, content, job.who):
        return record
    raise Refusal(
        403,
        "Nobody else has submitted this candidate (its name, version, files and model), so it "
        f"would be your own submission. {_FOUR_EYES} Have a submitter run `gatekeeper check`.",
    )


def expect_anothers(record: LedgerRecord, job: Job, reader: LedgerReader) -> None:
    if submissions.is_own(reader, record, job.who):
        cause = f"This is your own submission, as {quote(job.who.actor)}."
        raise Refusal(403, f"{cause} {_FOUR_EYES} Ask another approver.")


def _followed(policy: Policy) -> str | None:
    """Return the name of the model whose champion is the baseline.

    It is "" for the candidate's own champion, and None if the policy names a file.
    """
    own = policy.settings.baseline
    return "" if own is None else parse_champion_name(own)
