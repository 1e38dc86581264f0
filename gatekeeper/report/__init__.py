"""Reports. Each format is a module whose `render` is a pure function of the verdict."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gatekeeper.results.verdict import Verdict

STDOUT_FORMATS = ("text", "json", "markdown", "junit", "github")
FORMAT_OF_SUFFIX = {".json": "json", ".md": "markdown", ".xml": "junit", ".html": "html"}


def render(verdict: "Verdict", format_name: str) -> str:
    # A format is imported only when asked for, so none costs anything until then.
    text: str = import_module(f"{__name__}.{format_name}").render(verdict)
    return text
