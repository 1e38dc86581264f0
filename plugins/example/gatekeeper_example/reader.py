"""A reader of `.logfmt` files, whose lines look like `id=7 label=1 score=0.83`."""

import shlex

from gatekeeper.api import Reader, Unfit, hookimpl


def read_logfmt(data: bytes) -> dict[str, list[str | None]]:
    """A row on each line, as key=value pairs."""
    rows = []
    for number, line in enumerate(data.decode().splitlines(), start=1):
        pairs = [word.split("=", 1) for word in shlex.split(line)]
        if any(len(pair) < 2 for pair in pairs):
            raise Unfit(f"line {number} has a word with no '='. Write each value as key=value.")
        if pairs:
            rows.append(dict(pairs))
    keys = dict.fromkeys(key for row in rows for key in row)
    return {key: [row.get(key) for row in rows] for key in keys}


@hookimpl
def gatekeeper_readers() -> list[Reader]:
    return [Reader("logfmt", read_logfmt, suffixes=(".logfmt",))]
