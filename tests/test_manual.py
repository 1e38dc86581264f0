import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from itertools import takewhile
from pathlib import Path

import click
import pytest

import gatekeeper
from gatekeeper.cli import cli
from gatekeeper.models.manifest import load_model
from gatekeeper.policy.load import load_policy
from tests import manual, warm
from tests.helpers import ROOT, judged
from tests.metrics.cases import table_for

CHURN = ROOT / "examples" / "churn"
RUN, DATA = {"sh", "console", "python"}, {"yaml", "json", "toml", "nginx", "text"}
FOLLOWED_ELSEWHERE = {
    name
    for test in ROOT.glob("tests/*/**/test_*.py")
    for name in re.findall(r'\b(?:follow|session)\(\s*"(.+?)"', test.read_text())
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(text):
    """Every command on a page, in blocks and within sentences, as words."""
    lines = re.findall(r"`([^`]+)`", manual.BLOCK.sub("", text))
    for language, body in manual.BLOCK.findall(text.replace("\\\n", "")):
        lines += {"sh": body.splitlines(), "console": re.findall(r"(?m)^\$ (.*)", body)}.get(
            language, []
        )
    found = (re.split(r" \\?[#|>&]", line)[0].replace("'", "").split() for line in lines)
    return [words for words in found if len(words) > 1]


def unknown(program, *words):
    """The subcommands, options, targets, modules and extras in a command that do not exist."""
    options = [word.partition("=")[0] for word in words if re.match(r"--\w", word)]
    if program == "gatekeeper":
        command = cli
        for word in takewhile(str.isalpha, words):
            if isinstance(command, click.Group) and not (
                command := command.get_command(None, word)
            ):
                return [word]
        known = [name for each in command.params for name in each.opts + each.secondary_opts]
        return [option for option in options if option not in (*known, "--help")]
    if program == "make":
        targets = re.search(r"(?m)^.PHONY:(.*)", (ROOT / "Makefile").read_text())[1].split()
        return [word for word in words if "=" not in word and word not in targets]
    if (program, words[0]) == ("pip", "install"):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        extras = re.findall(
            r"\w+", ",".join(re.findall(r"(?:\.|keeper)\[(.*?)\]", " ".join(words)))
        )
        return [extra for extra in extras if extra not in project["optional-dependencies"]]
    # A table's heading may end in a dot, and leave the module's name to each row.
    if (program, words[0]) == ("python", "-m") and re.match(r"(benchmarks|tests)\.\w", words[1]):
        module = ROOT / words[1].replace(".", "/")
        script = module / "__main__.py" if module.is_dir() else module.with_suffix(".py")
        if not script.exists():
            return [words[1]]
        return [option for option in options if f'"{option}"' not in script.read_text()]
    return []


@pytest.mark.parametrize("name", sorted(manual.FOLLOWED - FOLLOWED_ELSEWHERE))
def test_a_reader_sees_what_the_page_shows(write, name):
    manual.follow(name)


@pytest.mark.parametrize("name", manual.PAGES)
def test_every_block_of_commands_is_run(name):
    text = manual.PAGES[name].read_text()
    languages = {language for language, _ in manual.BLOCK.findall(text)}
    assert languages <= RUN | DATA, "a block must say what it holds"
    assert text.count("```") == 2 * len(manual.BLOCK.findall(text)), "a block must not be indented"
    if languages & RUN:
        assert name in manual.FOLLOWED | FOLLOWED_ELSEWHERE, "see FOLLOWED in tests/manual.py"


@pytest.mark.parametrize("name", manual.PAGES)
def test_what_a_command_names_exists(name):
    """For those that no test can run: synopses, installs, and benchmarks that take minutes."""
    for words in commands(manual.PAGES[name].read_text()):
        assert not unknown(*words), " ".join(words)


def test_a_command_that_names_nothing_is_noticed():
    page = """`gatekeeper ledger mend`, `gatekeeper check A --polcy P`, `make tea`, `pip install
    '.[onnx,tea]'`, `python -m benchmarks.tea`, `python -m benchmarks.peers --only 1k --fast`"""
    named = [word for words in commands(page) for word in unknown(*words)]
    assert named == ["mend", "--polcy", "tea", "tea", "benchmarks.tea", "--fast"]


def test_the_readmes_own_model(write, cli):
    for at, name in enumerate(("new.csv", "old.csv")):
        write(name, table_for("binary", 0, model=at).rename({"part": "region"}))
    write("prod.yaml", blocks("README.md", "yaml")[0])
    ours = [
        words for words in commands(manual.PAGES["README.md"].read_text()) if "new.csv" in words
    ]
    assert [words[1] for words in ours] == ["init", "check"]
    assert cli(*ours[0][1:]).returncode == 0
    assert "4 rules" in cli(*ours[1][1:]).stdout


def test_make_demo(write):
    for folder in ("examples/churn", "policies"):
        shutil.copytree(ROOT / folder, folder)
    Path(".venv").symlink_to(sys.prefix)
    # The environment is taken as made.
    make = ["make", "--file", ROOT / "Makefile", "--old-file=.venv/base", "VENV=.venv", "demo"]
    shown = subprocess.run(make, capture_output=True, text=True, check=True).stdout
    assert re.findall(r"(?m)^(PASS|FAIL) ", shown) == ["PASS", "FAIL"]


def anchors(page):
    """The anchor that GitHub gives each heading of a page."""
    headings = re.findall(r"(?m)^#+ (.*)", manual.BLOCK.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in (*manual.PAGES.values(), ROOT / "CHANGELOG.md", ROOT / "benchmarks" / "README.md"):
        for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}"


def test_the_examples_in_the_manual(write):
    assert len(load_policy(write("b.yaml", blocks("docs/policy.md", "yaml")[0])).rules) == 6
    manifest = blocks("docs/inputs.md", "json")[0]
    for name in re.findall(r'"([\w/]+\.[a-z]+)"', manifest):
        write(name, "")
    assert load_model(write("m.json", manifest), "candidate").reported("training_hours") == 3.5
    plugin = write("plugin.py", blocks("docs/plugins.md", "python")[0])
    assert judged(
        table_for("regression", 0), {"metric": "tail_error", "max": 9}, "regression", plugins=plugin
    ).interval


def test_the_example_is_what_its_script_makes(tmp_path):
    shutil.copytree(ROOT / "policies", tmp_path / "policies")
    (copy := tmp_path / "examples" / "churn").mkdir(parents=True)
    for name in ("train.py", "policy.yaml"):
        shutil.copy(CHURN / name, copy)
    runpy.run_path(str(copy / "train.py"), run_name="__main__")
    for folder in (CHURN, copy):
        assert gatekeeper.check(folder / "boosted.json", folder / "policy.yaml").passed
        assert not gatekeeper.check(folder / "tree.json", folder / "policy.yaml").passed


@pytest.mark.parametrize(("model", "code"), [("boosted", 0), ("tree", 1), ("absent", 2)])
def test_the_ci_step_promotes_only_on_a_pass(write, model, code):
    command = [
        ROOT / "ci" / "gate.sh",
        CHURN / f"{model}.json",
        CHURN / "policy.yaml",
        "touch",
        "promoted",
    ]
    path = f"{warm.find_program().parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, env=os.environ | {"PATH": path}, capture_output=True, check=False
    )
    assert (done.returncode, Path("promoted").exists()) == (code, code == 0)
    assert Path("verdict.json").exists()
