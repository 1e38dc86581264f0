import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from gatekeeper.cli.serve import serve
from tests.helpers import ROOT
from tests.manual import session

PAGE = (ROOT / "docs" / "server.md").read_text()


@pytest.mark.skipif(not shutil.which("curl"), reason="no curl")
def test_the_commands_on_the_page(write):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = session("server.md").replace("8000", str(port))
    # A script and not a function, so that the job to end is the server itself.
    write("bin/gatekeeper", f'#!/bin/sh\nexec "{sys.executable}" -m gatekeeper "$@"\n')
    Path("bin/gatekeeper").chmod(0o755)
    folders = [Path("bin").resolve(), Path(sys.executable).parent, os.environ["PATH"]]
    done = subprocess.run(
        ["bash", "-ec", "trap 'kill $!; wait' EXIT\n" + script],
        env=os.environ | {"PATH": os.pathsep.join(map(str, folders)), "no_proxy": "*"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert "The champion is churn 14" in done.stdout
    curled, _ = json.JSONDecoder().raw_decode(done.stdout, done.stdout.index('{"schema"'))
    assert (curled["verdict"], curled["baseline"]["version"]) == ("fail", "14")
    assert "INTACT  9 records" in done.stdout


def test_the_limits_on_the_page_are_the_defaults():
    stated = dict(re.findall(r"^\| `(--[\w-]+)` \| (\w+)", PAGE, re.MULTILINE))
    defaults = {each.opts[0]: str(each.default) for each in serve.params}
    assert len(stated) == 6
    assert stated.items() <= defaults.items()
