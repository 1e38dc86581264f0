"""`check --on dev`: the test rules judged on a split that is there to be tuned on."""

import filecmp
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gatekeeper.common.errors import GatekeeperError, quote, quote_list
from gatekeeper.common.source import as_source
from gatekeeper.engine.context import Context
from gatekeeper.inputs.sources import Sources
from gatekeeper.measure.metric_rule import TEST
from gatekeeper.policy.load import Policy

_FOR_TUNING = ("dev", "train")


def as_rehearsal(context: Context, split: str) -> Context:
    """Return the run with only its test rules, moved onto `split`. No ledger will record it.

    Raises `GatekeeperError` if that would be an uncounted look at held-out rows.
    """
    expect_rehearsable(context, split)
    return move_run(context, split)


def expect_rehearsable(context: Context, split: str) -> None:
    """Raise `GatekeeperError` if a look at `split` would be an uncounted one at held-out rows."""
    _expect_for_tuning(context.policy, split)
    _expect_other_rows(context, split)


def move_run(context: Context, split: str) -> Context:
    """Make the run a rehearsal on `split`, for a caller that has checked that it may be shown."""
    policy = move_test_rules(context.policy, split)
    if not policy.rules:
        raise GatekeeperError(
            "The policy has no 'optimize' or 'satisfice' rule on test, so --on has no rule to "
            "judge on another split. Leave out --on.",
            code="nothing_to_rehearse",
        )
    note = (
        f"This is a rehearsal of the test rules on {split}. It decides nothing, and does not count "
        "as a try on the test set."
    )
    if left := {rule.id for rule in context.policy.rules} - {rule.id for rule in policy.rules}:
        note += f" Not judged: {quote_list(sorted(left))}."
    context.sources.notes[note] = None
    context.sources.settings = policy.settings
    return replace(context, policy=policy, rehearsal=split)


def _expect_for_tuning(policy: Policy, split: str) -> None:
    """Raise `GatekeeperError` unless `split` is dev, train, or open and no rule's held-out set."""
    held_out = {TEST, "live"}.union(*(rule.reads.judged for rule in policy.rules))
    opened = set(policy.settings.open or ())
    allowed = sorted({*_FOR_TUNING, *(opened - held_out)})
    if split not in allowed:
        raise GatekeeperError(
            f"--on {quote(split)} is not allowed, because that split may be held-out test data "
            f"and --on does not count as a try. Use one of {quote_list(allowed)}, or leave out "
            "--on.",
            code="held_out_split",
        )


def _expect_other_rows(context: Context, split: str) -> None:
    tables = dict(context.candidate.manifest.predictions) if context.candidate else {}
    tables |= context.policy.settings.datasets
    for other in sorted(tables.keys() - {split, *_FOR_TUNING}) if split in tables else ():
        if _is_same_file(tables[split], tables[other]) or (
            context.needs_ledger and _has_same_rows(context, split, other)
        ):
            raise GatekeeperError(
                f"The {split} and {other} splits are the same table, so --on would reveal results "
                f"on {other} without counting a try. Give {split} its own rows, for example with "
                "`gatekeeper split`.",
                code="held_out_split",
            )


def _is_same_file(first: object, second: object) -> bool:
    if isinstance(first, Path) and isinstance(second, Path):
        with suppress(OSError):
            return first.samefile(second) or filecmp.cmp(first, second, shallow=False)
    one, other = as_source(first), as_source(second)
    return one.resolve() == other.resolve() if one and other else first is second


def _has_same_rows(context: Context, split: str, other: str) -> bool:
    """Say whether a ledger would take the two for one test set, in whatever order and format."""
    from gatekeeper.governance.fingerprints import fingerprint_test_set

    # Read apart from the run, so that the held-out table is no input of the verdict.
    apart = Sources(context.policy.settings, context.policy.registry)
    with suppress(GatekeeperError):
        if context.candidate is not None:
            first, second = (
                fingerprint_test_set(apart.truth(s, context.candidate)) for s in (split, other)
            )
            return first == second
    return False


def move_test_rules(policy: Policy, split: str) -> Policy:
    """Return a policy of only the rules on test, moved onto `split`.

    They keep their ids, so their waivers still apply. The policy that is returned has no test
    dataset and no limit on tries, so judging it can neither read nor use up the test set.
    """
    settings = policy.settings
    rules = tuple(filter(None, (rule.move_to(split) for rule in policy.rules)))
    update: dict[str, object] = {
        "datasets": {name: table for name, table in settings.datasets.items() if name != TEST},
        "probes": settings.probes.model_copy(update={"split": split}),
        "max_test_uses": None,
    }
    return replace(policy, settings=settings.model_copy(update=update), rules=rules)
