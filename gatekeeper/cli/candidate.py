"""What `check` and `promote` share: one candidate, judged here or on a server."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gatekeeper.cli.attesting import Attestation, signing_options
from gatekeeper.cli.judging import deliver, judging_options
from gatekeeper.cli.options import F
from gatekeeper.cli.remote import judge_remotely, server_option
from gatekeeper.cli.reports import Reports

if TYPE_CHECKING:
    from gatekeeper.engine.context import Context
    from gatekeeper.governance.workflow import Decision
    from gatekeeper.results.verdict import Verdict

Locally = Callable[["Context", Attestation | None], "Verdict"]


def candidate_options(command: F) -> F:
    return judging_options(server_option(signing_options(command)))


@dataclass(frozen=True)
class Request:
    """The candidate, and the values of `candidate_options`."""

    candidate: str | None
    policy: str
    baseline: str | None
    format_name: str
    report_paths: tuple[Path, ...]
    plugin_paths: tuple[Path, ...]
    ledger: str | None
    server: str | None
    key_path: Path | None
    attestation_path: Path | None

    def answer(
        self,
        locally: Locally,
        *,
        promote: bool,
        on: str | None = None,
        decision: "Decision | None" = None,
        **local_options: object,
    ) -> int:
        """Judge the candidate, write the reports, and return the exit code.

        `local_options` are the command's own options, which a server cannot honour.
        """
        attestation = Attestation.asked(self.key_path, self.attestation_path)
        reports = Reports(self.report_paths, attestation)
        reports.spare([self.candidate, self.policy, self.baseline, self.ledger, *self.plugin_paths])

        def judge() -> "Verdict":
            if self.server is None:
                return locally(self._prepared(reports), attestation)
            return judge_remotely(
                self.server,
                self.candidate,
                self.policy,
                self.baseline,
                reports,
                promote=promote,
                on=on,
                decision=decision,
                ledger=self.ledger,
                plugin=self.plugin_paths or None,
                sign=self.key_path,
                attestation=self.attestation_path,
                **local_options,
            )

        return deliver(judge, self.format_name, reports)

    def _prepared(self, reports: Reports) -> "Context":
        """Return the run, and remove earlier reports once none can be one of its inputs."""
        from gatekeeper.engine.judging import list_input_paths, prepare
        from gatekeeper.policy.load import load_policy

        policy, drawn = load_policy(self.policy, self.plugin_paths), reports.illustrated
        context = prepare(
            self.candidate, policy, self.baseline, illustrated=drawn, ledger=self.ledger
        )
        reports.spare(list_input_paths(context))
        reports.clear()
        return context
