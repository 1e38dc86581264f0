"""What `init` was told, and what it concludes, with the reason for each conclusion."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from gatekeeper.scaffold.columns import Column, split_words

TOLD = "as you said"
ROLES = (
    *("id", "group", "item", "time", "weight", "label"),
    *("prediction", "score", "class_scores", "lower", "upper"),
)
SETTINGS = ("positive", "classes", "threshold")
Value = str | float | list[str] | dict[str, str]


@dataclass(frozen=True)
class Told:
    """The user's own answers. They are never second-guessed."""

    task: str | None = None
    label: str | None = None
    prediction: str | None = None
    score: str | None = None
    positive: str | None = None
    classes: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    weight: str | None = None
    better: str | None = None
    item: str | None = None
    qrels: Path | None = None


@dataclass(frozen=True)
class Choice:
    value: Value
    why: str


@dataclass
class Guess:
    told: Told
    columns: list[Column]
    choices: dict[str, Choice] = field(default_factory=dict)
    """By the policy's name for it: `task`, `better`, a setting or a column's role."""
    notes: list[str] = field(default_factory=list)
    rivals: list[str] = field(default_factory=list)
    """Columns that look like the outputs of other models."""
    probabilities: bool = False
    one_class: bool = False
    midpoint: float = 0.5
    """For per-example scores, the middle of their scale."""
    longest_list: int = 0
    """For ranking, the most rows that one query has."""
    rules: list[str] = field(default_factory=list)
    """The lines of the policy's rules, if they are not those that the task usually gets."""
    run: int | None = None
    """For a file with several runs, the number of the candidate's."""
    baseline: str | None = None
    """For a file with two runs, its path from the policy."""

    def choose(self, key: str, value: Value, why: str) -> None:
        self.choices[key] = Choice(value, TOLD if getattr(self.told, key, None) else why)

    def column(self, name: str, role: str) -> Column:
        table = self.columns[0].table
        table.require(name, f"--{role}")
        header = table.header_of(name) or name
        known = next((c for c in self.columns if c.name == header), None)
        return known or Column(table, table.column(header))

    def given(self, role: str) -> Column | None:
        name = getattr(self.told, role)
        return None if name is None else self.column(name, role)

    @property
    def free(self) -> list[Column]:
        """The columns that have no role so far."""
        taken = {c.name for role in ("label", "prediction", "score") if (c := self.given(role))}
        for role in ROLES:
            value = self.choices[role].value if role in self.choices else []
            value = list(value.values()) if isinstance(value, dict) else value
            taken |= set(value) if isinstance(value, list) else {str(value)}
        return [column for column in self.columns if column.name not in taken]

    @property
    def outputs(self) -> list[Column]:
        """The free columns that are named like a model's. `credit_score` comes after `y_hat`."""
        named = [column for column in self.free if column.named_as_output]
        label = self.choices.get("label")
        known = set(split_words(str(label.value))) if label else set()
        return sorted(named, key=lambda column: bool(column.subject - known))

    def refuse(self, cause: str) -> NoReturn:
        self.columns[0].table.refuse(cause)
