"""What `explain` found, for a terminal."""

from gatekeeper.common.formatting import count_noun, figure
from gatekeeper.report import summary
from gatekeeper.report.alignment import align_cells
from gatekeeper.report.text import wrap_text
from gatekeeper.results.explanation import Explanation


def render(found: Explanation) -> str:
    """Return the explanation as text. A segment's condition is on one line, ready to be copied."""
    who = f"{found.candidate} against {found.baseline}" if found.baseline else str(found.candidate)
    top = f"{who}, on the {count_noun(found.total_rows, 'row')} of {found.split}."
    if found.value is not None:
        top += f" Its {summary.describe_value(found.metric, found.value, found.baseline_value)}."
    if found.by and found.regressed is not None and found.improved is not None:
        top += f" {summary.describe_counts(found.by, found.regressed, found.improved)}."
    blocks = [wrap_text(top), _list_segments(found), _list_rows(found)]
    blocks.append("\n".join(map(wrap_text, found.notes)))
    # GitHub runs its older form of command wherever it stands in a line.
    return "\n\n".join(filter(None, blocks)).replace("##[", "## [")


def _list_segments(found: Explanation) -> str:
    if not found.columns:
        return wrap_text(
            "No segment was searched for, since no column divides the rows. Add columns that "
            "describe them to the policy's dataset, or name some with --by."
        )
    than = "the baseline" if found.baseline else "on the rest"
    searched = count_noun(len(found.columns), "column")
    if not found.segments:
        return wrap_text(f"No segment of {searched} stands out as worse than {than}.")
    lines = [wrap_text(f"Segments in which it is worse than {than}, from {searched}:")]
    for number, segment in enumerate(found.segments, 1):
        lines.append(f"{number:3}. {summary.visible(segment.where)}")
        lines.append(wrap_text(summary.describe_segment(segment), " " * 5))
    return "\n".join(lines)


def _list_rows(found: Explanation) -> str:
    if not found.rows:
        return ""
    keys = [key for key in found.rows[0] if key != "change"]
    cells = [[_write_cell(row[key], exact=key == "id") for key in keys] for row in found.rows]
    # The bar keeps an id from starting a line, where GitHub would run it as a command.
    return "\n".join(["Worst rows:", *(f"| {line}" for line in align_cells([keys, *cells]))])


def _write_cell(value: object, *, exact: bool) -> str:
    if isinstance(value, dict):
        value = ", ".join(map(str, value.values()))
    text = figure(value) if isinstance(value, float) and not exact else str(value)
    return summary.clip_text(summary.visible(text), 200 if exact else 30)
