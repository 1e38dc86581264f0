"""YAML and JSON text to plain values that remember their lines."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from gatekeeper.common import limits, pinned
from gatekeeper.common.errors import Fault, GatekeeperError, quote

Key = tuple[str | int, ...]

# A leading zero makes a name, such as the class 007, and not an octal number.
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d{0,30})(\.\d*)?|\.\d+)([eE][-+]?\d+)?")


class Written(float):
    """A number that prints as it was written, so that version 1.10 is not version 1.1."""

    text: str

    def __new__(cls, text: str) -> "Written":
        number = super().__new__(cls, text)
        number.text = str(text)
        return number

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Document:
    """A parsed YAML or JSON file, with the line of each key so that faults can be placed."""

    name: str
    content: Any
    folder: Path
    """Where its relative paths start."""
    lines: dict[Key, int]
    sha256: str | None = None
    repeats: tuple[Fault, ...] = ()
    """Keys given twice, to report with the document's other faults."""

    def fault(self, key: Key, cause: str, code: str = "invalid_document") -> Fault:
        """Make a fault at `key`, or at the nearest enclosing key whose line is known."""
        known = (self.lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self.lines)
        line = next(known, None)
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)
        name = f"{self.name}, {where.lstrip('.')}" if line is None and key else self.name
        return Fault(cause, name, line, code)


def read_document(path: Path) -> Document:
    """Parse a YAML or JSON file, within the limits on size and nesting."""
    try:
        data = pinned.read_bytes(path, limits.DOCUMENT_BYTES + 1)
        if len(data) > limits.DOCUMENT_BYTES:
            _refuse(
                path, f"this file is larger than the limit of {limits.DOCUMENT_BYTES // 1024} KiB."
            )
        text = data.decode("utf-8-sig")
    except OSError as error:
        _refuse(path, f"cannot be read: {error.strerror}. Check the path.")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        _refuse(path, "the text is not UTF-8. Save the file as UTF-8.", line)
    walk = _Walk(path)
    try:
        content = walk.json(text) if path.suffix.lower() == ".json" else walk.yaml(text)
    except RecursionError:
        _refuse(
            path, f"this file is nested deeper than the limit of {limits.DOCUMENT_DEPTH} levels."
        )
    digest = hashlib.sha256(data).hexdigest()
    return Document(str(path), content, path.parent, walk.lines, digest, tuple(walk.repeats))


def _refuse(path: Path, cause: str, line: int | None = None) -> NoReturn:
    raise GatekeeperError(Fault(cause, str(path), line))


class _Pairs(list[tuple[str, Any]]):
    """A JSON object before its keys are checked for repeats."""


class _Walk:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Key, int] = {}
        self.repeats: list[Fault] = []
        self._values = 0

    def yaml(self, text: str) -> Any:
        try:
            root = YAML(typ="safe", pure=True).compose(text)
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
            fix = "Check the indentation, brackets and quotes here and on the line before."
            if "\\t" in problem:
                fix = "Indent with spaces, not tabs."
            _refuse(self.path, f"not valid YAML: {problem}. {fix}", mark and mark.line + 1)
        return None if root is None else self._from_node(root, ())

    def json(self, text: str) -> Any:
        try:
            root = json.loads(text, object_pairs_hook=_Pairs, parse_float=Written)
        except json.JSONDecodeError as error:
            fix = "JSON takes double quotes, and no comments or trailing commas."
            cause = f"not valid JSON: {error.msg} at column {error.colno}. {fix}"
            _refuse(self.path, cause, error.lineno)
        except ValueError as error:
            _refuse(self.path, f"not valid JSON: {error}")
        # The parser gives no positions, but keys come in the text in the order they are walked.
        key_lines, line, at = [], 1, 0
        for string in re.finditer(r'"(?:[^"\\]|\\.)*"(\s*:)?', text):
            if string[1]:
                line, at = line + text.count("\n", at, string.start()), string.start()
                key_lines.append(line)
        self._key_lines = iter(key_lines)
        return self._from_json(root, ())

    def _from_json(self, value: Any, key: Key) -> Any:
        self._count(key)
        if isinstance(value, _Pairs):
            mapping: dict[str, Any] = {}
            for name, item in value:
                self._place((*key, name), next(self._key_lines), repeated=name in mapping)
                mapping[name] = self._from_json(item, (*key, name))
            return mapping
        if isinstance(value, list):
            return [self._from_json(item, (*key, i)) for i, item in enumerate(value)]
        return value

    def _from_node(self, node: Node, key: Key) -> Any:
        self._count(key)
        if not str(node.tag).startswith("tag:yaml.org,2002:") or "python" in str(node.tag):
            _refuse(
                self.path,
                f"the YAML tag {node.tag} is not supported. Remove it, and write a plain value.",
                node.start_mark.line + 1,
            )
        if isinstance(node, MappingNode):
            return self._mapping(node, key)
        if isinstance(node, SequenceNode):
            for i, item in enumerate(node.value):
                self.lines[(*key, i)] = item.start_mark.line + 1
            return [self._from_node(item, (*key, i)) for i, item in enumerate(node.value)]
        kind, text = str(node.tag).rpartition(":")[2], node.value
        if kind == "null":
            return None
        if kind == "bool" and text.lower() in ("true", "false"):
            return text.lower() == "true"
        if kind in ("int", "float") and _NUMBER.fullmatch(text):
            return int(text) if kind == "int" else Written(text)
        return text

    def _mapping(self, node: MappingNode, key: Key) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for name_node, item in node.value:
            name, line = name_node.value, name_node.start_mark.line + 1
            if not isinstance(name, str):
                _refuse(self.path, "a key must be a plain name, and not a list or a mapping.", line)
            if name == "<<":
                for parent in item.value if isinstance(item, SequenceNode) else [item]:
                    inherited = self._from_node(parent, (*key, name))
                    if not isinstance(inherited, dict):
                        _refuse(
                            self.path,
                            "YAML's merge key '<<' must refer to a mapping, as in `<<: *defaults`.",
                            line,
                        )
                    merged = inherited | merged
            else:
                self._place((*key, name), line, repeated=name in own)
                own[name] = self._from_node(item, (*key, name))
        return merged | own

    def _place(self, key: Key, line: int, *, repeated: bool) -> None:
        if repeated:
            cause = (
                f"the key {quote(key[-1])} is given twice, first on line {self.lines[key]}. "
                "Keep one."
            )
            self.repeats.append(Fault(cause, str(self.path), line))
        self.lines[key] = line

    def _count(self, key: Key) -> None:
        self._values += 1
        if len(key) > limits.DOCUMENT_DEPTH:
            raise RecursionError
        if self._values > limits.DOCUMENT_VALUES:
            cause = (
                f"this file has more than the limit of {limits.DOCUMENT_VALUES:,} values once its "
                "YAML aliases are expanded."
            )
            _refuse(self.path, cause)
