"""The keeper: it runs none of the model's code, so it can always end all that the model started.

Its stdin is a lifeline. When the gate closes it, or dies in any way, the keeper cleans up.
"""

import ctypes
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn

_PR_SET_CHILD_SUBREAPER = 36


def main(channel: int, stack: int) -> NoReturn:
    if sys.platform == "linux":
        # Orphans come to the keeper and not to init, so even a daemon stays a descendant.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    worker = os.fork()
    if worker == 0:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        from gatekeeper.models.process.worker import serve

        serve(channel, stack)
        os._exit(0)
    os.close(channel)
    signal.signal(signal.SIGTERM, lambda *_: _kill(worker))
    threading.Thread(target=_kill_when_cut_off, args=(worker,), daemon=True).start()
    ended, status = os.wait()
    while ended != worker:
        ended, status = os.wait()
    _sweep(worker)
    code = os.waitstatus_to_exitcode(status)
    os._exit(128 - code if code < 0 else code)


def _kill_when_cut_off(worker: int) -> None:
    os.read(0, 1)
    _kill(worker)


def _kill(pid: int) -> None:
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)


def _sweep(group: int) -> None:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    with suppress(ChildProcessError):  # raised once there is no child left, which is usual
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                import psutil

                for descendant in psutil.Process().children(recursive=True):
                    _kill(descendant.pid)
                os.wait()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
