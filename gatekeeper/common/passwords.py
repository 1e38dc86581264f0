"""Keeps the password of a URL out of messages, wherever on a command line it was typed."""

import os
import re

# One slash as well as two, since a URL that was taken for a path has lost the second.
_IN_AUTHORITY = re.compile(r"(\w:/{1,2}[^\s:/]*:)\S*@")
_IN_QUERY = re.compile(r"(password=)[^\s&]+", re.IGNORECASE)
_SIGNATURE = re.compile(
    r"([?&](?:sig|x-[a-z]+-(?:signature|credential|security-token))=)[^\s&]+", re.I
)
_SECRET_VARIABLE = re.compile(r"(AWS|AZURE|GOOGLE)_\w*(SECRET|TOKEN|KEY|KEY_ID|CONNECTION_STRING)")


def mask_passwords(text: str) -> str:
    """Replace the password of any URL in `text` with asterisks."""
    return _IN_AUTHORITY.sub(r"\1***@", _IN_QUERY.sub(r"\1***", text))


def hide_secrets(text: str) -> str:
    """Mask passwords, signatures and the environment's cloud keys in a library's message."""
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.fullmatch(name) and len(value) >= 8:
            text = text.replace(value, "***")
    return mask_passwords(_SIGNATURE.sub(r"\1***", text))
