import json
from contextlib import chdir

import pytest

from tests.golden.cases import CASES, DIGESTS, VERDICTS, outcome, write_inputs


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(made := tmp_path_factory.mktemp("golden")):
        write_inputs()
    return made


def flat(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flat(item, f"{path}/{key}").items()}


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_and_the_digests_are_as_pinned(name, folder, monkeypatch):
    monkeypatch.chdir(folder)
    verdict, digests = outcome(name)
    assert digests == json.loads(DIGESTS.read_text())[name]
    pinned = json.loads(VERDICTS.read_text())[name]
    close = {k: pytest.approx(v, 1e-5, 1e-9) for k, v in flat(pinned).items() if type(v) is float}
    assert flat(verdict) == flat(pinned) | close
