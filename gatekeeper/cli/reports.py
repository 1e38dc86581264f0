"""Report files. One from an earlier run never survives, and an input is never overwritten."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gatekeeper.cli.attesting import Attestation
from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.files import holds_json_rows
from gatekeeper.common.passwords import hide_secrets
from gatekeeper.common.paths import expect_output
from gatekeeper.common.source import restore_address
from gatekeeper.report.formats import FORMAT_OF_SUFFIX, render

if TYPE_CHECKING:
    from gatekeeper.results.verdict import Verdict


class Reports:
    """The report files of one run, and its attestation."""

    def __init__(self, paths: Iterable[Path], attestation: Attestation | None = None) -> None:
        self._paths = list(dict.fromkeys(paths))
        self._faults: list[Fault] = []
        for path in list(self._paths):
            with self._refusing(path):
                if cause := _find_obstacle(path):
                    raise GatekeeperError(Fault(cause, _show(path)))
        self._attestation = attestation
        if attestation:
            self.spare([attestation.key])
            try:
                expect_output(attestation.path)
                attestation.discard()
                if attestation.path.resolve() in [path.resolve() for path in self._paths]:
                    cause = "this is named for both a report and the attestation. Choose another."
                    raise GatekeeperError(Fault(cause, str(attestation.path)))
            except GatekeeperError as error:
                self._attestation = None
                self._faults += error.faults

    @property
    def illustrated(self) -> bool:
        """Whether one of them has pictures, for which the run must gather aggregates."""
        return any(FORMAT_OF_SUFFIX[path.suffix.lower()] == "html" for path in self._paths)

    def spare(self, inputs: Iterable[str | Path | None]) -> None:
        """Refuse any report whose path is one of `inputs`."""
        for path in (Path(each) for each in inputs if each):
            for report in list(self._paths):
                with suppress(OSError):
                    if report == path or report.samefile(path):
                        self._refuse(
                            report,
                            "this is an input, so it is not overwritten. Choose another name.",
                        )

    def clear(self) -> None:
        """Remove earlier reports before the work starts, so that not even a kill leaves one."""
        for path in list(self._paths):
            with self._refusing(path):
                _replace(path, lambda: None)
        if self._faults:
            raise GatekeeperError(*self._faults)
        self._attest(lambda _: None)

    def write(self, verdict: "Verdict") -> None:
        """Write every report, and then the attestation.

        A report that cannot be written is an error, and is not tried again.
        """
        before = len(self._faults)
        for path in list(self._paths):
            try:
                with self._refusing(path):
                    _replace(path, partial(render, verdict, FORMAT_OF_SUFFIX[path.suffix.lower()]))
            except BaseException:
                self._paths.remove(path)
                raise
        if len(self._faults) > before:
            raise GatekeeperError(*self._faults[before:])
        # Last, and again for any later error, so that a signed pass never outlives an exit of 2.
        self._attest(lambda attestation: attestation.text(verdict))

    def _attest(self, text: Callable[[Attestation], str | None]) -> None:
        attestation, self._attestation = self._attestation, None
        if attestation:
            try:
                _replace(attestation.path, partial(text, attestation))
            except OSError as error:
                cause = f"cannot write the attestation: {error.strerror}."
                raise GatekeeperError(Fault(cause, str(attestation.path))) from error
            self._attestation = attestation

    def _refuse(self, path: Path, cause: str) -> None:
        self._paths.remove(path)
        self._faults.append(Fault(cause, _show(path)))

    @contextmanager
    def _refusing(self, path: Path) -> Iterator[None]:
        """Record a failure to use this path as a fault, and write nothing more to it."""
        try:
            yield
        except OSError as error:
            self._refuse(path, f"cannot write the report: {error.strerror}.")
        except GatekeeperError as error:
            self._paths.remove(path)
            self._faults += error.faults


def append_step_summary(verdict: "Verdict") -> None:
    """Add to the job's page on GitHub, in the room that the step's earlier commands have left."""
    from gatekeeper.report.github import step_summary

    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return
    try:
        with Path(name).open("ab") as file:
            file.write(step_summary(verdict, os.fstat(file.fileno()).st_size).encode())
    except OSError as error:
        cause = f"cannot add to the step summary (GITHUB_STEP_SUMMARY): {error.strerror}."
        raise GatekeeperError(Fault(cause, name)) from error


def _replace(path: Path, text: Callable[[], str | None]) -> None:
    """Replace a file, so that no reader sees half of it.

    The old file goes first, and the new one, if there is any text, appears whole.
    """
    if address := restore_address(path):
        from gatekeeper.cli.stored_reports import replace_object

        replace_object(address, text)
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        content = text()
        # Written even if it is not kept, which shows early whether the folder takes files.
        draft.write_text(f"{content or ''}\n", encoding="utf-8")
        if content is not None:
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _show(path: Path) -> str:
    return hide_secrets(restore_address(path) or str(path))


def _find_obstacle(path: Path) -> str | None:
    """Return why a report must not be written to this path, or None if it may be."""
    if (address := restore_address(path)) is None:
        expect_output(path)
    if path.suffix.lower() not in FORMAT_OF_SUFFIX:
        return f"a report's suffix must be one of {', '.join(FORMAT_OF_SUFFIX)}."
    if address is None:
        return _describe_input(path)
    from gatekeeper.cli.stored_reports import inspect_object

    return inspect_object(address, _describe_input) if path.suffix.lower() == ".json" else None


def _describe_input(path: Path) -> str | None:
    is_table = path.suffix.lower() == ".json" and holds_json_rows(path)
    noun = "manifest" if _is_manifest(path) else "table" if is_table else None
    return noun and f"this is a {noun}, so it is not overwritten. Choose another name."


def _is_manifest(path: Path) -> bool:
    """Say whether a file looks like a manifest.

    A broken policy may hide that it is the baseline.
    """
    try:
        content = json.loads(path.read_bytes()) if path.stat().st_size < 2**20 else None
    except (OSError, ValueError, RecursionError):
        return False
    return isinstance(content, dict) and "name" in content and "verdict" not in content
