"""What a reader returns for an evaluation tool's output: the marks, and what is known of them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Mark:
    """What a tool knows about one kind of mark. Leave out whatever it does not know."""

    better: Literal["higher", "lower"] | None = None
    """Whether a higher or a lower mark is better."""
    bounds: tuple[float, float] | None = None
    """The lowest and highest mark that is possible."""
    _: KW_ONLY
    fixed: bool = False
    """If True, a policy may not override `better`. Set it if the mark's name is misleading."""
    expense: bool = False
    """If True, the mark is a cost (money, time or tokens), and not a measure of quality."""
    size: str | None = None
    """For a per-word or per-byte mark, the key of `Attempt.details` that holds the count."""
    metric: str = "mean"
    """The metric that gives the tool's own figure. `gatekeeper init` writes it."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """That metric's options."""
    method: str | None = None
    """A setting that changes what the mark means, such as "the max of 3 epochs". Two runs that
    differ in it cannot be compared on this mark."""


@dataclass(frozen=True)
class Attempt:
    """One answer to one question. Epochs and repeats are attempts with the same `id`."""

    id: str
    """A name for the question that stays the same from one run to the next."""
    marks: Mapping[str, float | None]
    """None for a mark that an error prevented. Leave out a mark that the question never gets."""
    _: KW_ONLY
    question: str | None = None
    """A hash of what was asked. Two runs that differ in it cannot be compared."""
    unit: str | None = None
    """Questions that have the same unit are not independent, as when they share a document."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further columns, such as metadata to slice by. The first attempt's are kept."""
    run: str = ""
    """The prompt or model that answered, if the file holds several."""
    reduced: Mapping[str, float | None] = field(default_factory=dict)
    """The whole question's marks, where the tool does not take the mean of its attempts."""


@dataclass(frozen=True)
class Evaluation:
    """A tool's results. The gate makes a table with a row for each question, named by `id`.

    A mark's column holds its mean over the question's attempts, unless they give it as `reduced`.
    """

    attempts: Sequence[Attempt]
    marks: Mapping[str, Mark]
    """Each kind of mark, by the tool's name for it. The first is the tool's main result."""
    _: KW_ONLY
    parts: tuple[str, ...] = ()
    """The details that divide the questions into parts which the tool reports apart."""
