"""A model's optimizing metric, from version to version."""

from collections.abc import Sequence
from dataclasses import dataclass

from gatekeeper.common.formatting import figure, span
from gatekeeper.ledger.records import LedgerRecord
from gatekeeper.report.html.intervals import Estimate, forest
from gatekeeper.report.html.plot import LONGEST_LABEL, Axis, Figure
from gatekeeper.results.verdict import RuleResult

MOST_VERSIONS = 25
_MOST_CHARTS = 4


@dataclass(frozen=True)
class Standing:
    """A verdict's figure for the metric that its policy optimizes."""

    record: LedgerRecord
    rule: RuleResult

    @property
    def measure(self) -> str:
        rule = self.rule
        return f"{rule.metric} on {rule.split}" if isinstance(rule.split, str) else str(rule.metric)

    @property
    def value(self) -> str:
        return "" if self.rule.value is None else figure(self.rule.value, self.rule.unit)

    @property
    def interval(self) -> str:
        return span(self.rule.interval, self.rule.unit, digits=3) if self.rule.interval else ""

    @property
    def test_set(self) -> str:
        """The fingerprint of the rows that gave the figure, or "" if it is not disclosed."""
        uses = self.record["verdict"]["test_uses"]
        return next((use["test_set"] for use in uses if use["split"] == self.rule.split), "")

    @property
    def candidate(self) -> object:
        """The same for a submission, its retries and its approval."""
        return self.record.body.get("submission", {}).get("content", self.record["version"])


def find_standing(record: LedgerRecord) -> Standing | None:
    """Return the figure to chart, or None if the disclosed record has none."""
    rules = [
        rule for rule in record["verdict"]["rules"] if rule["metric"] and not rule["split_rows"]
    ]
    rules = [rule for rule in rules if rule["id"] == "optimize" or not rule["details"]]
    # A policy may rename `optimize`, or have none. Then its first comparison, or rule, stands in.
    rules.sort(key=lambda rule: (rule["id"] != "optimize", rule["margin"] is None))
    if not rules or rules[0]["value"] is None:
        return None
    return Standing(record, RuleResult.model_validate(rules[0] | {"details": []}))


def charts(verdicts: Sequence[LedgerRecord], promoted: LedgerRecord | None) -> list[Figure]:
    """Draw a chart for each metric.

    `verdicts` are newest first, and `promoted` is the verdict that made the champion.
    """
    champion = promoted and find_standing(promoted)
    # The champion's metric leads, whichever policy was used last.
    by_measure: dict[str, dict[object, Standing]] = {champion.measure: {}} if champion else {}
    for standing in filter(None, map(find_standing, verdicts)):
        by_measure.setdefault(standing.measure, {}).setdefault(standing.candidate, standing)
    found = []
    for measure, versions in list(by_measure.items())[:_MOST_CHARTS]:
        shown = list(versions.values())[:MOST_VERSIONS]
        reigning = champion if champion and champion.measure == measure else None
        if reigning and all(each.candidate != reigning.candidate for each in shown):
            shown.append(reigning)
        found.append(_chart(measure, shown, reigning))
    return found


def _chart(measure: str, shown: list[Standing], champion: Standing | None) -> Figure:
    estimates = []
    for each in shown:
        reigns = champion is not None and each.candidate == champion.candidate
        look = "champion" if reigns else each.record["verdict"]["verdict"]
        # In words too, for those who cannot tell the colours apart.
        version = each.record["version"] or f"#{each.record.id}"
        # Long versions, such as dates, tend to differ at the end.
        room = LONGEST_LABEL - len(look) - 3
        name = f"{version if len(version) <= room else '...' + version[3 - room :]} ({look})"
        estimates.append(Estimate(name, look, each.rule.value, each.rule.interval))
    newest = shown[0]
    caption = "The latest versions, newest first"
    levels = sorted(each.record["verdict"]["confidence"] for each in shown if each.rule.interval)
    if levels:  # later tries are judged at a higher confidence
        ends = dict.fromkeys(f"{level * 100:g}%" for level in (levels[0], levels[-1]))
        caption += f", with {' to '.join(ends)} intervals"
    caption += "."
    uses = (use for each in shown for use in each.record["verdict"]["test_uses"])
    if len({use["test_set"] for use in uses if use["split"] == newest.rule.split}) > 1:
        caption += " They were not all judged on the same rows, so compare them with care."
    plot = forest(estimates, Axis(str(newest.rule.metric), newest.rule.unit), "")
    return plot.figure(f"{measure}, by version", caption)
