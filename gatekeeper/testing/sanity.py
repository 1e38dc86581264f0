"""A sanity check, tried on honest models of every task that it covers."""

from collections.abc import Iterator
from itertools import product

from gatekeeper.api import SanityCheck
from gatekeeper.inputs.sanity import run_check
from gatekeeper.testing.rows import SAMPLED_TASKS, inputs_for, make_view
from gatekeeper.testing.subject import Subject


def faults(subject: Subject[SanityCheck]) -> Iterator[str]:
    """Yield a line for each honest model that the check refuses. It runs under every policy."""
    check = subject.item
    for task, role, mistakes in product(
        [t for t in SAMPLED_TASKS if t in (check.tasks or [t])], check.roles, (0.1, 0.5)
    ):
        inputs = inputs_for(task, mistakes) | {"role": role, "split": "test", "named_as_label": ()}
        inputs |= {"labels": inputs["classes"], "task": task, "by_class": None}
        if task not in ("binary", "multiclass"):
            inputs["classes"] = None
        if task not in ("binary", "multiclass", "clustering"):
            inputs["labels"] = None
        for absent in ({}, {"group": None, "y_pred": None}, {"group": None, "y_score": None}):
            if said := run_check(subject.provided, make_view(inputs | absent, task)):
                yield f"it refuses an honest {role} in a {task} task: {said}"
