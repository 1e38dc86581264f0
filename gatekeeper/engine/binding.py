"""Ties a verdict to the model and the bytes that it speaks for."""

from gatekeeper.common.errors import GatekeeperError, quoted
from gatekeeper.engine.context import Context
from gatekeeper.results.verdict import Verdict, errored


def bind_to_model(run: Context, verdict: Verdict) -> Verdict:
    """Return the verdict with `predictions` set, or with an error if it is not about this model.

    The model is run only if the verdict will be signed or promoted, or if a rule reads the model.
    Otherwise a small or fast model could pass on the predictions of an accurate one.
    """
    if verdict.verdict == "error":
        return verdict
    try:
        if run.ships:
            _expect_candidate_read(run)
        if run.ships or any(rule.reads.model for rule in run.policy.rules):
            verdict = _reproduce_predictions(run, verdict)
        run.sources.watch.expect_unchanged()
    except GatekeeperError as error:
        return errored(verdict, error)
    return verdict


def _expect_candidate_read(run: Context) -> None:
    """Unlike `find_unchecked`, this refuses a waived or failed check of the data too."""
    only_data = all(rule.reads.only_data for rule in run.policy.rules)
    if run.candidate and only_data and not run.sources.splits_read(run.candidate):
        raise GatekeeperError(
            f"The policy checks only its datasets and never read {quoted(run.candidate.identity)}, "
            "so it cannot promote or sign it. Add a rule under 'optimize' or 'satisfice'.",
            code="nothing_checked",
        )


def _reproduce_predictions(run: Context, verdict: Verdict) -> Verdict:
    model = run.candidate
    if model is None:
        return verdict
    splits = run.sources.splits_read(model) or list(model.manifest.predictions)
    if not splits:
        return verdict
    if model.manifest.model is None:
        return verdict.model_copy(update={"predictions": "claimed"})
    saved = [split for split in splits if split in model.manifest.predictions]
    with run.sources.cleanup:
        obstacle = run.sources.host.reproduce(model, saved)
    update = {
        "predictions": "claimed" if obstacle else "reproduced",
        "notes": [*verdict.notes, *filter(None, [obstacle])],
        "inputs": list(dict.fromkeys([*verdict.inputs, *run.sources.inputs])),
    }
    return verdict.model_copy(update=update)
