"""A sanity check: it looks at one model's rows for evidence that is nearly always a mistake."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, get_args

from gatekeeper.api.metric import Declared

Role = Literal["candidate", "baseline"]

INPUTS = (
    "y_true",
    "y_pred",
    "y_score",
    "classes",
    "group",
    "labels",
    "by_class",
    "named_as_label",
    "role",
    "split",
    "task",
)


@dataclass(frozen=True)
class SanityCheck(Declared):
    """A function that returns None, or a message with the cause and the fix of a mistake.

    Its parameters name its inputs. If the tables cannot give an input, the check is skipped,
    unless the parameter has a default. The check's name is the error's code, and the word that a
    policy lists under `allow`.
    """

    _: KW_ONLY
    tasks: tuple[str, ...] | None = None
    """The names of the tasks that it applies to. By default, all."""
    roles: tuple[Role, ...] = get_args(Role)
    """The models that it looks at, one at a time."""

    def __post_init__(self) -> None:
        self._expect_inputs(INPUTS)
        if not (self.name.isidentifier() and self.name == self.name.lower()):
            raise TypeError(f"{self.name} is an error code, so write it in snake_case")
        if self.options:
            raise TypeError(f"{self.name} has options, but no policy can set a sanity check's")
        if not self.roles or not set(self.roles) <= set(get_args(Role)):
            raise TypeError(f"{self.name} has roles={self.roles!r}. Use candidate and baseline")
        if isinstance(self.tasks, str) or self.tasks == ():
            raise TypeError(f"{self.name} has tasks={self.tasks!r}. Use a tuple of their names")
