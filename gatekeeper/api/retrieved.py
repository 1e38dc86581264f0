"""What a metric of the task `retrieval` gets for each query."""

from dataclasses import dataclass

from gatekeeper.api.arrays import Floats, Ints


@dataclass(frozen=True, eq=False, slots=True)
class Retrieved:
    """The relevant items that a model retrieved for one query, best first. It is a `y_score`.

    The query's `y_true` is an array of the grades of all its relevant items, highest first.
    """

    grades: Floats
    above: Ints
    """For each, the number of retrieved items with a higher score, relevant or not."""
    tied: Ints
    """For each, the number of retrieved items with the same score, itself included."""
