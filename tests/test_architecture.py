"""docs/architecture.md against the tree that it describes."""

import re

from tests.helpers import ROOT

PAGE = (ROOT / "docs" / "architecture.md").read_text()
PATHS = set(re.findall(r"`((?:gatekeeper|plugins|tests)/[^`]*)`", PAGE))


def test_the_paths_that_it_names_exist():
    assert [path for path in PATHS if not (ROOT / path).exists()] == []


def test_no_package_is_missing_from_it():
    homes = ("gatekeeper", "gatekeeper/engine", "plugins")
    packages = [each.parent for home in homes for each in ROOT.glob(f"{home}/*/__init__.py")]
    assert {f"{each.relative_to(ROOT).as_posix()}/" for each in packages} - PATHS == set()


def test_a_name_is_in_the_file_that_is_given_for_it():
    placed = re.findall(r"`(\w+)` in\s+`(\S+\.py)`", PAGE)
    assert placed
    for name, path in placed:
        assert re.search(rf"(?m)^(def |class )?{name}\b", (ROOT / path).read_text()), name
