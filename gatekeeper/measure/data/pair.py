"""The two splits that a rule compares, and what their results have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from gatekeeper.api.rules import Judgement, Rule
from gatekeeper.common import memory
from gatekeeper.common.resources import get_resources
from gatekeeper.engine.context import Context
from gatekeeper.inputs.truth import Truth
from gatekeeper.measure.data.parts import Parts
from gatekeeper.policy.schema import OutputColumns
from gatekeeper.tables.table import Table


@dataclass(frozen=True)
class Pair:
    names: tuple[str, str]
    truths: tuple[Truth, Truth]

    @property
    def tables(self) -> tuple[Table, Table]:
        return self.truths[0].table, self.truths[1].table

    @property
    def heights(self) -> tuple[int, int]:
        return self.tables[0].height, self.tables[1].height

    def conclude(self, rule: Rule[Any], notes: Sequence[str] = (), **fields: Any) -> Judgement:
        """Return a judgement with one result, which has `fields` and the sizes of both splits."""
        heights = self.heights
        result = rule.result(
            split=list(self.names),
            rows=sum(heights),
            split_rows=dict(zip(self.names, heights, strict=True)),
            holdout_share=heights[1] / sum(heights),
            **fields,
        )
        return Judgement([result], list(notes))


def read_pair(names: tuple[str, str], context: Context) -> Pair:
    return Pair(names, (context.read_truth(names[0]), context.read_truth(names[1])))


def open_parts(
    tables: Sequence[Table], names: Sequence[str], context: Context, row_bytes: float = 0
) -> Parts:
    """Return two tables whole if their columns `names` fit in memory, and otherwise in partitions.

    `row_bytes` is what the work takes for each row, beside the columns.
    """
    cells = sum(table.height for table in tables) * max(len(names) / 20, 1)
    if not memory.is_roomy(int(cells)) or get_resources().scheduler:
        # Imported here, so that small tables do not pay for it.
        from gatekeeper.measure.data.partitioned import divide

        if divided := divide(tables, names, context, row_bytes):
            return divided
    return Parts(tables)


def output_names(context: Context) -> list[str]:
    """Return the columns in which the candidate's tables would hold its outputs."""
    policy = context.policy.settings.columns
    own = context.candidate.manifest.columns if context.candidate else OutputColumns()
    scores = own.class_scores or policy.class_scores
    names = [
        own.prediction or policy.prediction or "prediction",
        own.score or policy.score or "score",
    ]
    named = scores.values() if isinstance(scores, dict) else [scores]
    return [*names, *filter(None, named)]


def percent(share: float, digits: int = 3) -> str:
    """Format a share as a percentage, with more digits if it would otherwise round up to 100%."""
    text = f"{100 * share:.{digits}g}"
    return f"{100 * share:.8g}%" if "e+" in text or (text == "100" and share < 1) else f"{text}%"


def moment(seconds: float) -> str:
    """Format seconds since 1970 as a date, with the time of day if it has one."""
    when = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    return when.isoformat(" ", "seconds").removesuffix(" 00:00:00")
