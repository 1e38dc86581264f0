"""Keeps the password of a URL out of messages, wherever on a command line it was typed."""

import re

# One slash as well as two, since a URL that was taken for a path has lost the second.
_IN_AUTHORITY = re.compile(r"(\w:/{1,2}[^\s:/]*:)\S*@")
_IN_QUERY = re.compile(r"(password=)[^\s&]+", re.IGNORECASE)


def mask_passwords(text: str) -> str:
    """Replace the password of any URL in `text` with asterisks."""
    return _IN_AUTHORITY.sub(r"\1***@", _IN_QUERY.sub(r"\1***", text))
