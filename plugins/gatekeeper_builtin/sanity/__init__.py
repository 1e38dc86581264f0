"""The built-in sanity checks, in the order in which they run."""

from gatekeeper.api import SanityCheck
from gatekeeper_builtin.sanity.chance import find_below_chance
from gatekeeper_builtin.sanity.contradiction import find_confidences, find_contradiction
from gatekeeper_builtin.sanity.labels import find_copied_labels, find_lists, find_placeholders

_CLASSES = ("binary", "multiclass")
_ORDERED = (*_CLASSES, "regression", "ranking")
_LABELLED = (*_ORDERED, "clustering")

SANITY_CHECKS = [
    SanityCheck("lists_as_classes", find_lists, tasks=_CLASSES),
    SanityCheck("placeholder_labels", find_placeholders, tasks=_LABELLED),
    SanityCheck("output_is_label", find_copied_labels, tasks=(*_LABELLED, "text", "multilabel")),
    SanityCheck("scores_contradict_predictions", find_contradiction, tasks=_CLASSES),
    SanityCheck("baseline_below_chance", find_below_chance, tasks=_ORDERED, roles=("baseline",)),
    SanityCheck("score_of_predicted_class", find_confidences, tasks=("binary",)),
]
