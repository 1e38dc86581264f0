"""What a server can be asked to do, for its interface and its pages alike.

These block, so a route that calls them is a plain `def`. They raise `Refusal`, or the ledger's
`Unavailable`, whose message is not for clients.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import Depends, Request

from gatekeeper.common.errors import Fault, GatekeeperError, quote, suggest_name
from gatekeeper.governance.disclosure import disclose_receipt, disclose_record
from gatekeeper.governance.rejection import reject
from gatekeeper.governance.rollback import roll_back
from gatekeeper.governance.workflow import TRANSITIONS, Decision
from gatekeeper.ledger import views
from gatekeeper.ledger.database import Unavailable
from gatekeeper.ledger.records import Answer
from gatekeeper.ledger.store import Ledger
from gatekeeper.ledger.tickets import KeyReused, Ticket
from gatekeeper.ledger.tokens import Holder, find_holder
from gatekeeper.results.verdict import Receipt, Verdict
from gatekeeper.server.answers import permit, stored_receipt
from gatekeeper.server.config import Config
from gatekeeper.server.jobs import Job, Reply, Setup
from gatekeeper.server.logs import log
from gatekeeper.server.metrics import Metrics
from gatekeeper.server.pool import Pool
from gatekeeper.server.refusals import Refusal
from gatekeeper.server.reloading import Reloader
from gatekeeper.server.sign_on import SignOn, is_signed_token
from gatekeeper.server.slots import Slots


class Service:
    def __init__(self, setup: Setup, config: Config | None = None) -> None:
        config = config or Config()
        self.prefix, self.sign_on = config.prefix, SignOn(config.issuers)
        self.url = config.url
        """Where people reach the server, if its operator has said."""
        self.limits, self._scratch = setup.limits, setup.scratch
        self.ledger = Ledger(setup.ledger, served=True)
        self.metrics = Metrics()
        self.pool = Pool(setup, self.metrics)
        self.reloader = Reloader(self.ledger, self.pool)
        self.slots = Slots(self.limits.in_flight)

    def holder_of(self, token: str | None) -> Holder:
        """Return the holder of a token, by its issuer or by the ledger as it is now."""
        if not token:
            raise Refusal(401, "This needs a token. Send it as `Authorization: Bearer TOKEN`.")
        if is_signed_token(token):
            return self.sign_on.find_holder(token)
        if holder := find_holder(self.ledger, token):
            return holder
        raise Refusal(401, "The token is unknown or revoked. Ask for a new one.")

    @contextmanager
    def slot(self, token: int | str | None = None) -> Iterator[Path]:
        """Hold a slot of the token with this id, or else a shared one, and yield a folder."""
        try:
            with (
                self.slots.taking(token),
                self.metrics.in_flight.track_inprogress(),
                self._folder() as folder,
            ):
                yield Path(folder)
        except OSError as error:
            raise Refusal(503, f"The server cannot store the upload: {error.strerror}.") from error

    def judge(self, holder: Holder, job: Job) -> Verdict:
        """Return the recorded verdict, as `holder` may see it. The caller holds a slot."""
        if job.on is not None:
            self._expect_policy(job)
            _expect_success(reply := self.pool.run(job), job)
            return Verdict.model_validate_json(reply.rehearsal)
        if (receipt := self._answered(job)) is None:
            self._expect_policy(job)
            reply = self._run_or_record_loss(job)
            assert reply.receipt is not None
            receipt = reply.receipt
            if not reply.repeated:
                self._count(holder, job, receipt)
        with self.ledger.reading() as reader:
            return disclose_receipt(holder, reader, receipt)

    def _run_or_record_loss(self, job: Job) -> Reply:
        """Run a job. If it breaks on the sealed labels, run a copy that only records the try.

        A crash or a timeout there may depend on the labels, so it must look like any other fail.
        """
        with self._folder() as spare:
            for path in job.folder.iterdir():
                Path(spare, path.name).hardlink_to(path)
            reply = None
            try:
                reply = self.pool.run(job)
                _expect_success(reply, job)
                return reply
            except Refusal as refusal:
                # The worker may have been lost just after it committed.
                if receipt := self._answered(job):
                    return Reply(receipt=receipt, repeated=True)
                if not job.read_labels or refusal.status not in (413, 422):
                    raise
                cause = (reply and reply.log) or str(refusal)
            reply = self.pool.run(job.model_copy(update={"folder": Path(spare), "lost": cause}))
            _expect_success(reply, job)
            return reply

    def _count(self, holder: Holder, job: Job, receipt: Receipt) -> None:
        """Count a verdict as a submitter would see it, since submitters can read the metrics."""
        with self.ledger.reading() as reader:
            outcome = disclose_receipt(replace(holder, role="submitter"), reader, receipt).verdict
        self.metrics.verdicts.labels(job.policy, outcome).inc()
        ids = receipt.model_dump(include={"id", "promotion"})
        log("verdict", actor=job.who.actor, policy=job.policy, verdict=outcome, **ids)

    def rescore(self, holder: Holder, job: Job) -> Answer:
        """Record the champion's new predictions, and return the record. The caller holds a slot."""
        self._expect_policy(job)
        reply = self.pool.run(job)
        _expect_success(reply, job)
        assert reply.record is not None
        log("rescore", actor=job.who.actor, policy=job.policy, id=reply.record)
        return self.record(holder, reply.record)

    def approve(self, holder: Holder, number: int, key: str | None, decision: Decision) -> Verdict:
        """Judge a passing submission again, as things are now, and on a pass promote it."""
        permit(holder, TRANSITIONS["promote"].role)
        with self.ledger.reading() as reader:
            record = reader.get(number)
        if record is None or record["kind"] != "verdict" or "submission" not in record.body:
            raise Refusal(404, f"Record {number} is not a submission to this server.")
        ticket = Ticket.of(holder.name, key, ["approve", number, *_list_said(decision)])
        who, policy = holder.describe(record["commit"]), record["policy_name"]
        with self.slot() as folder:
            job = Job(
                promote=True,
                folder=folder,
                policy=policy,
                source=number,
                who=who,
                ticket=ticket,
                decision=decision,
            )
            return self.judge(holder, job)

    def reload(self, holder: Holder, key: str | None = None) -> Answer:
        """Put the policies on the disk in force, and return the record of that."""
        permit(holder, TRANSITIONS["reload"].role)
        ticket = Ticket.of(holder.name, key, ["reload"])
        try:
            return self.record(holder, self.reloader.reload(holder.name, ticket).id)
        except KeyReused as error:
            raise Refusal(409, *error.faults) from error

    def reject(self, holder: Holder, number: int, decision: Decision, key: str | None) -> Answer:
        permit(holder, TRANSITIONS["reject"].role)
        ticket = Ticket.of(holder.name, key, ["reject", number, *_list_said(decision)])
        with refused_as(422):
            decision.validate(needs_reason=True)
        with refused_as(409):
            record = reject(self.ledger, number, decision, holder.describe(), ticket)
        return self.record(holder, record.id)

    def roll_back(
        self,
        holder: Holder,
        name: str,
        decision: Decision,
        to: int | None,
        stage: str | None,
        key: str | None,
    ) -> Answer:
        permit(holder, TRANSITIONS["roll_back"].role)
        reason, expects, who = decision.reason or "", decision.expects, holder.describe()
        more = [] if (stage, expects) == (None, None) else [stage, expects]
        ticket = Ticket.of(holder.name, key, ["rollback", name, reason, to, *more])
        with refused_as(422):
            decision.validate(needs_reason=True)
        with refused_as(409):
            record = roll_back(
                self.ledger, name, reason, who, to, ticket, stage=stage, expects=expects
            )
        return self.record(holder, record.id)

    def history(self, holder: Holder, name: str, most: int) -> Answer:
        with refused_as(404):
            return views.history(self.ledger, name, most, partial(disclose_record, holder))

    def models(self, holder: Holder) -> list[Answer]:
        return views.models(self.ledger, partial(disclose_record, holder))

    def waiting(self, holder: Holder, most: int, name: str | None) -> Answer:
        return views.waiting(self.ledger, most, name, partial(disclose_record, holder))

    def trail(self, holder: Holder, most: int, before: int | None) -> Answer:
        return views.trail(self.ledger, most, before, partial(disclose_record, holder))

    def record(self, holder: Holder, number: int) -> Answer:
        """Return one record with its verdict, as `holder` may see it."""
        with refused_as(404):
            return views.shown(self.ledger, number, partial(disclose_record, holder))

    def _expect_policy(self, job: Job) -> None:
        self.reloader.expect_in_force(job.policy)
        if job.policy not in self.pool.policies:
            hint = suggest_name(job.policy, self.pool.policies, "It has")
            raise Refusal(404, f"The server has no policy {quote(job.policy)}. {hint}")

    def _folder(self) -> TemporaryDirectory[str]:
        self._scratch.mkdir(mode=0o700, exist_ok=True)  # the system may have tidied it away
        return TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True)

    def _answered(self, job: Job) -> Receipt | None:
        if job.ticket is None:
            return None
        with refused_as(409), self.ledger.reading() as reader:
            return stored_receipt(reader, job.ticket)


def _list_said(decision: Decision) -> list[tuple[str, object]]:
    """Return what a decision adds to its request, for the request's ticket."""
    return [(key, value) for key, value in vars(decision).items() if value is not None]


def _expect_success(reply: Reply, job: Job) -> None:
    if reply.log:
        log("submission not judged", logging.ERROR, actor=job.who.actor, cause=reply.log)
    if reply.status != 200:
        raise Refusal(reply.status, *(Fault(*each) for each in reply.faults))


def get_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _service(request: Request) -> Service:
    return get_service(request)


Served = Annotated[Service, Depends(_service)]


@contextmanager
def refused_as(status: int) -> Iterator[None]:
    """Answer with `status` for any error in the block that is not the ledger's own."""
    try:
        yield
    except Unavailable:
        raise
    except GatekeeperError as error:
        raise Refusal(status, *error.faults) from error
