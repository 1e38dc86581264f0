"""The keys of a stratification rule."""

from gatekeeper.api.rules import Draft, Rule
from gatekeeper.documents.fields import Name, Number
from gatekeeper.measure.data.keys import PairKeys, check_share
from gatekeeper.policy.schema import Settings
from gatekeeper.registry import Registry


class StratificationKeys(PairKeys):
    max: Number = 0.02
    column: Name | None = None


def bind_stratification(
    draft: Draft[StratificationKeys], settings: Settings, registry: Registry
) -> Rule[StratificationKeys]:
    check_share(draft, draft.keys.max, "a difference of shares")
    if settings.traits.label_type == "quantity" and draft.keys.column is None and draft.whole:
        draft.fault(
            "a regression's labels have no classes. Name the strata with 'column', or compare the "
            "labels with `check: drift`.",
            "check",
        )
    return draft.to_rule()
