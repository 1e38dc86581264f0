"""A table to its task and its columns' roles. Where two readings are as likely, it asks."""

import numpy as np

from gatekeeper.common.errors import Fault, GatekeeperError, quote, quote_list
from gatekeeper.scaffold import columns as looks
from gatekeeper.scaffold.columns import Column, list_columns
from gatekeeper.scaffold.guess import Guess, Told
from gatekeeper.scaffold.identity import choose_identity
from gatekeeper.scaffold.scores import choose_scores, scored_classes
from gatekeeper.tables.table import Table

_FEW_CLASSES = 20
_BY_NAME = "by its name"
_SPLIT_COLUMNS = ("split", "set", "subset", "partition", "dataset", "data_split")


def guess_from(table: Table, told: Told) -> Guess:
    guess = Guess(told, list_columns(table))
    if not guess.columns:
        table.refuse("it has no named column. Add a header row.")
    _expect_held_out(guess)
    label = None if told.task == "per_example" else _label(guess)
    for role in ("prediction", "score"):
        if (output := guess.given(role)) and label and output.name == label.name:
            guess.refuse(f"{quote(label.name)} cannot be both the label and the {role}.")
    clusters = [c for c in guess.free if "cluster" in c.words and c.classes]
    outputs = told.score or told.prediction or guess.outputs
    if told.task == "clustering" or (not told.task and clusters and not outputs):
        guess.choose("task", "clustering", "a column is named after clusters")
        _output(guess, "prediction", clusters or guess.outputs)
    elif label is None:
        _per_example(guess)
    elif told.task in (None, "ranking") and (query := _query(guess, label)):
        guess.choose("task", "ranking", f"each {quote(query.name)} has several scored rows")
        guess.choose("group", query.name, "the query, by its name")
        _output(guess, "score", _numeric_outputs(guess, looks.SCORE))
        guess.longest_list = int(query.series.unique_counts().to_numpy().max())
    elif why := _why_regression(guess, label):
        guess.choose("task", "regression", why)
        _output(guess, "prediction", _numeric_outputs(guess, looks.PREDICTION))
    else:
        _classification(guess, label)
    if told.better and "better" not in guess.choices:
        guess.refuse("--better is for marks with no labels. Remove it, or add --task per_example.")
    choose_identity(guess)
    for key, value in vars(told).items():
        if value and key not in guess.choices:
            task = guess.choices["task"].value
            guess.refuse(f"--{key} does not apply to a {task} task. Remove it, or give --task.")
    return guess


def _expect_held_out(guess: Guess) -> None:
    for column in (c for c in guess.columns if "_".join(c.words) in _SPLIT_COLUMNS):
        if len(column.classes) > 1 and column.classes.keys() & {"train", "training"}:
            guess.refuse(
                f"column {quote(column.name)} holds {quote_list(column.classes.values(), 4)}, and "
                "training rows would flatter the model. Save the test rows as a table of their own."
            )


def _label(guess: Guess) -> Column | None:
    if label := guess.given("label"):
        guess.choose("label", label.name, "")
        return label
    named = [c for c in guess.free if c.named_as_truth and (c.classes or c.fractional)]
    plain = [c for c in named if not c.subject]
    perhaps = [c for c in guess.free if "_".join(c.words) in looks.PERHAPS_TRUTH]
    perhaps = [c for c in perhaps if c.fractional or 0 < len(c.classes) <= c.table.height / 2]
    # `churn` is what `churn_prob` is about.
    echoed = [c for c in guess.free if not c.named_as_output and not c.says(looks.ID)]
    subjects = [each.subject for each in guess.outputs if each.subject - {"model"}]
    echoed = [c for c in echoed if c.subject in subjects]
    found, why = plain or named or perhaps or echoed, _BY_NAME
    if [c.words for c in plain] == [["label"]]:
        # Some libraries call the prediction `label`, and then the truth has another name.
        surer = [c for c in guess.free if c.says(looks.SURELY_TRUTH) and not c.named_as_output]
        found = plain + [c for c in surer if _same_classes(plain[0], c)]
    if not found and guess.told.task != "clustering":
        found, why = _fitting_labels(guess), "the only column that fits the model's outputs"
    if len(found) > 1:
        names = quote_list(c.name for c in found)
        guess.refuse(f"any of {names} could hold the true labels. Say which with --label COLUMN.")
    if found and _marks_beside(guess, found[0]):
        return None
    if found:
        guess.choose("label", found[0].name, why)
    elif guess.told.task not in (None, "clustering"):
        guess.refuse(f"no column looks like the true labels. {_ask(guess, '--label COLUMN')}")
    return found[0] if found else None


def _marks_beside(guess: Guess, label: Column) -> bool:
    """Say whether the label is a free-text reference answer that a column of marks judges."""
    if guess.told.task or guess.told.prediction or not _marks(guess):
        return False
    verdicts = [c for c in _marks(guess) if not c.says(looks.SCORE) and not c.fractional]
    many = len(label.classes) > min(_FEW_CLASSES, max(2, label.table.height / 2))
    return many and (label.numbers is None or any(c.probabilities for c in verdicts))


def _fitting_labels(guess: Guess) -> list[Column]:
    """List the columns that could be a label named after what it measures, such as `churned`."""
    told = [c for role in ("prediction", "score") if (c := guess.given(role))]
    outputs = told or guess.outputs
    others = [c for c in guess.free if not c.named_as_output and not c.says(looks.ID)]
    predicted = [c for c in outputs if c.says(looks.PREDICTION) or c is guess.given("prediction")]
    fractions = [c for c in outputs if c.fractional]
    by_class = [c for c in others if any(_same_classes(each, c) for each in predicted)]
    by_class = [c for c in by_class if len(c.classes) > 1]
    by_scores = [c for c in others if 1 < len(c.classes) <= 1000 and scored_classes(guess, c)]
    flags = [c for c in others if fractions and c.classes.keys() in ({"0", "1"}, {"no", "yes"})]
    flags = [c for c in flags if not c.says(looks.MARK | looks.LOSS)]
    if not any(c.probabilities or c.says(looks.SCORE) for c in fractions):
        flags = []
    amounts = [c for c in others if c.numbers is not None and set(predicted) & set(fractions)]
    return by_class or by_scores or flags or amounts


def _same_classes(prediction: Column, label: Column) -> bool:
    shared = prediction.classes.keys() & label.classes.keys()
    return len(shared) * 2 >= len(prediction.classes) > 0


def _marks(guess: Guess) -> list[Column]:
    free = [c for c in guess.free if c.numbers is not None and not c.says(looks.ID)]
    named = [c for c in free if c.says(looks.MARK | looks.LOSS)]
    flags = [c for c in free if {n.lower() for n in c.classes.values()} <= {"true", "false"}]
    flags = [c for c in flags if c.classes and not c.named_as_output and not c.named_as_truth]
    if not named and not flags and free and all(c.classes.keys() == {"0", "1"} for c in free):
        return [c for c in free if not c.says(looks.PREDICTION - {"model"})]
    return named or flags


def _is_results_matrix(marks: list[Column]) -> bool:
    """Say whether these are several models' right and wrong answers, a column for each model."""
    plain = [
        c for c in marks if c.classes and c.probabilities and not c.says(looks.MARK | looks.LOSS)
    ]
    return len(plain) == len(marks) > 2


def _per_example(guess: Guess) -> None:
    marks = _marks(guess)
    if not guess.told.task and not guess.told.score and not marks:
        fix = _ask(guess, "--label COLUMN or, for each example's mark, --score COLUMN")
        if any(c.words == ["fold"] for c in guess.columns):
            fix += " A table of fold scores is not predictions: it goes under a manifest's 'folds'."
        guess.refuse(f"no column looks like the true labels. {fix}")
    guess.choose("task", "per_example", "there are marks for examples, and no labels to judge by")
    marks = [c for c in marks if c.holds_successes or c.words == ["score"]] or marks
    score = _output(guess, "score", marks, "it holds a mark for each row")
    if guess.told.better:
        guess.choose("better", guess.told.better, "")
    elif score.holds_successes:
        guess.choose("better", "higher", "it marks right answers, from 0 to 1")
    elif score.name in {c.name for c in marks} and _is_results_matrix(marks):
        guess.choose(
            "better", "higher", "each model has a column of 0 and 1, so 1 is a right answer"
        )
    elif score.words == ["score"]:
        guess.choose("better", "higher", "as for any table's 'score' column")
    else:
        cause = (
            f"nothing shows whether a higher or a lower {quote(score.name)} is better. Look at "
            "its values, and say which with --better higher or --better lower."
        )
        raise GatekeeperError(Fault(cause, score.table.name, code="direction_unknown"))
    if score.numbers is not None and not score.probabilities:
        finite = score.numbers[np.isfinite(score.numbers)]
        guess.midpoint = float(finite.min() + finite.max()) / 2
    if score.fractional and not guess.told.task:
        guess.notes.append(
            f"If {quote(score.name)} is a classifier's score, its mean says nothing of the "
            "model. Add the true labels to the table, and start again with --label COLUMN."
        )


def _query(guess: Guess, label: Column) -> Column | None:
    asked = guess.told.task == "ranking" or label.says(looks.RELEVANCE)
    if asked and (told := guess.given("group")):
        return told
    repeated = [c for c in guess.free if c.says(looks.QUERY | looks.UNIT) and not c.unique]
    queries = [c for c in repeated if c.says(looks.QUERY - {"topic"})]
    queries = [c for c in queries if set(c.words) <= looks.QUERY | looks.ID | {"text"}]
    found = queries or (repeated if asked else [])
    if guess.told.task == "ranking" and not found:
        guess.refuse(f"no column looks like the query. {_ask(guess, '--group COLUMN')}")
    scored = guess.told.score or any(c.fractional for c in _numeric_outputs(guess, looks.SCORE))
    return (
        found[0] if found and (guess.told.task or (scored and label.numbers is not None)) else None
    )


def _why_regression(guess: Guess, label: Column) -> str | None:
    if guess.told.task:
        return "told" if guess.told.task == "regression" else None
    if label.fractional:
        return "the labels have fractions"
    if label.numbers is None or len(label.classes) <= 2 or scored_classes(guess, label):
        return None
    told = guess.given("prediction")
    outputs = [told] if told else _numeric_outputs(guess, looks.PREDICTION)
    if not outputs or outputs[0].numbers is None or outputs[0].says(looks.PROBABILITY):
        return None
    if outputs[0].fractional:
        return "the labels are numbers, and the predictions have fractions"
    if len(label.classes) > _FEW_CLASSES and np.mean(outputs[0].numbers == label.numbers) < 0.3:
        return f"the labels take {len(label.classes):,} values, and few are predicted exactly"
    return None


def _numeric_outputs(guess: Guess, preferred: frozenset[str]) -> list[Column]:
    named = [c for c in guess.outputs if c.numbers is not None]
    unnamed = [c for c in _last_standing(guess) if c.numbers is not None]
    return [c for c in named if c.says(preferred)] or named or unnamed


def _last_standing(guess: Guess) -> list[Column]:
    """Return the only column left, unless it is the label over again."""
    rest = [c for c in guess.free if not c.says(looks.ID)]
    label = guess.column(str(guess.choices["label"].value), "label")
    if len(rest) != 1 or rest[0].named_as_truth or rest[0].series.equals(label.series):
        return []
    return rest


def _classification(guess: Guess, label: Column) -> None:
    if not label.classes:
        guess.refuse(
            f"column {quote(label.name)} does not look like class labels. Check --label and --task."
        )
    scored = scored_classes(guess, label)
    named = [c for c in guess.outputs if not c.says(looks.SCORE) and c.words != ["model"]]
    found = [c for c in named or _last_standing(guess) if _same_classes(c, label)]
    found = [c for c in found if c.name not in scored.values()]
    prediction = _output(guess, "prediction", found) if found or guess.told.prediction else None
    count = max(len(label.classes | (prediction.classes if prediction else {})), len(scored))
    task = guess.told.task or ("binary" if count <= 2 else "multiclass")
    guess.choose("task", task, f"there are {count:,} classes")
    if len(label.classes) == 1:
        _one_class(guess, label, prediction)
        return
    choose_scores(guess, label, prediction, _last_standing(guess))
    if not guess.choices.keys() & {"prediction", "score", "class_scores"}:
        # A column of predictions that does not match the labels must not go unexplained.
        for odd in (c for c in named if c.classes):
            guess.refuse(
                f"column {quote(odd.name)} holds {quote_list(odd.classes.values(), 4)}, but the "
                f"labels are {quote_list(label.classes.values(), 4)}. Write the classes the same "
                "way in both."
            )
        flags = "--prediction COLUMN" + (" or --score COLUMN" if task == "binary" else "")
        cause = f"no column looks like the model's output for the labels in {quote(label.name)}."
        guess.refuse(" ".join([cause, *guess.notes, _ask(guess, flags)]))


def _one_class(guess: Guess, label: Column, prediction: Column | None) -> None:
    """Choose the settings for labels that are all of one class.

    Such labels can say how often a prediction is right, and nothing of a score.
    """
    held = f"every label in {quote(label.name)} is {quote_list(label.classes.values())}"
    if prediction is None:
        guess.refuse(f"{held}, so no score can be judged. Use a table with rows of every class.")
    guess.one_class = True
    guess.notes.append(
        f"Only accuracy is checked, since {held}. A constant is then never wrong, so no model "
        "can beat 'trivial': give a real baseline, or a table with rows of every class."
    )
    if guess.choices["task"].value == "binary":
        classes = label.classes | prediction.classes
        usual = "1" if classes.keys() <= {"0", "1", "-1"} else next(iter(label.classes.values()))
        guess.choose("positive", guess.told.positive or usual, "accuracy does not depend on it")


def _output(guess: Guess, role: str, found: list[Column], why: str = _BY_NAME) -> Column:
    # A column with the role's own name is the one that the gate would read anyway.
    found = sorted(found, key=lambda column: column.words != [role])
    column = guess.given(role) or next(iter(found), None)
    if column is None:
        guess.refuse(f"no column looks like the model's {role}. {_ask(guess, f'--{role} COLUMN')}")
    if why == _BY_NAME and not column.named_as_output and "cluster" not in column.words:
        why = "the only column left"
    guess.rivals = [c.name for c in found if c is not column]
    guess.choose(role, column.name, f"the first of {len(found)} like it" if guess.rivals else why)
    return column


def _ask(guess: Guess, flags: str) -> str:
    return (
        f"Name it with {flags}. The columns are {quote_list((c.name for c in guess.columns), 20)}."
    )
