"""Says what a column's name suggests about the dependence between rows."""

import re

_STEP = r"ds|t|time|timestamp|ts|date|datetime|day|week|month|period|step|timestep|origin|cutoff"
_STEPS = re.compile(rf"({_STEP})(_(id|idx|index|no|num|number|key))?|time_step|year_?month")
_DATES = re.compile(r"(.*_)?(date|datetime|timestamp|time|day|week|month|dt|ts|at|on)(_.*)?")
_LIFE_EVENTS = re.compile(r"birth|born|(^|_)dob($|_)|sign_?up|regist|join|hire|since|expir")
_UNIT = (
    r"user|customer|client|patient|subject|session|account|group|prompt|question|problem|series|"
    r"store|shop|item|product|sku|device|sensor|station|conversation|speaker|household|unique"
)
_UNITS = re.compile(rf"({_UNIT})_?(id|uuid|key|nbr|no)|prompt|question|problem|series|store|sku")
_EXAMPLES = re.compile(
    r".+_(id|uuid|hash)|(.*_)?(input|instruction|query|prompt|question|context|passage)(_text)?|"
    rf"text|sentence|doc|document|{_UNIT}"
)
_OUTCOMES = re.compile(r"(^|_)(class|label|category|target|answer|output|response|true|pred\w*)_")
_STRATA = re.compile(r"(.*_)?(task|filter|subset|split|dataset|benchmark|horizon|h|lead)(_name)?")


def names_time(header: str, *, steps: bool = False) -> bool:
    """Say whether a column so named may hold times or, with `steps`, whole numbers that are."""
    name = _normalize(header)
    return bool(_STEPS.fullmatch(name) or (not steps and _DATES.fullmatch(name)))


def names_life_event(header: str) -> bool:
    """Say whether a date so named describes the row's subject, and not when the row was made."""
    return bool(_LIFE_EVENTS.search(_normalize(header)))


def names_unit(header: str) -> bool:
    """Say whether a column so named identifies something that can have several rows."""
    return bool(_UNITS.fullmatch(_normalize(header)))


def may_name_unit(header: str) -> bool:
    """Say whether a column so named may identify such a thing, as `doc_id` or `input` may."""
    name = _normalize(header)
    return bool(_EXAMPLES.fullmatch(name) and not _OUTCOMES.search(name))


def names_strata(header: str) -> bool:
    """Say whether a column so named divides a test set by design, as a task or a horizon does."""
    return bool(_STRATA.fullmatch(_normalize(header)))


def _normalize(header: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", header.strip())
    return re.sub(r"\W+", "_", spaced.casefold())
