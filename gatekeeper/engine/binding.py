"""Ties a verdict to the model and the bytes that it speaks for."""

from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.engine.context import Context
from gatekeeper.results.verdict import Verdict, add_error


def bind_to_model(context: Context, verdict: Verdict) -> Verdict:
    """Return the verdict with `predictions` set, or with an error if it is not about this model.

    The model is run only if the verdict will be signed or promoted, or if a rule reads the model.
    Otherwise a small or fast model could pass on the predictions of an accurate one.
    """
    if verdict.verdict == "error":
        return verdict
    known = set(context.sources.notes)
    try:
        if context.ships:
            _expect_candidate_read(context)
        if context.ships or any(rule.reads.model for rule in context.policy.rules):
            verdict = _reproduce_predictions(context, verdict)
        if context.ships:
            _expect_loadable(context)
        context.sources.watch.expect_unchanged()
    except GatekeeperError as error:
        return add_error(verdict, error)
    notes = [note for note in context.sources.notes if note not in known]
    return verdict.model_copy(update={"notes": [*verdict.notes, *notes]})


def _expect_candidate_read(context: Context) -> None:
    """Raise an error if the policy never read the candidate.

    Unlike `find_unchecked`, this refuses a waived or failed check of the data too.
    """
    only_data = all(rule.reads.only_data for rule in context.policy.rules)
    if context.candidate and only_data and not context.sources.splits_read(context.candidate):
        raise GatekeeperError(
            "The policy checks only its datasets and never read "
            f"{quote(context.candidate.identity)}, so it cannot promote or sign it. Add a rule "
            "under 'optimize' or 'satisfice'.",
            code="nothing_checked",
        )


def _expect_loadable(context: Context) -> None:
    """Raise an error if the model's file is damaged, even though no rule had to run it."""
    if context.candidate and context.candidate.manifest.model:
        with context.sources.cleanup:
            context.sources.host.expect_loadable(context.candidate)


def _reproduce_predictions(context: Context, verdict: Verdict) -> Verdict:
    model = context.candidate
    if model is None:
        return verdict
    splits = context.sources.splits_read(model) or list(model.manifest.predictions)
    if not splits:
        return verdict
    if model.manifest.model is None:
        return verdict.model_copy(update={"predictions": "claimed"})
    saved = [split for split in splits if split in model.manifest.predictions]
    with context.sources.cleanup:
        obstacle = context.sources.host.reproduce(model, saved)
    update = {
        "predictions": "claimed" if obstacle else "reproduced",
        "notes": [*verdict.notes, *filter(None, [obstacle])],
        "inputs": list(dict.fromkeys([*verdict.inputs, *context.sources.inputs])),
    }
    return verdict.model_copy(update=update)
