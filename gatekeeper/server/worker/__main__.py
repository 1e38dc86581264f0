"""A worker: loads the policies, and then judges what the server sends until the server is gone."""

import gc
import os
import shutil
import signal
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from gatekeeper.common import pinned
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.server.jobs import Job, Ready, Setup, encodable
from gatekeeper.server.logs import start_logging


def main() -> None:
    # A service manager signals every process of the service, and the work must still be finished.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(OSError):  # short of memory, Linux should end a worker and not the server
        Path("/proc/self/oom_score_adj").write_text("1000")
    channel = Connection(int(sys.argv[1]))
    setup = Setup.model_validate_json(channel.recv_bytes())
    follower = threading.Thread(target=_follow_the_server, args=[setup.scratch], daemon=True)
    follower.start()
    start_logging()
    with suppress(EOFError, ConnectionError):
        _work(channel, setup)
    follower.join()


def _work(channel: Connection, setup: Setup) -> None:
    from gatekeeper.server.worker.judge import Judge
    from gatekeeper.server.worker.policies import load_policies

    try:
        with pinned.collecting() as read:
            seals, ready = load_policies(setup.policies, setup.files)
    except GatekeeperError as error:
        ready = Ready(errors=[encodable(str(fault)) for fault in error.faults])
        ready.shown = [
            text.replace(f"{setup.policies}/", "")
            for fault, text in zip(error.faults, ready.errors, strict=True)
            if fault.file and Path(fault.file) in read
        ]
        return channel.send_bytes(ready.model_dump_json().encode())
    judge = Judge(setup, seals)
    gc.freeze()
    channel.send_bytes(ready.model_dump_json().encode())
    assert ready.files is not None
    # When a dataset changes, the baseline's manifest is read again too, and must be the same.
    with pinned.pinning(ready.files.contents):
        while True:
            job = Job.model_validate_json(channel.recv_bytes())
            # The server removes the folder, so nothing is left even if this process is killed.
            tempfile.tempdir = str(job.folder)
            channel.send_bytes(judge.answer(job).model_dump_json().encode())
            # A run's tables are held in cycles, and are too large to wait for the collector.
            gc.collect()


def _follow_the_server(scratch: Path) -> None:
    """Exit when the server does.

    Only the server holds the other end of stdin, so it closes even on a SIGKILL.
    """
    while os.read(0, 1):
        pass
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main()
