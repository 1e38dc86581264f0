"""The file in which a ledger keeps an evaluation, where it does not keep the tool's own."""

from pathlib import Path

from gatekeeper.api import Attempt, Evaluation, Mark, Reader, Unfit
from gatekeeper.readers.evaluations.scanning import list_first_keys, scan
from gatekeeper.tables.evaluation import STORED_KEY, STORED_VERSION


def read_stored(path: Path) -> Evaluation:
    """An evaluation's attempts and marks, as a ledger keeps them."""
    with scan(path.open("rb"), "Gatekeeper") as scanner:
        stored = scanner.read_value()
        if stored[STORED_KEY] != STORED_VERSION:
            raise Unfit("a later release of Gatekeeper wrote it. Upgrade to read it.")
        marks = {
            name: Mark(**mark | {"bounds": mark["bounds"] and tuple(mark["bounds"])})
            for name, mark in stored["marks"].items()
        }
        attempts = [Attempt(**each) for each in stored["attempts"]]
        return Evaluation(attempts, marks, parts=tuple(stored["parts"]))


READER = Reader(
    "evaluation", read_stored, recognizes=lambda path: STORED_KEY in list_first_keys(path, ".json")
)
