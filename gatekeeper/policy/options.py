"""Validates a rule's `options` against the keyword-only parameters of a plugin's function."""

import inspect
import math
import re
from collections.abc import Iterable
from functools import cache
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic.errors import PydanticUserError

from gatekeeper.api.columns import Column, NamedColumn
from gatekeeper.api.metric import Declared, Metric
from gatekeeper.api.rules import Draft
from gatekeeper.common.errors import quote, suggest_name
from gatekeeper.documents.validate import explain
from gatekeeper.policy.derive import parse_sql


def validate_options(
    draft: Draft[Any], given: dict[str, Any], takers: list[Declared], also: Iterable[str] = ()
) -> list[dict[str, Any]]:
    """Validate `given`, and return the options that belong to each of `takers`.

    `also` names options that the gate handles itself. Faults are recorded on `draft`.
    """
    valid = [*(name for taker in takers for name in taker.options), *also]
    unknown = [name for name in given if name not in valid]
    for name in unknown:
        hint = suggest_name(name, valid, "Its options are") if valid else "It takes none."
        draft.fault(f"{takers[0].name} has no option {quote(name)}. {hint}", "options", name)
    shares: list[dict[str, Any]] = []
    for taker in takers:
        shares.append({})
        for name, parameter in taker.options.items():
            if name in given:
                shares[-1][name] = _converted(draft, taker, name, given[name])
            elif isinstance(taker, Metric) and (usual := _find_default(taker, name)):
                shares[-1][name] = usual
            elif parameter.default is parameter.empty and draft.whole and not unknown:
                draft.fault(f"{taker.name} needs `options: {{{name}: ...}}`.", "metric")
    return shares


def _find_default(metric: Metric, option: str) -> NamedColumn | None:
    column = metric.columns.get(option)
    return NamedColumn(column.default, column) if column and column.default else None


def _converted(draft: Draft[Any], taker: Declared, name: str, value: Any) -> Any:
    annotation = _annotation(taker, name)
    if isinstance(taker, Metric) and (column := taker.columns.get(name)):
        if not column.or_number or (
            isinstance(value, str) and not re.fullmatch(r"[-+\d.]+", value)
        ):
            return _name_column(draft, name, value, column)
        annotation = float
    # pydantic would take true for 1.
    if isinstance(value, bool) and "bool" not in str(annotation) and annotation is not Any:
        value = str(value).lower()
    if isinstance(value, float):
        value = float(value)
    try:
        if isinstance(value, float) and not math.isfinite(value):
            draft.fault(f"{quote(name)} must be a finite number.", "options", name)
        return _adapter(annotation).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        first["loc"] = ()
        draft.fault(explain(first, None, (name,)), "options", name)
    except (PydanticUserError, TypeError):
        return value  # a type that pydantic cannot check is the plugin's own business
    return None


def _name_column(draft: Draft[Any], option: str, value: Any, column: Column) -> NamedColumn | None:
    try:
        if column.many:
            if not isinstance(value, list) or not all(isinstance(n, str) and n for n in value):
                raise ValueError("must be a list of columns.")
            value = "\n".join(value)
        if not isinstance(value, str) or not value.strip():
            raise ValueError("must name a column.")
        if column.of == "dataset" and not column.text:
            parse_sql(value.strip())
    except ValueError as error:
        draft.fault(f"{quote(option)} {error}", "options", option)
        return None
    return NamedColumn(value.strip(), column)


def _annotation(taker: Declared, name: str) -> Any:
    """Return an option's declared type, or else the type of its default value."""
    parameter = taker.options[name]
    if parameter.annotation is inspect.Parameter.empty:
        usual = {bool: bool, int: int | float, float: float, str: str}
        return usual.get(type(parameter.default), Any)
    if not isinstance(parameter.annotation, str):
        return parameter.annotation
    try:
        return get_type_hints(taker.function, include_extras=True)[name]
    except (NameError, TypeError):
        return Any


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)
    return TypeAdapter(annotation, config=config)
