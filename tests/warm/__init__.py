"""Runs the command in a process that is forked from one which has its libraries imported.

Imports take most of a small run. Each forked run still has its own process, folder, environment
and streams. Use `python -m gatekeeper` instead to test imports, signals, limits or closed streams.
"""

import atexit
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

# The test that happens to start the server may have changed its own environment.
_ENVIRONMENT = dict(os.environ)


@cache
def find_program():
    """Return the path of a `gatekeeper` program that forks. The first call starts its server."""
    here, folder = Path(__file__).parent, Path(tempfile.mkdtemp())
    address, program = str(folder / "socket"), folder / "gatekeeper"
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        command = [sys.executable, "-P", here / "server.py", str(listener.fileno())]
        server = subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], env=_ENVIRONMENT
        )
    atexit.register(shutil.rmtree, folder)
    atexit.register(server.communicate)
    client = shlex.join([sys.executable, "-I", "-S", str(here / "client.py"), address])
    program.write_text(f'#!/bin/sh\nexec {client} "$@"\n')
    program.chmod(0o755)
    return program
