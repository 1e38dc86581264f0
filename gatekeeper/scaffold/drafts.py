"""A guess to the text of a manifest and of a commented policy."""

import json
import re
import textwrap
from collections.abc import Iterator

from gatekeeper.report.summary import visible
from gatekeeper.scaffold.guess import ROLES, SETTINGS, Choice, Guess

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
# Other tools read policies as YAML 1.1, where these are not text.
_RESERVED = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
_TASK_LINE = re.compile(r"^task:.*\n", re.MULTILINE)
_OWN_SETTINGS = re.compile(r"^columns:\n(  .*\n)+|^(#.*\n)*datasets:.*\n\n?", re.MULTILINE)
"""What a ready policy says of its tables, which the guesses replace."""
_SLICED = re.compile(r"\bper: segment\b")

_BASELINE = """\
# The model to beat: a table with the same columns, or its manifest. `trivial` is the best constant
# prediction, which suits a first model.
baseline: trivial

# In CI, keep the labels beside the policy, where a candidate cannot change them.
# datasets: {test: labels.csv}
"""
_FLOOR = "A floor, so that a run of small losses cannot add up. Set it from what a mistake costs."


def manifest_text(guess: Guess, name: str, predictions: dict[str, str]) -> str:
    manifest: dict[str, object] = {"name": name, "predictions": predictions}
    if guess.run:
        manifest["run"] = guess.run
    if guess.rivals:
        role = "prediction" if "prediction" in guess.choices else "score"
        manifest["columns"] = {role: guess.choices[role].value}
    return json.dumps(manifest, indent=2) + "\n"


def policy_text(guess: Guess, table: str, template: str | None, per: str | None) -> str:
    """Write the policy. A `template` gives its rules, and the table gives its settings."""
    baseline = _BASELINE
    if qrels := guess.choices.get("qrels"):
        baseline = f"baseline: trivial\n\ndatasets: {{test: {quote_yaml(str(qrels.value))}}}\n"
    if guess.baseline:
        baseline = (
            f"# The first of the two runs in the file.\nbaseline: {quote_yaml(guess.baseline)}\n"
        )
    settings = "\n".join(_settings(guess)) + f"\n\n{baseline}"
    if template is not None:
        template = _OWN_SETTINGS.sub("", template)
        return _TASK_LINE.sub(lambda _: f"\n{settings}", sliced_by(template, per), count=1)
    opening = (
        f"Started by `gatekeeper init` from {table}. Check each guess, and then make the rules "
        "your own. `gatekeeper validate` checks this file without any data."
    )
    return "\n".join([*_comment(opening), "", settings, *(guess.rules or _rules(guess, per)), ""])


def is_sliced(template: str) -> bool:
    return _SLICED.search(template) is not None


def sliced_by(template: str, per: str | None) -> str:
    return template if per is None else _SLICED.sub(lambda _: f"per: {quote_yaml(per)}", template)


def _settings(guess: Guess) -> Iterator[str]:
    for key in ("task", *SETTINGS):
        if key in guess.choices:
            yield from _setting(key, guess.choices[key], "")
    yield "columns:"
    for role in (role for role in ROLES if role in guess.choices):
        yield from _setting(role, guess.choices[role], "  ")
    for note in guess.notes:
        yield from _comment(note)


def _setting(key: str, choice: Choice, indent: str) -> Iterator[str]:
    value = choice.value
    line = f"{indent}{key}:"
    if isinstance(value, list):
        line += f" [{', '.join(map(quote_yaml, value))}]"
    elif not isinstance(value, dict):
        line += f" {quote_yaml(value) if isinstance(value, str) else value}"
    remarked = f"{line:<30}  # {visible(choice.why)}"
    yield from [remarked] if len(remarked) <= 100 else [*_comment(choice.why, indent), line]
    if isinstance(value, dict):
        yield from (
            f"{indent}  {quote_yaml(name)}: {quote_yaml(column)}" for name, column in value.items()
        )


def _rules(guess: Guess, per: str | None) -> Iterator[str]:
    goal, guards, floor = _metrics(guess)
    yield "# Promoted only if shown to be better than the baseline on this."
    yield f"optimize: {{metric: {goal}}}"
    yield ""
    if guess.choices["task"].value == "per_example" or goal == "silhouette":
        why = (
            "This metric has no trivial baseline, so until there is a real one this limit alone "
            "decides. It is only a start: set your own."
        )
        yield from ("satisfice:", *_comment(why, "  "), f"  - {{metric: {floor}}}")
    else:
        yield "satisfice:" if guards or per else "# satisfice:"
        if guards:
            yield "  # Shown to be no worse than the baseline, to within these margins."
        yield from (f"  - {{metric: {guard}}}" for guard in guards)
        yield from (*_comment(_FLOOR, "  "), f"  # - {{metric: {floor}}}")
    yield "  # No slice may be shown to have got worse."
    sliced = f"{goal}, max_regression: 0, evidence: unrefuted, per: {quote_yaml(per or 'region')}"
    yield f"  {'' if per else '# '}- {{metric: {sliced}}}"


def _metrics(guess: Guess) -> tuple[str, list[str], str]:
    """Return the metric to optimize, the rules that guard others, and an example of a floor."""
    choices, task = guess.choices, guess.choices["task"].value
    calibrated = ["log_loss, max_regression: 2%"] if guess.probabilities else []
    if guess.one_class:
        return "accuracy", [], "accuracy, min: 0.80"
    if task == "binary" and choices.keys() & {"score", "class_scores"}:
        if guess.probabilities or "prediction" in choices:
            guards = ["balanced_accuracy, max_regression: 0.02", *calibrated]
            return "roc_auc", guards, "recall, min: 0.80"
        return "roc_auc", [], "roc_auc, min: 0.80"
    if task == "binary":
        return "balanced_accuracy", [], "recall, min: 0.80"
    if task == "multiclass":
        guards = ["accuracy, max_regression: 0.02", *calibrated]
        return "f1", guards, "recall, min: 0.50, per: class"
    if task == "regression":
        return "rmse", ["mae, max_regression: 2%"], "r2, min: 0.50"
    if task == "ranking":
        goal = "ndcg, options: {k: 10}" if guess.longest_list > 10 else "ndcg"
        return goal, ["mrr, max_regression: 0.02"], "mrr, min: 0.50"
    if task == "clustering":
        metric = "adjusted_rand" if "label" in choices else "silhouette"
        return metric, [], f"{metric}, min: 0.25"
    if choices["better"].value == "lower":
        mean = "mean, options: {better: lower}"
        return mean, [], f"{mean}, max: {guess.midpoint:.4g}"
    return "mean", [], f"mean, min: {guess.midpoint:.4g}"


def quote_yaml(name: str) -> str:
    """Return a user's name as YAML that is that text and nothing else."""
    if _PLAIN.fullmatch(name) and name.lower() not in _RESERVED:
        return name
    return visible(json.dumps(name, ensure_ascii=False)).replace("\ufeff", "\\ufeff")


def _comment(text: str, indent: str = "") -> list[str]:
    lead = f"{indent}# "
    return textwrap.wrap(visible(text), 100, initial_indent=lead, subsequent_indent=lead)
