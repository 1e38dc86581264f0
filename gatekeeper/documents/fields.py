"""The kinds of value that policies and manifests share."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
)

from gatekeeper.common.errors import quote, suggest_name
from gatekeeper.common.formatting import BYTES, SECONDS
from gatekeeper.common.paths import is_loop
from gatekeeper.common.source import SOURCE_KEYS, TableSource, is_store_address

Unit = Literal["percent", "seconds", "bytes"]

_UNITS: dict[str, tuple[Unit, float]] = {
    **{name: ("seconds", size) for name, size in SECONDS.items()},
    **{name: ("bytes", size) for name, size in BYTES.items()},
    **{f"{prefix}B": ("bytes", 1000.0**power) for power, prefix in enumerate("kMGT", start=1)},
    "KB": ("bytes", 1000.0),
    "sec": ("seconds", 1.0),
    "\N{MICRO SIGN}s": ("seconds", 1e-6),
    "\N{GREEK SMALL LETTER MU}s": ("seconds", 1e-6),
    "%": ("percent", 0.01),
}
_QUANTITY = re.compile(r"\s*([-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*([^\d\s.,]*)\s*")


class Section(BaseModel):
    """A mapping in a policy or manifest. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


@dataclass(frozen=True)
class Quantity:
    """A number in base units: seconds, bytes, or a fraction for a percentage."""

    value: float
    unit: Unit | None
    text: str


def quantity(raw: object) -> Quantity:
    text = str(raw).replace("\N{MINUS SIGN}", "-")
    match = None if isinstance(raw, bool) else _QUANTITY.fullmatch(text)
    if match is None:
        fix = " Write decimals with a point, and no separators." if "," in text else ""
        raise ValueError(f"must be a number, not {'empty' if raw is None else quote(raw)}.{fix}")
    if match[2] and match[2] not in _UNITS:
        raise ValueError(
            f"has the unknown unit {quote(match[2])}. {suggest_name(match[2], _UNITS)}"
        )
    unit, size = _UNITS.get(match[2], (None, 1.0))
    value = float(match[1]) / 100 if unit == "percent" else float(match[1]) * size
    if not math.isfinite(value):
        raise ValueError("must be a finite number.")
    return Quantity(value, unit, text.strip())


def _number(raw: object) -> float:
    parsed = quantity(raw)
    if parsed.unit not in (None, "percent"):
        raise ValueError(f"must be a plain number, not {quote(raw)}.")
    return parsed.value


def _whole(raw: object) -> int:
    number = _number(raw)
    if not number.is_integer():
        raise ValueError(f"must be a whole number, not {quote(raw)}.")
    return int(number)


def _name(raw: object) -> str:
    if raw is None or isinstance(raw, dict | list | tuple) or not str(raw).strip():
        raise ValueError("must be a name.")
    return str(raw).lower() if isinstance(raw, bool) else str(raw)


def _several(raw: object) -> object:
    if isinstance(raw, list | tuple) and not raw:
        raise ValueError("must not be an empty list.")
    return raw if isinstance(raw, list | tuple) else [raw]


def _path(raw: object, info: ValidationInfo) -> Path:
    return _parse_path(raw, (info.context or {}).get("folder", Path()))


def _parse_path(raw: object, folder: Path) -> Path:
    if not isinstance(raw, str | os.PathLike) or not str(raw).strip() or "\0" in str(raw):
        raise ValueError("must be a path.")
    if "://" in str(raw):
        scheme = str(raw).partition("://")[0]  # the rest may hold a password or a signature
        raise ValueError(f"must be a local path. Download it from {quote(f'{scheme}://')} first.")
    path = folder / Path(raw).expanduser()
    if is_loop(path):
        raise ValueError(
            f"names {quote(raw)}, whose symbolic links form a loop. Fix or remove the link."
        )
    return path


def find_scheme(raw: object) -> str | None:
    """Return an address's scheme, such as `models` for `models:/churn/3`. A path gives None."""
    match = re.match(r"([a-z][a-z0-9+.-]+):/", raw) if isinstance(raw, str) else None
    return match[1] if match else None


def is_frame(raw: object) -> bool:
    """Say whether this is a polars, pandas or Arrow table, without importing any of them."""
    return hasattr(type(raw), "__arrow_c_stream__") or hasattr(type(raw), "collect_schema")


def parse_table(raw: object, folder: Path) -> object:
    """Return a table as a `Path`, a `TableSource` or a data frame. Raises `ValueError`.

    A relative path starts at `folder`.
    """
    if is_frame(raw) or isinstance(raw, TableSource):
        return raw
    keys = dict(raw) if isinstance(raw, Mapping) else {"path": raw}
    known = ("sql", "connection") if "sql" in keys else ("path", "format", "version", "sheet")
    for key in keys:
        if key not in SOURCE_KEYS:
            raise ValueError(f"has the unknown key {quote(key)}. {suggest_name(key, SOURCE_KEYS)}")
        if key not in known:
            raise ValueError("must be a path, {path, format, version} or {sql, connection}.")
    texts = {key: _parse_text(key, value) for key, value in keys.items() if key != "path"}
    if "sql" in keys:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", texts.get("connection", "")):
            raise ValueError(
                "needs 'connection': the name of an environment variable, such as WAREHOUSE_URL, "
                "that holds the database's URL. Do not write the URL itself."
            )
        return TableSource(sql=texts["sql"], connection=texts["connection"])
    path, reading = keys.get("path"), [texts.get(key) for key in ("format", "version", "sheet")]
    if is_store_address(path):
        return TableSource(None, parse_address(str(path)), *reading)
    local = _parse_path(path, folder)
    return TableSource(local, None, *reading) if texts else local


def parse_address(address: str) -> str:
    """Return an object store's address in one spelling. Raises `ValueError` if it has a secret."""
    scheme, _, rest = address.strip().partition("://")
    bucket = rest.partition("/")[0]
    # Only Azure has a name before an @, as in abfss://container@account.dfs.core.windows.net.
    is_azure = re.fullmatch(r"[\w$-]+@[\w-]+\.[\w.-]+", bucket) and scheme.startswith(("ab", "az"))
    if "?" in rest or not (is_azure or re.fullmatch(r"[\w$.-]+", bucket)):
        raise ValueError(
            f"must be {scheme}://BUCKET/KEY, with no key, password or query in it. Credentials "
            "come from the environment."
        )
    return f"{scheme.lower()}://{rest.rstrip('/')}"


def _parse_text(key: str, raw: object) -> str:
    if isinstance(raw, bool | Mapping | list | tuple | None) or not str(raw).strip():
        raise ValueError(f"needs one value for {quote(key)}.")
    return str(raw).strip()


def _table(raw: object, info: ValidationInfo) -> object:
    return parse_table(raw, (info.context or {}).get("folder", Path()))


_NUMERIC = WithJsonSchema({"type": ["number", "string"]})
_TEXT = WithJsonSchema({"type": "string"})

Amount = Annotated[Quantity, PlainValidator(quantity), _NUMERIC]
Number = Annotated[float, BeforeValidator(_number, json_schema_input_type=float | str)]
Whole = Annotated[int, BeforeValidator(_whole)]
Name = Annotated[str, BeforeValidator(_name, json_schema_input_type=str | float | bool)]
Names = Annotated[
    tuple[Name, ...], BeforeValidator(_several, json_schema_input_type=Name | list[Name])
]
File = Annotated[Path, PlainValidator(_path), _TEXT]
Files = Annotated[
    tuple[File, ...], BeforeValidator(_several, json_schema_input_type=str | list[str])
]
SOURCE_SCHEMA: dict[str, Any] = {
    "type": ["string", "object"],
    "properties": {key: {"type": "string"} for key in SOURCE_KEYS}
    | {"version": {"type": ["integer", "string"]}},
    "additionalProperties": False,
}
TableKey = Annotated[Any, PlainValidator(_table), WithJsonSchema(SOURCE_SCHEMA)]
"""A `Path`, a `TableSource`, or a data frame handed in from Python."""
