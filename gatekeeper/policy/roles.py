"""Finds the columns of a table to which no policy or manifest gives a role."""

from gatekeeper.policy.schema import OutputColumns, Settings
from gatekeeper.tables.table import Table

INDEX_HEADERS = ("", "Unnamed: 0", "__index_level_0__")
"""What pandas and R call the row names that they save."""


def find_unassigned(table: Table, settings: Settings, *also: OutputColumns) -> list[str]:
    """Return the headers that have no role, and are not an index that pandas or R left behind."""
    roles = settings.columns
    taken = [
        *roles.id_names,
        roles.label_name,
        roles.weight,
        roles.group,
        roles.time,
        roles.arm,
    ]
    for outputs in (roles, *also):
        scores = outputs.class_scores
        taken += [outputs.prediction or "prediction", outputs.score or "score"]
        taken += [outputs.lower, outputs.upper]
        taken += list(scores.values()) if isinstance(scores, dict) else [scores]
    headers = {table.header_of(name) for name in taken if name}
    return [h for h in table.headers if h not in headers and h not in INDEX_HEADERS]
