"""The bytes that a verdict is signed for, and how a deployed model differs from them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from gatekeeper.common.errors import quote_list
from gatekeeper.common.files import file_digest, files_under, unreadable


@dataclass(frozen=True)
class Contents:
    """Names start at the deepest folder that holds the whole model, so it can be moved."""

    digests: dict[str, str]
    folders: list[str]
    """The folders that were taken whole, in which any further file is a change."""


def hash_contents(paths: Sequence[Path]) -> Contents:
    paths = [_absolute(path) for path in paths]
    root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths]))
    return Contents(
        {name: file_digest(root / name) for name in _names(paths, root)},
        [path.relative_to(root).as_posix() for path in dict.fromkeys(paths) if path.is_dir()],
    )


def differences(signed: Contents, model: Path) -> list[str]:
    """List how `model` differs from what was signed.

    `model` may be the folder, or one file in its place.
    """
    model = _absolute(model)
    if model.is_dir():
        return list(_compared(signed, model, ["."]))
    digest = file_digest(model)
    names = [name for name, each in signed.digests.items() if each == digest]
    if not names:
        return [f"its SHA-256, {digest}, is not that of any file that was judged"]
    if len(signed.digests) == 1:  # a model of one file may go by any name
        return []
    found = []
    for name in names:
        root = _absolute(model.joinpath(*[os.pardir] * len(PurePosixPath(name).parts)))
        # The main file may be renamed. It finds the others by name, so those may not.
        main = name == next(iter(signed.digests)) and "." not in signed.folders
        found.append(list(_compared(signed, root, signed.folders, name if main else None)))
    return min(found, key=len)


def _compared(
    signed: Contents, root: Path, whole: Iterable[str], known: str | None = None
) -> Iterator[str]:
    """Yield each file that differs from the signed one.

    `known` names a file that has been compared already.
    """
    expected = {name: digest for name, digest in signed.digests.items() if name != known}
    missing = {name: None for name in expected if not (root / name).is_file()}
    changed = [n for n in expected if n not in missing and file_digest(root / n) != expected[n]]
    present = _names([root / name for name in whole if (root / name).is_dir()], root)
    added = [name for name in present if name not in signed.digests]
    for what, names in (("changed", changed), ("missing", list(missing)), ("added", added)):
        if names:
            yield f"{what}: {quote_list(names)}"


def _names(paths: Sequence[Path], root: Path) -> list[str]:
    try:
        return list(dict.fromkeys(f.relative_to(root).as_posix() for f in files_under(paths)))
    except OSError as error:
        raise unreadable(error, root) from error


def _absolute(path: Path) -> Path:
    # Links are not followed: a model finds its other files by the names that it was given.
    return Path(os.path.abspath(path))  # noqa: PTH100
