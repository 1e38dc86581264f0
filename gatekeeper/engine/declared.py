"""Gives a rule only the rows and columns that its `Reads` declares.

Tries are fingerprinted, and policies are sealed, by that declaration. A column that a rule read
without declaring it could be changed from run to run without using a try.
"""

from typing import Any

from gatekeeper.api.arrays import Array
from gatekeeper.api.rules import Rule
from gatekeeper.common.errors import GatekeeperError, quote
from gatekeeper.inputs.split import Outputs, Split


def expect_declared(rule: Rule[Any], name: str, field: str, *, declared: bool) -> None:
    """Raise an error unless `name` is `declared`. `field` says how a `Reads` would declare it."""
    if not declared:
        raise GatekeeperError(
            f"Rule {quote(rule.id)} reads {quote(name)}, but does not declare that. Add it to its "
            f"kind's `Reads`, with {field}.",
            code="undeclared_reads",
        )


class DeclaredRows:
    """A split as one rule may read it. It is the `Rows` that a rule kind is given."""

    def __init__(self, split: Split, rule: Rule[Any]) -> None:
        self._split, self._rule = split, rule
        self.outputs = [DeclaredOutputs(each, rule) for each in split.outputs]

    @property
    def y_true(self) -> Array:
        self._expect("label")
        return self._split.y_true

    def text(self, name: str) -> Array:
        self._expect(name)
        return self._split.text(name)

    def numbers(self, name: str) -> Array:
        self._expect(name)
        return self._split.numbers(name)

    def _expect(self, name: str) -> None:
        reads, roles = self._rule.reads, self._split.truth.settings.columns
        if name in ("label", roles.label_name):
            allowed = reads.labels or self._split.name not in reads.judged
            expect_declared(self._rule, name, "`labels=True`", declared=allowed)
        else:
            named = (*reads.columns, *reads.slices, roles.weight, roles.group, *roles.id_names)
            expect_declared(self._rule, name, "`columns`", declared=reads.features or name in named)


class DeclaredOutputs:
    """One model's outputs as one rule may read them."""

    def __init__(self, outputs: Outputs, rule: Rule[Any]) -> None:
        self._outputs, self._rule = outputs, rule

    @property
    def y_pred(self) -> Array:
        return self._outputs.y_pred

    @property
    def y_score(self) -> Array:
        return self._outputs.y_score

    @property
    def y_prob(self) -> Array:
        return self._outputs.y_prob

    def text(self, name: str) -> Array:
        self._expect(name, "`model_text`")
        return self._outputs.text(name)

    def numbers(self, name: str) -> Array:
        self._expect(name, "`model_columns`")
        return self._outputs.numbers(name)

    def _expect(self, name: str, field: str) -> None:
        reads = self._rule.reads
        named = ("prediction", "score", reads.marks, *reads.model_columns, *reads.model_text)
        expect_declared(self._rule, name, field, declared=name in named)
