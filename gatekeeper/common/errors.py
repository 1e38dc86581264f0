"""The one exception that means "could not judge"."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Fault:
    """One thing that is wrong, and where."""

    cause: str
    file: str | None = None
    line: int | None = None
    code: str = "invalid_input"
    """The kind of fault, for programs. A released code keeps its meaning; `cause` may change."""

    def __str__(self) -> str:
        if self.file is None:
            return self.cause
        place = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{place}: {self.cause}"


class GatekeeperError(Exception):
    """The gate could not judge: bad input, or a crashed plugin or model."""

    def __init__(self, *faults: Fault | str, code: str = Fault.code) -> None:
        """`code` is given to each fault that is passed as plain text."""
        self.faults = tuple(Fault(f, code=code) if isinstance(f, str) else f for f in faults)
        super().__init__(*self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, and how many more there are."""
    names = list(names)
    shown = ", ".join(quoted(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def quoted(value: object) -> str:
    """A user's text, short enough for a message."""
    text = str(value)
    return f"'{text}'" if len(text) <= 60 else f"'{text[:57]}...'"


def described(error: BaseException) -> str:
    """An exception from the user's own code, short enough for a message."""
    return f"{type(error).__name__}: {str(error)[:500]}"


def nearest(name: object, valid: Iterable[str], otherwise: str = "Choose from") -> str:
    """A sentence that offers the closest valid name, or else lists them."""
    by_fold = {each.casefold(): each for each in valid}
    wanted = str(name).casefold()[:100]
    partial = sorted((each for each in by_fold if wanted in each.split("_")), key=len)
    close = (
        get_close_matches(wanted, by_fold, n=1, cutoff=0.8)
        or partial
        or get_close_matches(wanted, by_fold, n=1)
    )
    if close:
        return f"Did you mean {quoted(by_fold[close[0]])}?"
    return f"{otherwise}: {listing(by_fold.values(), 20)}." if by_fold else "There are none."
