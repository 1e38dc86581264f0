"""Imports the gate once, and forks a run of the command for each client until stdin closes."""

import atexit
import gc
import importlib
import marshal
import os
import select
import signal
import socket
import sys
import threading
import warnings
import weakref
from contextlib import suppress
from pathlib import Path

import gatekeeper
from gatekeeper.cli import main
from gatekeeper.cli.startup import tune

# Few runs need these. Nothing may compute with polars here: a fork would lose its thread pool.
SKIPPED = ("__main__", ".server", ".migrations", ".partitions", ".experiments", ".iceberg")
LIBRARIES = ("scipy.special", "sqlalchemy.dialects.sqlite", "alembic.command")


def preload():
    """Import the gate's modules, and the libraries that they import only when called."""
    from pydantic import BaseModel

    from gatekeeper import registry
    from gatekeeper.testing import provided_by

    root = Path(gatekeeper.__file__).parent
    paths = (path.relative_to(root.parent).with_suffix("") for path in sorted(root.rglob("*.py")))
    for name in (*LIBRARIES, *(".".join(path.parts).removesuffix(".__init__") for path in paths)):
        if not any(part in name for part in SKIPPED):
            with suppress(ImportError):  # an extra that is not installed
                importlib.import_module(name)
    provided_by("builtin")
    registry._installed.cache_clear()  # a run may have more plugins on its PYTHONPATH
    build_validators(BaseModel)


def build_validators(model):
    """Have pydantic build now the validators that it would build at first use."""
    for each in model.__subclasses__():
        if each.__module__.startswith("gatekeeper"):
            each.model_rebuild(raise_errors=False)
        build_validators(each)


def run(channel):
    """Take the client's place, run the command, and send back its exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, stream in enumerate(socket.recv_fds(channel, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv[1:], folder, environment = marshal.loads(channel.makefile("rb").read())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    # At exit, polars 2.0 would wait for a thread that only the server has.
    atexit._clear()
    weakref.finalize._registered_with_atexit = False
    try:
        main()
    except SystemExit as stop:
        threading._shutdown()
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        channel.sendall(bytes([stop.code]))
    os._exit(0)


def reap(*_):
    """Wait for the runs that have ended, so that their CPU time counts as the test run's."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


gc.disable()
tune()
preload()
gc.freeze()
gc.enable()
signal.signal(signal.SIGCHLD, reap)
warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # polars' idle helpers
listener = socket.socket(fileno=int(sys.argv[1]))
while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
    with listener.accept()[0] as client:
        if os.fork() == 0:
            listener.close()
            run(client)
