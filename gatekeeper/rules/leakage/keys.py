"""The keys of a leakage rule."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from gatekeeper.api.rules import Draft, Rule
from gatekeeper.documents.fields import Amount
from gatekeeper.measure.data.keys import PairKeys, check_share
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import Registry

Way = Literal["id", "rows", "group", "time"]


def _listed(raw: object) -> object:
    return raw if isinstance(raw, list | tuple) and raw else [raw]


class LeakageKeys(PairKeys):
    max: Amount | None = None
    by: Annotated[
        tuple[Way, ...], BeforeValidator(_listed, json_schema_input_type=Way | list[Way])
    ] = ()


def bind_leakage(
    draft: Draft[LeakageKeys], settings: Settings, registry: Registry
) -> Rule[LeakageKeys]:
    keys, limit = draft.keys, draft.keys.max
    if limit and limit.unit == "percent":
        check_share(draft, limit.value, "a share of the rows")
    elif limit and (limit.unit or limit.value < 0 or not limit.value.is_integer()):
        cause = f"'max: {limit.text}' must be a number of rows, or a percentage such as 1%."
        draft.fault(cause, "max")
    for way in ("group", "time"):
        if way in keys.by and getattr(settings.columns, way) is None:
            draft.fault(f"`by: {way}` needs `columns: {{{way}: NAME}}`.", "by")
    return draft.to_rule()
