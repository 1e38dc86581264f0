"""Prints pip constraints that hold each dependency at the lowest version that is declared."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
needs = set(project["dependencies"])
for extra, more in project["optional-dependencies"].items():
    if extra not in ("test", "lint"):
        needs |= {each for each in more if not each.startswith(project["name"])}
for need in sorted(needs):
    name, floor = need.split(">=")
    print(f"{name.partition('[')[0]}=={floor}")
