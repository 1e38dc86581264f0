"""Drafts a policy for an evaluation tool's output, from what the tool says of its marks."""

import json

from gatekeeper.api import Mark
from gatekeeper.common.errors import Fault, GatekeeperError, quote, quote_list
from gatekeeper.scaffold.columns import list_columns
from gatekeeper.scaffold.drafts import quote_yaml
from gatekeeper.scaffold.guess import Guess, Told
from gatekeeper.tables.evaluation import EvaluationTable

_LOWEST_FLOOR = 0.01


def guess_from_evaluation(table: EvaluationTable, told: Told, per: str | None) -> Guess:
    """Choose the mark to optimize, and write the rules. The reader has settled ids and units."""
    guess = Guess(told, list_columns(table))
    for key, value in vars(told).items():
        if value and key not in ("score", "better", "group") and value != "per_example":
            guess.refuse(f"--{key} does not apply to an evaluation tool's output. Remove it.")
    guess.choose("task", "per_example", f"an evaluation tool marked {table.height:,} questions")
    if group := guess.given("group"):
        guess.choose("group", group.name, "")
    given = guess.given("score")
    name = given.name if given else next(iter(table.marks))
    mark = table.marks.get(name, Mark())
    if (better := told.better or mark.better) is None:
        cause = (
            f"the tool does not say whether a higher or a lower {quote(name)} is better. Say which "
            f"with --better, or choose one of {quote_list(table.marks)} with --score."
        )
        raise GatekeeperError(Fault(cause, table.name, code="direction_unknown"))
    guess.choose("score", name, "the tool's main result")
    guess.choose("better", better, "as the tool has it")
    if table.attempts.get(name) and table.attempts[name].has_errors:
        guess.notes.append(
            "Some samples have no mark, as after an error, and `check` refuses that. Run them "
            "again, or add `missing: worst` to the policy."
        )
    if len(table.runs) > 1:
        guess.notes.append(f"The candidate is {quote(table.run)}, the last one in the file.")
    guess.rules = _write_rules(table, name, better, told, per)
    return guess


def _write_rules(
    table: EvaluationTable, name: str, better: str, told: Told, per: str | None
) -> list[str]:
    stated = {"better": told.better} if told.better else {}
    goal = _name_metric(table.marks.get(name, Mark()), stated)
    guard = "max_regression: 0, evidence: unrefuted"
    parts = [part for part in table.parts if table.column(part).n_unique() > 1]
    by_part = f", per: [{', '.join(map(quote_yaml, parts))}]" if parts else ""
    others = [
        f"  - {{metric: {_name_metric(mark, {'column': other} | (stated if other == name else {}))}"
        f", {guard}{by_part}}}"
        for other, mark in table.marks.items()
        if mark.better and not mark.expense and (other != name or parts)
    ]
    floor = _choose_floor(table, name, better)
    sliced = f"- {{metric: {goal}, {guard}, per: {quote_yaml(per or 'topic')}}}"
    return [
        "# Promoted only if shown to be better than the baseline on this.",
        f"optimize: {{metric: {goal}}}",
        "",
        "satisfice:",
        "  # Marks have no trivial baseline, so for a first model this limit alone decides. It is",
        "  # a factor of two from this run's figure, and only a start: set your own.",
        f"  - {{id: floor, metric: {_name_metric(Mark(), stated)}, {floor}}}",
        *(
            ["  # None of the tool's other figures may be shown to have got worse."]
            if others
            else []
        ),
        *others,
        "  # No slice may be shown to have got worse.",
        f"  {'' if per else '# '}{sliced}",
        "  # Cases that must all pass.",
        "  # - {id: must_pass, metric: mean, min: 1, where: critical}",
    ]


def _name_metric(mark: Mark, options: dict[str, str]) -> str:
    """Write a rule's metric and options, such as `pass_at_k, options: {k: 2}`."""
    said = [
        f"{key}: {quote_yaml(value) if isinstance(value, str) else json.dumps(value)}"
        for key, value in (options | dict(mark.options)).items()
    ]
    return mark.metric + (f", options: {{{', '.join(said)}}}" if said else "")


def _choose_floor(table: EvaluationTable, name: str, better: str) -> str:
    mean = table.column(name).cast(float, strict=False).mean()
    value = mean if isinstance(mean, float) else 0.0
    if better == "lower":
        return f"max: {max(value / 2, value * 2) or _LOWEST_FLOOR:.2g}"
    return f"min: {min(value / 2, value * 2) or _LOWEST_FLOOR:.2g}"
