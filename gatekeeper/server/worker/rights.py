"""What a request may choose, and whose submission an approver may promote."""

from gatekeeper.common.errors import quoted
from gatekeeper.common.names import is_same_name
from gatekeeper.ledger import submissions
from gatekeeper.ledger.records import Record
from gatekeeper.ledger.store import Reader
from gatekeeper.policy.load import Policy
from gatekeeper.policy.schema import champion_named
from gatekeeper.server.jobs import Job
from gatekeeper.server.refusals import Refusal

_FOUR_EYES = "An approver promotes only what someone else submitted first."


def expect_fair_baseline(job: Job, policy: Policy, name: str, reader: Reader) -> None:
    """A request may never get a weaker baseline than the policy's."""
    own, followed = policy.settings.baseline, _followed(policy)
    if job.baseline is None or job.baseline == own:
        return
    follows_own = followed is not None and (not followed or is_same_name(followed, name))
    if job.baseline == "ledger" and (job.promote or follows_own or own == "trivial"):
        return
    if job.baseline == "ledger" or followed is None:
        raise Refusal(403, f"The policy {quoted(job.policy)} sets the baseline. Leave it out.")
    # A promotion compares with its own champion or refuses, and a re-run of it must be harmless.
    left_to_promote = job.promote and follows_own
    if not left_to_promote and reader.champion(followed or name):
        raise Refusal(
            403,
            f"{quoted(followed or name)} has a champion, and 'trivial' is for the first model "
            "only. Leave the baseline out, or use 'ledger'.",
        )


def baseline_for(record: Record, policy: Policy, reader: Reader) -> str | None:
    """For a kept submission: its champion, or `trivial` for a first model, or the policy's."""
    if reader.champion(record["name"]):
        return "ledger"
    followed = _followed(policy)
    first = followed is not None and not (followed and reader.champion(followed))
    was_trivial = (record["verdict"]["baseline"] or {}).get("name") == "trivial"
    return "trivial" if first and was_trivial else None


def submission_of(content: str, job: Job, reader: Reader) -> Record:
    """The submission that an approver's upload repeats."""
    if record := submissions.first_by_another(reader, content, job.who.actor):
        return record
    raise Refusal(
        403,
        "Nobody else has submitted this candidate (its name, version, files and model), so it "
        f"would be your own submission. {_FOUR_EYES} Have a submitter run `gatekeeper check`.",
    )


def expect_anothers(record: Record, job: Job, reader: Reader) -> None:
    if submissions.is_own(reader, record, job.who.actor):
        cause = f"This is the own submission of {quoted(job.who.actor)}."
        raise Refusal(403, f"{cause} {_FOUR_EYES} Ask another approver.")


def _followed(policy: Policy) -> str | None:
    """Whose champion is the baseline: empty for the candidate's own, None if the policy has one."""
    own = policy.settings.baseline
    return "" if own is None else champion_named(own)
