"""A kind of rule. What its functions take and return is in `gatekeeper.api.rules`."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, get_args

from gatekeeper.api.metric import Declared

Layout = Literal["checks", "list", "single"]


@dataclass(frozen=True)
class RuleKind(Declared):
    """A kind of rule that a policy can hold. Its function judges one rule of that kind.

    The function can take `rule`, a `Rule`, and `context`, a `RuleContext`. It returns
    `rule.result(...)`, or a `Judgement` to give several results, notes or charts. Raising
    `Undefined` makes the rule inconclusive, and raising `Unfit` makes it an error.
    """

    _: KW_ONLY
    keys: type[Any]
    """The subclass of `RuleKeys` that validates a rule as it is written."""
    reads: Callable[[Any], Any]
    """Takes a `Rule` and returns its `Reads`.

    The gate uses that to count tries, and a server uses it to decide which results to keep secret.
    """
    sections: Mapping[str, Layout]
    """The top-level keys of a policy under which these rules are written, with each one's layout.

    - `checks`: a list that kinds can share. Each entry names its kind under `check`.
    - `list`: a list of rules of this kind alone.
    - `single`: one rule, whose id is by default the section's name.
    """
    bind: Callable[[Any, Any, Any], Any] | None = None
    """Takes a `Draft`, the policy's settings and the plugin registry, before any data is read.

    It returns `draft.to_rule()`, after calling `draft.fault` for whatever `keys` cannot check.
    """
    default_id: Callable[[Any], str] | None = None
    """Takes the keys of a rule that has no `id`, and returns one. By default, the kind's name."""
    weakened: Callable[[Any, Any], Any] | None = None
    """Takes a parent's and a child's `Draft`, and yields (key, was, now) where the child is laxer.

    By default every changed key counts, except a higher `min` or a lower `max`.
    """
    explain: Callable[[Any, Any, Any], Any] | None = None
    """Takes a `Rule`, its result after waivers and the context, and returns a fuller result.

    Use it to add explanations. It must not change the status, and is not called while `select` only
    ranks candidates.
    """
    late: bool = False
    """If True, these rules are judged after all others, and so see them in `context.earlier`."""

    def __post_init__(self) -> None:
        self._expect_inputs(("rule", "context"))
        if not self.sections or not set(self.sections.values()) <= set(get_args(Layout)):
            raise TypeError(f"{self.name} needs sections={{NAME: 'checks', 'list' or 'single'}}")
        base = "CheckKeys" if "checks" in self.sections.values() else "RuleKeys"
        needed = {"id", "severity", "check"} if base == "CheckKeys" else {"id", "severity"}
        if not needed <= getattr(self.keys, "model_fields", {}).keys():
            raise TypeError(f"the keys of {self.name} must be a subclass of {base}")
