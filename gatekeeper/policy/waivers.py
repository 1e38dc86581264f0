"""A waiver: one rule, for one candidate, until a date."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Annotated

from pydantic import PlainValidator, WithJsonSchema

from gatekeeper.common.errors import Fault, quote, suggest_name
from gatekeeper.documents.fields import Name, Section
from gatekeeper.documents.parse import Document

TEST_USES = "max_test_uses"
"""The id of the rule that the setting of this name makes."""


def _expiry(raw: object) -> str:
    text = raw.isoformat() if isinstance(raw, date) else str(raw).strip()
    try:
        last_moment(text)
    except ValueError:
        raise ValueError(f"must be a date such as 2030-06-30, not {quote(raw)}.") from None
    return text


def last_moment(text: str) -> datetime:
    """Return the moment at which a waiver expires.

    A date lasts to its end, in UTC unless stated.
    """
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), time.max, UTC)
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def has_expired(expires: str) -> bool:
    return last_moment(expires) < datetime.now(UTC)


class WaiverKeys(Section):
    rule: Name
    candidate: Name
    version: Name | None = None
    reason: Name
    approved_by: Name
    expires: Annotated[str, PlainValidator(_expiry), WithJsonSchema({"type": "string"})]


def unknown_rules(
    document: Document, waivers: Sequence[WaiverKeys], ids: Sequence[str]
) -> Iterator[Fault]:
    for index, waiver in enumerate(waivers):
        if waiver.rule not in ids:
            hint = suggest_name(waiver.rule, ids, "The rules are")
            cause = f"there is no rule {quote(waiver.rule)} to waive. {hint}"
            yield document.fault(("waivers", index, "rule"), cause)
