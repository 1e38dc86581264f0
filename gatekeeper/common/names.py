"""Decides when two spellings name the same model or person."""

import re
import unicodedata

# Unicode's default-ignorable code points that are not control or format characters, and the blank
# Braille pattern. None of them shows on a screen.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2065\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\ufff0-\ufff8\U000e0000-\U000e0fff]"
)


def fold_name(name: str) -> str:
    """Return the name without its case, spacing and invisible characters, for comparing."""
    letters = _INVISIBLE.sub("", unicodedata.normalize("NFKD", name)).casefold()
    shown = (c for c in letters if not c.isspace() and unicodedata.category(c) not in ("Cc", "Cf"))
    return unicodedata.normalize("NFKC", "".join(shown))


def is_same_name(one: str, other: str) -> bool:
    """Return whether two names differ at most by case, spacing and invisible characters."""
    return fold_name(one) == fold_name(other)
