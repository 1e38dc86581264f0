"""Refuses the paths that the gate cannot read from or write to."""

import errno
import re
import stat
from pathlib import Path

from gatekeeper.common.errors import Fault, GatekeeperError

# One slash, since an address that was taken for a path has lost the second.
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+:(/|$)", re.IGNORECASE)


def expect_ordinary(path: Path) -> None:
    """Raise `GatekeeperError` for a name that is not UTF-8, a loop of links, a pipe or a device.

    Call it before opening a user's path, since opening a pipe can block for ever. A path that is
    absent or unreadable is left for the caller to report.
    """
    expect_utf8(str(path))
    if is_loop(path):
        raise symlink_loop(path)
    try:
        mode = path.stat().st_mode
    except OSError:
        return
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        cause = "this is a pipe, socket or device. Use an ordinary file."
        raise GatekeeperError(Fault(cause, str(path), code="not_a_file"))


def expect_utf8(name: str) -> None:
    """Raise `GatekeeperError` for a name that no verdict or ledger could hold."""
    try:
        name.encode()
    except UnicodeEncodeError as error:
        shown = name.encode(errors="backslashreplace").decode()
        cause = "this name is not valid UTF-8. Rename it."
        raise GatekeeperError(Fault(cause, shown, code="name_not_utf8")) from error


def expect_output(path: Path) -> None:
    """Raise `GatekeeperError` unless `path` is a place on this machine for a file or a folder."""
    if _ADDRESS.match(path.as_posix()):
        cause = "this is an address, not a local path. Write to a local path, and copy it there."
        raise GatekeeperError(Fault(cause, str(path).replace(":/", "://", 1), code="not_local"))
    expect_ordinary(path)


def is_loop(path: Path) -> bool:
    """Return whether the symbolic links on the way to `path` form a loop."""
    try:
        path.stat()
    except (OSError, ValueError) as error:
        return isinstance(error, OSError) and error.errno == errno.ELOOP
    return False


def symlink_loop(path: object) -> GatekeeperError:
    cause = "its symbolic links form a loop. Point the link at a real file."
    return GatekeeperError(Fault(cause, str(path), code="symlink_loop"))
