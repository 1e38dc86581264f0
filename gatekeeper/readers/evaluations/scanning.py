"""Reads a large JSON document one value at a time, so that it need not fit in memory."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from gatekeeper.api import Unfit
from gatekeeper.common import memory

_CHUNK = 2**16
_HEAD = 2**20
_LONGEST_TOKEN = 32
_TOKEN = re.compile(r"\S")


class Scanner:
    """A position in JSON text. Python's own parser reads each value.

    Streaming parsers such as ijson refuse NaN, which these tools write for a missing mark.
    """

    def __init__(self, file: IO[str]) -> None:
        self._file, self._text, self._at, self._line = file, "", 0, 1
        self._decode = json.JSONDecoder().raw_decode

    def peek(self) -> str:
        """Return the next character that is not a space, or an empty string at the end."""
        while not (found := _TOKEN.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def read_value(self) -> Any:
        """Read the next value whole."""
        self.peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                near_end = len(self._text) - error.pos < _LONGEST_TOKEN
                if (near_end or error.msg.startswith("Unterminated")) and self._read_more():
                    continue
                raise self._fault(error.msg, error.pos) from error
            except RecursionError as error:
                raise self._fault("values are nested too deeply", self._at) from error
            # A number that ends with the text may go on in what has not been read.
            if len(self._text) - end >= _LONGEST_TOKEN or not self._read_more():
                self._at = end
                return value

    def read_keys(self) -> Iterator[str]:
        """Yield each key of the next object. The caller must read its value."""
        for _ in self._step_through("{", "}"):
            key = self.read_value()
            self._expect(":")
            yield str(key)

    def read_items(self) -> Iterator[Any]:
        """Yield each item of the next array, or none if it is null."""
        if self.peek() == "n":
            self.read_value()
            return
        for _ in self._step_through("[", "]"):
            yield self.read_value()

    def read_lines(self) -> Iterator[Any]:
        """Yield each value of JSON Lines."""
        while self.peek():
            yield self.read_value()

    def _step_through(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self._expect(",")
        self._expect(closing)

    def _expect(self, character: str) -> None:
        if self.peek() != character:
            raise self._fault(f"expected '{character}'", self._at)
        self._at += 1

    def _read_more(self) -> bool:
        unread = len(self._text) - self._at
        if unread > _HEAD:
            memory.require(20 * unread, "reading one of its values")
        if more := self._file.read(max(_CHUNK, 3 * unread)):
            self._line += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _fault(self, cause: str, at: int) -> Unfit:
        line = self._line + self._text.count("\n", 0, at)
        return Unfit(f"line {line:,} is not valid JSON: {cause}. Check that the file is whole.")


@contextmanager
def scan(file: IO[bytes], tool: str) -> Iterator[Scanner]:
    """Scan a file and then close it. A field that is absent or of another type is refused."""
    with io.TextIOWrapper(file, encoding="utf-8-sig") as text, expect_layout(tool):
        yield Scanner(text)


@contextmanager
def expect_layout(tool: str) -> Iterator[None]:
    """Turn a field that is absent, or of another type, into a message that names the tool."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        said = f"the field {error} is absent" if isinstance(error, KeyError) else error
        raise Unfit(
            f"this does not look like the output of {tool} ({said}). Give the file exactly as the "
            "tool wrote it."
        ) from error


def list_first_keys(path: Path, *suffixes: str) -> set[str]:
    """Return the keys of the object that starts a file, as far as its first megabyte shows them."""
    keys: set[str] = set()
    if path.suffix.lower() in suffixes and path.is_file():
        with suppress(OSError, Unfit), path.open(encoding="utf-8-sig", errors="replace") as file:
            scanner = Scanner(io.StringIO(file.read(_HEAD)))
            for key in scanner.read_keys():
                keys.add(key)
                scanner.read_value()
    return keys
