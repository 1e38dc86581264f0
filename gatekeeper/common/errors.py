"""The error that means "could not judge", and helpers for writing its messages."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


@dataclass(frozen=True)
class Fault:
    """One thing that is wrong: its cause and fix in words, where it is, and its code."""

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
        """Hold one or more faults.

        `code` is given to each fault that is passed as plain text.
        """
        self.faults = tuple(Fault(f, code=code) if isinstance(f, str) else f for f in faults)
        super().__init__(*self.faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


def quote_list(names: Iterable[object], most: int = 8) -> str:
    """Quote the first `most` names, and say how many more there are."""
    names = list(names)
    shown = ", ".join(quote(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def quote(value: object) -> str:
    """Put a user's text in quotes, shortened to fit in a message."""
    return f"'{cut_middle(str(value), 60)}'"


def cut_middle(text: str, most: int) -> str:
    """Shorten a name to `most` characters, keeping both ends, where names tend to differ."""
    end = most // 4
    return text if len(text) <= most else f"{text[: most - end - 5]} ... {text[-end:]}"


def describe_error(error: BaseException) -> str:
    """Return an exception's type and text, shortened to fit in a message."""
    return f"{type(error).__name__}: {str(error)[:500]}"


def suggest_name(name: object, valid: Iterable[str], otherwise: str = "Choose from") -> str:
    """Return a sentence that suggests the valid name closest to `name`.

    If none is close, the sentence starts with `otherwise` and lists the valid names.
    """
    by_fold = {each.casefold(): each for each in valid}
    wanted = str(name).casefold()[:100]
    partial = sorted((each for each in by_fold if wanted in each.split("_")), key=len)
    close = (
        get_close_matches(wanted, by_fold, n=1, cutoff=0.8)
        or partial
        or get_close_matches(wanted, by_fold, n=1, cutoff=0.65)
    )
    if close:
        return f"Did you mean {quote(by_fold[close[0]])}?"
    return f"{otherwise}: {quote_list(by_fold.values(), 20)}." if by_fold else "There are none."
