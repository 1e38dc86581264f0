"""The worked examples and the CI templates, which `gatekeeper example` copies."""

import re
import shutil
from pathlib import Path

from gatekeeper.common.errors import GatekeeperError
from gatekeeper.scaffold.templates import find_bundled, template

EXAMPLES = {
    "churn": "Saved predictions of three classifiers: a champion, a better one and a worse one.",
    "ci": "Templates for GitHub Actions, GitLab, Jenkins, DVC and any shell.",
    "credit": "Scorecards for real loans, with fairness and behaviour rules.",
    "iris": "A parameter grid to cross-validate and choose from.",
    "serving": "Two models that the gate runs, with limits on latency and size.",
    "speech": "A plugin that adds a corpus metric.",
}
_READY_PARENT = re.compile(r"\.\./\.\./policies/(\S+)")


def copy_example(name: str, folder: Path) -> None:
    """Copy an example into a new folder, with the ready policy that its own policy extends."""
    source = find_bundled("ci") if name == "ci" else find_bundled("examples") / name
    try:
        shutil.copytree(
            source,
            folder,
            ignore=shutil.ignore_patterns("__pycache__", ".gatekeeper", *_list_outputs(source)),
        )
        for policy in list(folder.glob("*.yaml")):
            text = policy.read_text(encoding="utf-8")
            for parent in _READY_PARENT.findall(text):
                (folder / parent).write_text(template(parent), encoding="utf-8")
            policy.write_text(_READY_PARENT.sub(r"\1", text), encoding="utf-8")
    except FileExistsError:
        raise GatekeeperError(
            f"{folder} already exists, so nothing was copied. Name a new folder with --out.",
            code="output_exists",
        ) from None
    except OSError as error:
        raise GatekeeperError(
            f"The example could not be written to {folder}: {error.strerror or error}. "
            "Name another folder with --out.",
            code="unwritable_output",
        ) from None


def _list_outputs(example: Path) -> list[str]:
    """List what running the example writes, which a checkout may still hold."""
    ignored = example / ".gitignore"
    return ignored.read_text(encoding="utf-8").replace("/", "").split() if ignored.exists() else []
