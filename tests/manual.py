"""Follows the manual as its reader would. `python -m tests.manual [PAGE...]` updates its outputs.

A block that opens with `# NAME` is saved as that file. Any other `python` block is run. Each
command of a `sh` block must succeed, or end as its `# exit N` says. A `console` block shows output.
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from gatekeeper.registry import Registry
from gatekeeper.registry.catalogue import catalogue
from tests import warm
from tests.helpers import ROOT

PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_CATALOGUE = re.compile(r"(?<=<!-- metrics -->\n).*(?=<!-- end -->)", re.DOTALL)

# Every page is followed from an empty folder. Pages that need a server are not here: their tests
# start one, and call `follow` or `session`.
FOLLOWED = {
    "README.md",
    "canary.md",
    "ci.md",
    "data-checks.md",
    "evidence.md",
    "explain.md",
    "forecasting.md",
    "governance.md",
    "life-cycle.md",
    "metrics.md",
    "plugins.md",
    "probes.md",
    "reports.md",
    "retrieval.md",
    "selection.md",
    "signing.md",
    "tutorial.md",
    "verdicts.md",
}
# `make`, and `pip` with no package of the reader's, would set up the project again: test_manual.py
# checks that what they name exists. Otherwise `pip` installs from the folder alone.
_TOOLS = """
set -e
python() { "$PYTHON" "$@"; }
gatekeeper() { "$PROGRAM" "$@"; }
mlflow() { python -P -m mlflow "$@"; }
pytest() { python -P -m pytest "$@"; }
make() { :; }
pip() {
  [ ! -f pyproject.toml ] || python -m pip "$@" --no-index --no-build-isolation --target "$SITE"
}
"""


def follow(name, changes=None):
    """Follows a page in the working folder, and gives all that its `sh` blocks printed.

    `changes` maps words on the page, such as a server's address, to those to use instead.
    """
    text = PAGES[name].read_text()
    for old, new in (changes or {}).items():
        assert old in text
        text = text.replace(old, new)
    current, printed = _followed(text)
    assert text == current, "run `python -m tests.manual`"
    return printed


def session(name):
    """All of a page's commands as one script, for a page whose blocks share a shell."""
    blocks = BLOCK.findall(PAGES[name].read_text())
    assert not {"console", "python"} & {language for language, _ in blocks}, "these need `follow`"
    return "".join(body for language, body in blocks if language == "sh")


def _followed(text):
    with tempfile.TemporaryDirectory() as site:
        path = os.pathsep.join(filter(None, [site, os.environ.get("PYTHONPATH")]))
        env = {"PYTHON": sys.executable, "SITE": site, "PYTHONPATH": path}
        env["PROGRAM"] = str(warm.find_program())
        # In GitHub Actions, a page's `--format github` would write to the real run's summary.
        env = {k: v for k, v in os.environ.items() if not k.startswith("GITHUB_")} | env
        printed = []

        def run(*command, check=True):
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
            assert not (check and done.returncode), f"{command[-1]}\n{done.stdout}{done.stderr}"
            return done

        def follow_block(block):
            language, body = block.groups()
            if name := re.match(r"# (\S+\.\w+)\n", body):
                Path(name[1]).write_text(body)
            elif language == "python":
                run(sys.executable, "-c", body)
            elif language == "sh":
                body = re.sub(r"(?m)^(.*) # exit (\d)$", r"c=0; \1 || c=$?; [ $c = \2 ]", body)
                printed.append(run("sh", "-c", _TOOLS + body).stdout)
            elif language == "console":
                shown, code = "", 0
                for command in re.findall(r"^\$ (.*)", body, re.MULTILINE):
                    done = run("sh", "-c", _TOOLS + command.replace("$?", str(code)), check=False)
                    assert not done.stderr, done.stderr
                    shown, code = f"{shown}$ {command}\n{done.stdout}", done.returncode
                return f"```console\n{shown}```"
            return block[0]

        text = BLOCK.sub(follow_block, text)
    return _CATALOGUE.sub(lambda _: _metric_tables(), text), "".join(printed)


def _metric_tables():
    builtin = next(each for each in catalogue(Registry()) if each["name"] == "builtin")
    sections = {}
    for item in (item for item in builtin["provides"] if item["kind"] == "metric"):
        tasks = item["tasks"]
        title = "Classification" if tasks[0] in ("binary", "multiclass") else tasks[0]
        only = f" ({tasks[0]} only)" if title == "Classification" and len(tasks) == 1 else ""
        options = "; ".join(f"`{o['name']}`: {o['type']} ({o['default']})" for o in item["options"])
        cells = (f"`{item['name']}`{only}", item["better"] or "", item["summary"], options)
        row = " | ".join(cell.replace("|", "\\|") for cell in cells)
        sections.setdefault(title.capitalize().replace("_", " "), []).append(f"| {row} |\n")
    heading = "| Metric | Better | Definition | Options |\n|---|---|---|---|\n"
    return (
        "".join(f"\n## {title}\n\n{heading}{''.join(rows)}" for title, rows in sections.items())
        + "\n"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or sorted(FOLLOWED):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            PAGES[name].write_text(_followed(PAGES[name].read_text())[0])
