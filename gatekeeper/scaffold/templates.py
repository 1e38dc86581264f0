"""The ready policies."""

from pathlib import Path

from gatekeeper.common.errors import GatekeeperError, quote, suggest_name

_PACKAGE = Path(__file__).parent.parent


def find_bundled(name: str) -> Path:
    """Return a folder that a wheel holds inside the package, and a checkout holds beside it."""
    return _PACKAGE / name if (_PACKAGE / name).is_dir() else _PACKAGE.parent / name


def templates() -> dict[str, Path]:
    return {path.stem: path for path in sorted(find_bundled("policies").glob("*.yaml"))}


def template(name: str) -> str:
    found = templates()
    stem = name.removesuffix(".yaml").replace("_", "-")
    if stem not in found:
        raise GatekeeperError(
            f"There is no ready policy {quote(name)}. {suggest_name(name, found)}"
        )
    return found[stem].read_text(encoding="utf-8")


def summary(name: str) -> str:
    """Return the first sentence of its opening comment."""
    return " ".join(template(name).replace("#", " ").split()).partition(". ")[0] + "."
