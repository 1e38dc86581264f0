"""The words and cells that every format shows, as plain text."""

import heapq
import math
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from operator import attrgetter

from gatekeeper.common.errors import cut_middle
from gatekeeper.common.formatting import count_noun, digits_apart, figure, span
from gatekeeper.report.alignment import end_direction
from gatekeeper.results.selection import Selection
from gatekeeper.results.verdict import Detail, Measure, RuleResult, Segment, Verdict

# Control characters, and those that reorder or break a line of text.
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_URGENCY = {"error": 0, "fail": 1, "inconclusive": 2, "pass": 3, "waived": 4}
_LONGEST_SENTENCE = 3_000
_LONGEST_CELL = 200
_ROUNDING = 1e-12
_SPARED = "It misses the rule on these rows, and passes only because the miss could be chance."
_CHANGES = {
    "correctness": ("went from right to wrong", "from wrong to right"),
    "error": ("got a larger error", "a smaller one"),
    "mark": ("got a worse mark", "a better one"),
    "metric": ("got worse", "got better"),
}


@dataclass(frozen=True)
class Row:
    status: str
    name: str
    value: str
    baseline: str
    interval: str
    needs: str


def visible(text: str) -> str:
    """Return a user's text with each control character spelt out, so that it cannot act on a
    terminal.
    """
    return _INVISIBLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def clip_text(text: str, most: int = _LONGEST_SENTENCE) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def clip_name(text: str, most: int = _LONGEST_CELL) -> str:
    return cut_middle(text, most)


def headline(verdict: Verdict) -> str:
    """Return what follows the result: who was judged, and how many rules block."""
    before, names, after = split_headline(verdict)
    return visible(before + " against ".join(map(end_direction, names)) + after)


def split_headline(verdict: Verdict) -> tuple[str, list[str], str]:
    """Return the headline's words before the models' names, those names, and the words after.

    A page isolates each name, since one that reads from right to left would move the counts.
    """
    names = [str(each) for each in (verdict.candidate, verdict.baseline) if each]
    rules = verdict.rules
    blocking = sum(rule.blocks for rule in rules)
    if verdict.verdict == "error":
        said = "could not judge"
    elif blocking:
        verb = "blocks" if blocking == 1 else "block"
        said = f"{blocking} of {count_noun(len(rules), 'rule')} {verb}"
    else:
        passed, waived = (sum(r.status == status for r in rules) for status in ("pass", "waived"))
        said = f"{count_noun(passed, 'rule')} passed" + (f", {waived} waived" if waived else "")
        if warnings := len(rules) - passed - waived:
            said += f", {count_noun(warnings, 'warning')}"
    if verdict.rehearsed_on:
        said += f", in a rehearsal on {verdict.rehearsed_on}"
    said = f": {said}" if names else said
    if not isinstance(verdict, Selection) or verdict.verdict == "error":
        return "", names, said
    among = count_noun(len(verdict.candidates), "candidate")
    if verdict.winner is not None:
        return f"The winner of {among} is ", names, said
    if rules:
        return f"No winner of {among}. The leader is ", names, said
    return f"No winner of {among}. None is eligible.", [], ""


def headings(verdict: Verdict) -> Row:
    return Row(
        "",
        "rule",
        "value",
        "baseline",
        f"{(verdict.confidence or 0.95) * 100:g}% interval",
        "needs",
    )


def make_row(rule: RuleResult, detail: Detail | None = None) -> Row:
    """Return the cells of one rule or slice.

    The interval is the one that decides: the difference's, where the rule has a margin.
    """
    figures, unit = detail or rule, rule.unit
    value, baseline = figures.value, None if rule.compared_with else figures.baseline_value
    digits = 4 if value is None else digits_apart(value, rule.min, rule.max, baseline)
    interval = ""
    if figures.margin is not None and figures.difference_interval:
        interval = span(figures.difference_interval, unit, digits=2, signed=True)
    elif figures.interval:
        interval = span(figures.interval, unit, digits=3)
    name = rule.id if rule.id != "optimize" or not rule.metric else f"optimize {rule.metric}"
    warns = rule.severity == "warn" and figures.status in ("fail", "inconclusive")
    return Row(
        "warn" if warns else figures.status,
        visible(detail.name if detail else name),
        "" if value is None else figure(value, unit, digits=digits),
        "" if baseline is None else figure(baseline, unit, digits=digits),
        interval,
        "" if detail else _name_part(rule) + visible(rule.requirement),
    )


def _name_part(rule: RuleResult) -> str:
    """Return words such as "worst slice: " if the rule's figures are those of one of its parts.

    The part that decides is not the worst if some may fail, or if its interval is what decides.
    """
    figures = attrgetter("value", "interval", "difference")
    if rule.value is None or len(rule.details) < 2:
        return ""
    if not any(figures(each) == figures(rule) for each in rule.details):
        return ""
    is_worst = figures(worst_details(rule, 1)[0]) == figures(rule)
    if rule.compares_splits:
        return "worst: " if is_worst and rule.value else ""
    noun = "split" if [each.name for each in rule.details] == rule.split else "slice"
    return f"{'worst' if is_worst else 'deciding'} {noun}: "


def needs_words(verdict: Verdict) -> list[RuleResult]:
    """Return the rules that a line of figures does not explain: blockers first, and no errors."""
    rules = [r for r in verdict.rules if r.status != "error" and (r.status != "pass" or r.cautions)]
    return sorted(rules, key=lambda rule: (not rule.blocks, not rule.waiver, rule.status == "pass"))


def make_title(rule: RuleResult) -> tuple[str, str]:
    """Return what introduces a rule's explanation, and the rule with its status."""
    labels = {"pass": "Note on", "waived": "Waived:"}
    label = "Blocked by" if rule.blocks else labels.get(rule.status, "Warning from")
    return label, f"{rule.id} ({rule.status})"


def explanation(rule: RuleResult) -> list[str]:
    """Why a rule has its status, and then what to do about it."""
    said = [rule.message, rule.advice and f"Next: {rule.advice}"]
    return [clip_text(visible(each)) for each in said if each]


def notes(verdict: Verdict) -> list[str]:
    said = list(verdict.notes) if verdict.verdict != "error" else []
    if verdict.predictions == "claimed" and verdict.verdict != "error":
        said.insert(0, "The predictions are a claim: no model was run to confirm them.")
    said[:0] = describe_changes(verdict)
    if verdict.candidate is None:  # a check of the data alone
        said += describe_sizes(verdict)
    return [*_recorded(verdict), *describe_allowed(verdict), *describe_weakened(verdict), *said]


def describe_changes(verdict: Verdict) -> list[str]:
    """Return a sentence on the rows that changed, and one for each segment that is worse."""
    said, first = [], {rule.changes: rule.id for rule in reversed(verdict.rules) if rule.changes}
    for changes in filter(None, (rule.changes for rule in verdict.rules)):
        rival = any(each != changes and each.split == changes.split for each in first)
        counts = describe_counts(changes.by, changes.regressed, changes.improved)
        said.append(f"On {changes.split}{f', for {first[changes]}' if rival else ''}, {counts}.")
    for rule in verdict.rules:
        said += [f"Worse where {each.where}: {describe_segment(each)}" for each in rule.segments]
    return list(dict.fromkeys(said))


def describe_sizes(verdict: Verdict) -> list[str]:
    """Return a sentence on the sizes of each pair of splits that a rule compared."""
    said = []
    for rule in verdict.rules:
        if rule.split_rows and rule.holdout_share is not None:
            sizes = " and ".join(f"{rows:,} in {name}" for name, rows in rule.split_rows.items())
            share = figure(
                100 * rule.holdout_share, digits=digits_apart(rule.holdout_share, 1, least=3)
            )
            said.append(f"Rows: {sizes}, which is {share}% of the total.")
    return list(dict.fromkeys(said))


def describe_counts(by: Measure, regressed: int, improved: int) -> str:
    """Say how many rows got worse, and how many got better."""
    worse, better = _CHANGES[by]
    return f"{count_noun(regressed, 'row')} {worse}, and {improved:,} {better}"


def describe_value(metric: str, value: float, baseline: float | None) -> str:
    """Say what a metric is, beside the baseline's if there is one."""
    digits = digits_apart(value, baseline)
    against = "" if baseline is None else f" against {figure(baseline, digits=digits)}"
    return f"{metric} is {figure(value, digits=digits)}{against}"


def describe_segment(segment: Segment) -> str:
    """Give a segment's size and figures in a sentence."""
    said = describe_value(segment.metric, segment.value, segment.baseline_value)
    if segment.difference_interval:
        said += f" (diff {span(segment.difference_interval, digits=2, signed=True)})"
    elif segment.interval:
        said += f" {span(segment.interval, digits=3)}"
    return f"in {count_noun(segment.rows, 'row')}, {said}."


def describe_machine(verdict: Verdict) -> dict[str, str]:
    """Return the facts about the machine on which the probes ran, with its memory in units."""
    return {
        key: figure(value, "bytes", digits=3)
        if key == "memory" and isinstance(value, int)
        else str(value)
        for key, value in (verdict.machine or {}).items()
    }


def describe_allowed(verdict: Verdict) -> list[str]:
    """Return a sentence on the checks that the policy turned off, or nothing if there are none."""
    if not verdict.allowed:
        return []
    return [f"The policy allows what would otherwise be an error: {', '.join(verdict.allowed)}."]


def describe_weakened(verdict: Verdict) -> list[str]:
    """Return a sentence for each parent policy, on what the policy may have weakened in it."""
    changes: dict[str, list[str]] = {}
    for each in verdict.weakened:
        subject = each.key if each.rule is None else f"{each.key} of rule {each.rule}"
        said = f"{subject} was {each.was or 'not set'} and is {each.now or 'not set'}"
        changes.setdefault(each.parent, []).append(
            said if each.was else f"{subject} adds {each.now}"
        )
    return [
        f"Possibly weakened from {parent}: {'; '.join(said)}." for parent, said in changes.items()
    ]


def _recorded(verdict: Verdict) -> list[str]:
    """Say where the ledger has the verdict.

    Said even beside an error, since a promotion stands whatever goes wrong after it.
    """
    receipt = verdict.ledger
    if receipt is None:
        return []
    said = f"Recorded in the ledger as verdict {receipt.id}."
    if receipt.promoted:
        said += f" Promoted: {verdict.candidate} is now the champion (record {receipt.promotion})."
    elif receipt.already_champion:
        said += f" {verdict.candidate} was already the champion (record {receipt.promotion})."
    return [said]


def rule_cells(verdict: Verdict, most: int) -> list[list[str]]:
    """Return headings, then the rules in the policy's order. If some must be left out, blockers
    lead.
    """
    rules = verdict.rules
    if len(rules) > most:
        rules = sorted(
            rules, key=lambda rule: (not rule.blocks, not rule.waiver, _URGENCY[rule.status])
        )[:most]
    return _filled([astuple(row) for row in (headings(verdict), *map(make_row, rules))])


def detail_cells(verdict: Verdict, rule: RuleResult, most: int) -> list[list[str]]:
    """Return headings, then a rule's worst slices or columns."""
    rows = [("", "name", *astuple(headings(verdict))[2:-1], "rows", "why")]
    for detail in worst_details(rule, most):
        size = detail.rows if detail.class_rows is None else detail.class_rows
        count = "" if size is None else f"{size:,}"
        is_spared = "unrefuted" in rule.cautions and detail.status == "pass"
        why = _SPARED if is_spared and (detail.headroom or 0) < -_ROUNDING else detail.message
        rows.append((*astuple(make_row(rule, detail))[:-1], count, visible(why)))
    return _filled(rows)


def worst_details(rule: RuleResult, most: int) -> list[Detail]:
    """Return the `most` worst slices or columns: by status, and then by the least headroom."""
    values = sorted(detail.value for detail in rule.details if detail.value is not None)
    middle = values[len(values) // 2] if values else 0

    def rank(detail: Detail) -> tuple[int, float]:
        return _URGENCY[detail.status], _find_headroom(rule, detail, middle)

    return heapq.nsmallest(most, rule.details, key=rank)


def _find_headroom(rule: RuleResult, detail: Detail, middle: float) -> float:
    """Return how far a slice is from missing its nearest limit, or a negative number if it misses.

    Only metric rules record this, and not in older stored verdicts, so it is otherwise worked out.
    Where no limit applies to one slice, as for a gap, the worst are furthest from the `middle`.
    """
    if detail.headroom is not None:
        return detail.headroom
    if detail.value is None:
        return -math.inf if detail.status == "fail" else 0
    margin = detail.difference, detail.margin
    if rule.requirement.removeprefix("diff ").startswith("<"):
        margin = detail.margin, detail.difference
    pairs = [(detail.value, rule.min), (rule.max, detail.value), margin]
    rooms = (high - low for high, low in pairs if high is not None and low is not None)
    return min(rooms, default=-abs(detail.value - middle))


def tally(rule: RuleResult, most: int) -> str:
    """Return how many slices or columns have each status, and how many of them a table shows."""
    statuses = [detail.status for detail in rule.details]
    said = ", ".join(f"{statuses.count(each):,} {each}" for each in _URGENCY if each in statuses)
    return said + (f"; the worst {most} are shown" if len(statuses) > most else "")


def left_out(total: int, most: int, noun: str) -> str:
    if total <= most:
        return ""
    return f"Not shown: {count_noun(total - most, f'more {noun}')}. The JSON verdict has them all."


def _filled(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Drop the columns that have only a heading."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [[clip_name(cell) for cell in row] for row in zip(*columns, strict=True)]
