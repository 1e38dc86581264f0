"""The codes that a policy may list under `allow`."""

from collections.abc import Iterator, Sequence

from gatekeeper.common.errors import Fault, quote, suggest_name
from gatekeeper.documents.parse import Document
from gatekeeper.registry import SANITY_CHECKS, Registry

CANDIDATE_COLUMNS = "candidate_columns"
"""A slice column comes from the candidate, although the policy has its own dataset."""
CANDIDATE_ROWS = "candidate_rows"
"""The candidate brings the test rows, and they are not the baseline's."""
UNNAMED_DEPENDENCE = "unnamed_dependence"
"""Rows are taken as independent, whatever columns without a role suggest."""
DIFFERENT_QUESTIONS = "different_questions"
"""Two runs of an evaluation tool have the same ids, but the questions or targets differ."""
PENDING_AT_RANDOM = "pending_at_random"
"""Chance alone decides which of a canary's rows have no outcome, so they can be left out."""
_OWN_CODES = (
    PENDING_AT_RANDOM,
    CANDIDATE_COLUMNS,
    CANDIDATE_ROWS,
    UNNAMED_DEPENDENCE,
    DIFFERENT_QUESTIONS,
)


def find_unknown_codes(
    document: Document, codes: Sequence[str], registry: Registry
) -> Iterator[Fault]:
    """Yield a fault, with its line, for each of one file's `codes` that cannot be allowed."""
    for index, code in enumerate(codes):
        known = [*registry.provided(SANITY_CHECKS), *_OWN_CODES]
        if code not in known:
            cause = f"{quote(code)} is not a code that can be allowed. {suggest_name(code, known)}"
            yield document.fault(("allow", index), cause)


def offer_to_allow(code: str) -> str:
    """Return the sentence that ends the message of an error that can be allowed."""
    return f"If this is intended, add `allow: [{code}]` to the policy."
