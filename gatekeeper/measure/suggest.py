"""Says what to write in place of a metric that does not exist."""

import re
from difflib import get_close_matches

from gatekeeper.common.errors import quote, quote_list
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import METRICS, PROBES, Registry

_SYNONYMS = {
    "roc_auc": ("auc", "auroc", "aucroc", "roc", "cstatistic"),
    "average_precision": ("ap", "prauc", "aucpr", "auprc"),
    "accuracy": ("acc",),
    "recall": ("tpr", "truepositiverate"),
    "precision": ("ppv",),
    "specificity": ("tnr", "truenegativerate"),
    "false_positive_rate": ("fpr",),
    "false_negative_rate": ("fnr",),
    "zero_one_loss": ("errorrate",),
    "log_loss": ("crossentropy", "nll"),
    "brier": ("brierscoreloss",),
    "calibration_error": ("ece",),
    "mcc": ("matthewscorrcoef",),
    "cohen_kappa": ("kappa",),
    "mae": ("meanabsoluteerror",),
    "mse": ("meansquarederror",),
    "rmse": ("rootmeansquarederror",),
    "mape": ("meanabsolutepercentageerror",),
    "r2": ("rsquared",),
}
"""Other names for the very same measure, without their punctuation."""
_SHORT = 5
"""Names of up to this many letters, such as map, mape and smape, differ by more than a slip."""


def suggest_metric(name: str, settings: Settings, registry: Registry) -> str:
    """Return a sentence that offers the metric which `name` misspells, or lists those that fit.

    It offers only a metric that fits the task, and never another measure that is spelt much alike.
    """
    metrics = {
        key: rivals[0].item.choose_variant(settings.task)
        for key, rivals in registry.provided(METRICS).items()
    }
    task, offered = settings.task, settings.traits.metric_inputs
    fitting = [
        key
        for key, metric in metrics.items()
        if task is None or (task in (metric.tasks or [task]) and metric.inputs.keys() <= offered)
    ]
    probes = list(registry.provided(PROBES))
    meant = _find_meant(name[:100], [*metrics, *probes])
    if meant in (*fitting, *probes):
        return f"Did you mean {quote(meant)}?"
    if kin := [each for each in probes if _drop_digits(each) == _drop_digits(name)]:
        return f"The probes like it are: {quote_list(kin)}."
    listed = f"The metrics for {task} are" if task else "`gatekeeper plugins` lists them"
    return f"{listed}: {quote_list(fitting, 50 if task else 20)}."


def _find_meant(name: str, known: list[str]) -> str | None:
    by_letters = {_keep_letters(each): each for each in known}
    by_letters = {other: own for own, others in _SYNONYMS.items() for other in others} | by_letters
    letters = _keep_letters(name)
    if exact := by_letters.get(letters) or by_letters.get(letters.removesuffix("score")):
        return exact
    # A slip of the hand keeps a name's digits and first letter, and about its length.
    alike = [
        each
        for each in by_letters
        if len(each) > _SHORT
        and each[0] == letters[:1]
        and abs(len(each) - len(letters)) <= 1
        and re.sub(r"\D", "", each) == re.sub(r"\D", "", letters)
    ]
    close = get_close_matches(letters, alike, n=1, cutoff=0.82)
    begun = [each for each in known if each.startswith(f"{name.lower()}_")]
    return by_letters[close[0]] if close else begun[0] if len(begun) == 1 else None


def _drop_digits(name: str) -> str:
    return re.sub(r"\d", "", _keep_letters(name))


def _keep_letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold().replace("@", "at"))
