"""What a promotion needs besides a pass: no hold on the model, its earlier stage, and approvers."""

from dataclasses import dataclass

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.governance.snapshot import Snapshot
from gatekeeper.governance.workflow import Decision, find_conflict, find_surprise, quote_slot
from gatekeeper.ledger.holds import Holds, Marks, read_marks
from gatekeeper.ledger.provenance import Provenance, keep_one_each, read_actor
from gatekeeper.ledger.records import LedgerRecord, hash_json
from gatekeeper.ledger.store import LARGEST_ID, Champion, LedgerWriter
from gatekeeper.policy.schema import Settings
from gatekeeper.report.ledger import describe_hold


@dataclass(frozen=True)
class Clearance:
    """One attempt to promote, within the transaction that would record it."""

    writer: LedgerWriter
    name: str
    settings: Settings
    snapshot: Snapshot
    marks: Marks
    hold: LedgerRecord | None
    """The rollback or rejection that stands against the candidate."""
    champion: Champion | None
    """The one that the candidate was judged against."""
    decision: Decision

    def find_obstacle(self, *, reigns: bool) -> GatekeeperError | None:
        """Return why the candidate may not be approved now, or None if it may.

        If it `reigns` already, it replaces nothing, but must still have passed the earlier stage.
        """
        stage, expects = self.settings.stage, None if reigns else self.decision.expects
        return (
            (None if reigns else self._find_hold())
            or find_surprise(self.writer, self.name, stage, expects)
            or find_conflict(self.writer, "promote", self.name, stage, self.champion)
            or self._find_skipped_stage()
        )

    def digest_candidate(self, policy_digest: str) -> str:
        """Return what approvals must share to count together."""
        return hash_json([self.marks.version, self.snapshot.parts, policy_digest])

    def list_approvals(self, policy_digest: str, who: Provenance) -> list[LedgerRecord]:
        """Return the candidate's approvals by people other than `who`, one for each person.

        An approval lapses when the champion or the policy changes, or the model is rejected.
        """
        withdrawn = Holds(self.writer, self.name).find_last_id(self.marks)
        since = max(self.champion.since if self.champion else 0, withdrawn)
        candidate = self.digest_candidate(policy_digest)
        approvals = self.writer.history(self.name, LARGEST_ID, kind="approval", after=since)
        own = keep_one_each(each for each in reversed(approvals) if each["candidate"] == candidate)
        return [each for each in own if not who.is_same_person(read_actor(each))]

    def _find_hold(self) -> GatekeeperError | None:
        if self.hold is None or self.decision.override == self.hold.id:
            return None
        return GatekeeperError(
            f"{describe_hold(self.hold.body)} To promote it anyway, add `--override "
            f"{self.hold.id} --reason R`.",
            code="rolled_back" if self.hold["kind"] == "rollback" else "rejected",
        )

    def _find_skipped_stage(self) -> GatekeeperError | None:
        if (after := self.settings.after) is None:
            return None
        promotions = self.writer.history(self.name, LARGEST_ID, kind="promotion")
        reached = {
            each.id for each in promotions if each.stage == after and self._has_same_bytes(each)
        }
        holds = Holds(self.writer, self.name).find_all(self.marks, after)
        if reached and all(each.stage != after for each in holds):
            return self._find_canary_obstacle(reached) if self.settings.after_canary else None
        return GatekeeperError(
            f"The policy has 'after: {after}', but these files have not been promoted as "
            f"{quote_slot(self.name, after)}, or were rolled back there. Promote them under the "
            f"policy for {quote(after)} first.",
            code="stage_not_reached",
        )

    def _find_canary_obstacle(self, promotions: set[int]) -> GatekeeperError | None:
        """Require a pass for one of `promotions`, which no canary has failed under any policy."""
        records = self.writer.history(self.name, LARGEST_ID, kind="canary", after=min(promotions))
        own = [each for each in records if each["judges"] in promotions]
        last = max((each["judges"] for each in own), default=None)
        slot = quote_slot(self.name, self.settings.after)
        if failed := [each for each in own if (each["judges"], each["decision"]) == (last, "fail")]:
            return GatekeeperError(
                f"A canary failed these files as {slot} (record {failed[0].id}). To run a new "
                "canary on them, roll that stage back, promote them there again, and collect new "
                "rows.",
                code="canary_failed",
            )
        if own:
            return None
        return GatekeeperError(
            f"The policy has 'after_canary', but no canary has passed these files as {slot}. Run "
            "`gatekeeper canary` on their live rows, under a policy with that stage.",
            code="canary_not_passed",
        )

    def _has_same_bytes(self, promotion: LedgerRecord) -> bool:
        """Compare the model and how it is read. With no model, its outputs stand for it."""
        then, now = promotion["parts"], self.snapshot.parts
        if "model" not in now:
            return bool(then == now)
        alike = read_marks(self.writer, promotion).compare_answers(self.marks)
        if not self.snapshot.claim and not any(n.startswith("model/") for n in self.snapshot.files):
            # A served or imported model has no files, so its version or its answers must tell.
            version = self.marks.version
            if promotion["version"] != version or (version is None and not alike):
                return False
        if then == now:
            return True
        return alike is not False and all(then.get(key) == now[key] for key in ("model", "reading"))
