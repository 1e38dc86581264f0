"""The keys that the rules under `distribution` share. Each compares the tables of two splits."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from gatekeeper.api.rules import CheckKeys, Draft
from gatekeeper.documents.fields import Name


def _pair(raw: object) -> object:
    if not isinstance(raw, list | tuple) or len(raw) != 2 or raw[0] == raw[1]:
        raise ValueError("must list two different splits, such as [dev, test].")
    return raw


class PairKeys(CheckKeys):
    between: Annotated[tuple[Name, Name], BeforeValidator(_pair)]


def name_by_splits(keys: PairKeys) -> str:
    """Return a default id, such as `drift_dev_test`."""
    return "_".join([keys.check, *keys.between]).replace(" ", "_")


def check_share(draft: Draft[Any], limit: float, what: str) -> None:
    if not 0 <= limit < 1:
        hint = f" Did you mean {limit:g}%?" if 1 <= limit < 100 else ""
        never = "pass" if limit < 0 else "fail"
        cause = f"'max' is {what}, from 0 to 1, so at {limit:g} the rule could never {never}."
        draft.fault(cause + hint, "max")
