"""Guesses for tables with a known layout: runs, text, lists of classes and forecasts."""

import re
from pathlib import Path

from gatekeeper.common.errors import quote, quote_list
from gatekeeper.registry import Registry
from gatekeeper.scaffold.columns import Column, list_columns
from gatekeeper.scaffold.drafts import quote_yaml
from gatekeeper.scaffold.guess import Guess, Told
from gatekeeper.scaffold.identity import choose_identity
from gatekeeper.tables.source import read_table, recognize
from gatekeeper.tables.table import Table

_RUN = ["query", "doc", "score"]
_WINDOWS = ["unique_id", "ds", "cutoff"]
_END = re.compile(r"(.+)-(lo|hi)-([\d.]+)")
_NAMES = {
    "group": ("query", "qid", "query_id", "topic"),
    "item": ("doc", "docid", "doc_id", "docno", "document", "item", "item_id"),
    "score": ("score",),
    "label": ("label", "labels", "reference", "references", "target", "y_true", "relevance"),
    "prediction": ("prediction", "predictions", "hypothesis", "output", "y_pred", "pred"),
}
_GOAL = "# Promoted only if shown to be better than the baseline on this."
_FLOOR = "  # For a first model, which has no baseline, this limit alone decides. Set your own."


def guess_from_layout(table: Table, path: Path, told: Told, per: str | None) -> Guess | None:
    """Return the guesses for a table whose layout is known, or None for any other."""
    is_run = table.headers == _RUN and table.separator is None
    if told.task == "retrieval" or told.qrels or (is_run and not told.task):
        guess = Guess(told, list_columns(table))
        _guess_run(guess, path, per)
    elif told.task in ("text", "multilabel"):
        guess = Guess(told, list_columns(table))
        _guess_answers(guess, told.task, per)
    elif told.task in (None, "regression") and {*_WINDOWS, "y"} < {*table.headers}:
        guess = Guess(told, list_columns(table))
        _guess_windows(guess, per)
    else:
        return None
    for key, value in vars(told).items():
        if value and key not in guess.choices:
            guess.refuse(
                f"--{key} does not apply to a {guess.choices['task'].value} task. Remove it."
            )
    return guess


def _guess_run(guess: Guess, path: Path, per: str | None) -> None:
    guess.choose("task", "retrieval", "it is a run of retrieved documents")
    for role in ("group", "item", "score"):
        _choose_by_name(guess, role)
    qrels = guess.told.qrels or _find_qrels(guess, path.parent)
    guess.choose("qrels", str(qrels), "the only judgements beside the run")
    judged = read_table(qrels)[0]
    label = guess.told.label or next(filter(judged.has, _NAMES["label"]), "label")
    guess.choose("label", label, "the grade, in the judgements")
    guess.rules = _write_rules(
        "ndcg, options: {k: 10}",
        ["recall_at_k, options: {k: 100}, max_regression: 0, evidence: unrefuted"],
        "hit_rate, options: {k: 10}, min: 0.50",
        per,
    )


def _find_qrels(guess: Guess, folder: Path) -> Path:
    registry = Registry()

    def holds_judgements(file: Path) -> bool:
        reader = recognize(file, registry) if file.is_file() else None
        named = file.suffix == ".qrels" or (file.stem, file.is_file()) == ("qrels", True)
        return named or (reader is not None and reader.item.name == "trec_qrels")

    found = sorted(filter(holds_judgements, folder.iterdir()))
    if len(found) != 1:
        said = quote_list(each.name for each in found) or "none"
        guess.refuse(
            f"a retrieval run needs one file of relevance judgements, and its folder has {said}. "
            "Name the file with --qrels PATH."
        )
    return found[0]


def _guess_answers(guess: Guess, task: str, per: str | None) -> None:
    guess.choose("task", task, "")
    for role in ("label", "prediction"):
        _choose_by_name(guess, role)
    choose_identity(guess)
    if task == "text":
        guess.notes.append("Text also has the metrics wer, cer, bleu, chrf and span_f1.")
        guess.rules = _write_rules("exact_match", [], "exact_match, min: 0.50", per)
    else:
        if guess.told.classes:
            guess.choose("classes", list(guess.told.classes), "")
        guess.rules = _write_rules("f1", ["hamming_loss, max_regression: 2%"], "f1, min: 0.50", per)


def _guess_windows(guess: Guess, per: str | None) -> None:
    """Guess for the output of statsforecast's `cross_validation`, which has a column a model."""
    told, why = guess.told, "as statsforecast names it"
    guess.choose("task", "regression", "it holds the windows of a cross-validation")
    guess.choose("id", list(told.id or _WINDOWS), why)
    for role, name in (("group", "unique_id"), ("time", "ds"), ("label", "y")):
        guess.choose(role, getattr(told, role) or name, why)
    if weight := guess.given("weight"):
        guess.choose("weight", weight.name, "")
    names = [each.name for each in guess.free if each.name not in (per, "index")]
    ends = [match for name in names if (match := _END.fullmatch(name))]
    models = [end[1] for end in ends if end[1] in names] or names
    if not (told.prediction or models):
        guess.refuse("it has no column of forecasts. Name it with --prediction.")
    model = guess.column(told.prediction or models[0], "prediction").name
    guess.choose("prediction", model, "the first model's column")
    guess.rivals = [name for name in dict.fromkeys(models) if name != model]
    guards = ["smape, max_regression: 5%"]
    if level := next((end[3] for end in ends if end[1] == model), None):
        guess.choose("lower", f"{{prediction}}-lo-{level}", why)
        guess.choose("upper", f"{{prediction}}-hi-{level}", why)
        guards.append(f"interval_score, options: {{level: {level}}}, max_regression: 5%")
    guess.rules = _write_rules("mae", guards, None, per)


def _choose_by_name(guess: Guess, role: str) -> None:
    given: Column | None = guess.given(role)
    table = guess.columns[0].table
    name = given.name if given else next(filter(None, map(table.header_of, _NAMES[role])), None)
    if name is None:
        guess.refuse(f"no column is called {quote(_NAMES[role][0])}. Name it with --{role}.")
    guess.choose(role, name, "by its name")


def _write_rules(goal: str, guards: list[str], floor: str | None, per: str | None) -> list[str]:
    sliced = f"{goal}, max_regression: 0, evidence: unrefuted, per: {quote_yaml(per or 'region')}"
    return [
        _GOAL,
        f"optimize: {{metric: {goal}}}",
        "",
        "satisfice:",
        *(f"  - {{metric: {guard}}}" for guard in guards),
        *([_FLOOR, f"  - {{id: floor, metric: {floor}}}"] if floor else []),
        "  # No slice may be shown to have got worse.",
        f"  {'' if per else '# '}- {{metric: {sliced}}}",
    ]
