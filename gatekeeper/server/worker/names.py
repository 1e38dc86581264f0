"""Puts the submitter's names for files, and the policy's, in place of the server's paths."""

import re
from pathlib import Path
from typing import Any, TypeVar

from gatekeeper.common.errors import Fault
from gatekeeper.common.source import find_local_path
from gatekeeper.policy.load import Policy
from gatekeeper.results.verdict import Verdict

V = TypeVar("V", bound=Verdict)


class Names:
    def __init__(self, policy: Policy, policies: Path, folder: Path) -> None:
        self._shown = {f"{folder}/": ""}
        settings = policy.settings
        own = [*settings.datasets.values(), settings.baseline, *policy.registry.files]
        own += [Path(document.name) for document in policy.documents]
        for home in {policies, *(each.parent for each in map(find_local_path, own) if each)}:
            inside = home.is_relative_to(policies) and home != policies
            if home != home.parent and not inside:
                self._shown[f"{home}/"] = ""

    def add(self, path: Path | str, name: str) -> None:
        self._shown[str(path)] = name

    def in_text(self, text: str) -> str:
        if not any(path in text for path in self._shown):
            return text
        # In one pass, so that a name that was put in is never taken for a path.
        paths = sorted((path for path in self._shown if path in text), key=len, reverse=True)
        return re.sub("|".join(map(re.escape, paths)), lambda found: self._shown[found[0]], text)

    def in_fault(self, fault: Fault) -> Fault:
        file = fault.file and self.in_text(fault.file)
        return Fault(self.in_text(fault.cause), file, fault.line, fault.code)

    def in_verdict(self, verdict: V) -> V:
        def renamed(part: Any, *keys: str) -> Any:
            update: dict[str, Any] = {}
            for key, said in ((key, getattr(part, key)) for key in keys):
                many = isinstance(said, list)
                update[key] = list(map(self.in_text, said)) if many else said and self.in_text(said)
            if details := getattr(part, "details", None):
                update["details"] = [renamed(each, "message", "examples") for each in details]
            return part.model_copy(update=update)

        return verdict.model_copy(
            update={
                "inputs": [renamed(each, "path") for each in verdict.inputs],
                "rules": [renamed(each, "message", "advice") for each in verdict.rules],
                "errors": [renamed(each, "message", "file") for each in verdict.errors],
                "notes": [self.in_text(note) for note in verdict.notes],
            }
        )
