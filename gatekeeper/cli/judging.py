"""What the commands that give a verdict share: options, output and exit codes."""

import errno
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gatekeeper.cli.attesting import Attestation
from gatekeeper.cli.options import ANY_PATH, F, make_format_option, plugin_option, policy_option
from gatekeeper.cli.reports import Reports, append_step_summary
from gatekeeper.cli.startup import tune
from gatekeeper.cli.terminal import (
    discard_stream,
    expect_stdout,
    lost_stdout,
    raise_on_termination,
    reserve_stdout,
    show_progress,
)
from gatekeeper.common.errors import GatekeeperError
from gatekeeper.common.passwords import mask_passwords
from gatekeeper.common.paths import expect_utf8, symlink_loop
from gatekeeper.report.formats import FORMAT_OF_SUFFIX, STDOUT_FORMATS, render

if TYPE_CHECKING:
    from gatekeeper.results.verdict import Verdict

EXIT_CODES = {"pass": 0, "fail": 1, "error": 2, "wait": 3}
_NOT_YET = 3
"""The exit code of an approval that is not the last, so that no job deploys on it."""


def output_options(command: F) -> F:
    report_option = click.option(
        "--report",
        "report_paths",
        multiple=True,
        type=ANY_PATH,
        help="Also write a report, in the format that its suffix names: "
        f"{', '.join(FORMAT_OF_SUFFIX)}. Repeatable.",
    )
    return make_format_option(STDOUT_FORMATS)(report_option(command))


def judging_options(command: F) -> F:
    options: list[Callable[[F], F]] = [
        policy_option,
        click.option(
            "--baseline",
            type=click.Path(readable=False),
            metavar="X",
            help="The model to compare with, in place of the policy's: a manifest, a table, "
            "models:/NAME/3, 'ledger' (the champion) or 'trivial' (the best constant "
            "prediction, for a first model).",
        ),
        output_options,
        plugin_option,
        click.option(
            "--ledger",
            metavar="URL",
            help="Record the verdict in this ledger: a SQLite file or a PostgreSQL URL. You can "
            "also set GATEKEEPER_LEDGER.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


class JudgingCommand(click.Command):
    """A mistyped command line is an error verdict too, in the format and files asked for."""

    @staticmethod
    def blank() -> "Verdict":
        """Return an error verdict in the shape that this command's readers expect."""
        from gatekeeper.results.verdict import Verdict

        return Verdict(verdict="error")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = [part for word in args for part in word.split("=", word.startswith("--"))]
        try:
            for word in words:
                expect_utf8(word)
            return super().parse_args(ctx, args)
        except GatekeeperError as error:
            cause = error
        except click.UsageError as error:
            cause = GatekeeperError(
                f"{error.format_message()} See `{ctx.command_path} --help`.", code="usage"
            )
        pairs = list(zip(["", *words], words, strict=False))
        formats = [word for flag, word in pairs if flag == "--format" and word in STDOUT_FORMATS]
        known = {flag for parameter in self.params for flag in parameter.opts}
        paths = {flag: Path(word) for flag, word in pairs if flag in known}
        if words[-1:] == ["--sign"] and "--sign" in known:  # as from an empty variable
            paths["--sign"] = Path()
        reports = Reports(
            (Path(word) for flag, word in pairs if flag == "--report"),
            Attestation.asked(paths.get("--sign"), paths.get("--attestation")),
        )
        reports.spare(word for flag, word in pairs if flag != "--report")
        format_name = formats[-1] if formats else "text"
        code = deliver(lambda: _errored(self.blank(), cause), format_name, reports)
        raise click.exceptions.Exit(code)


def deliver(
    judge: Callable[[], "Verdict"],
    format_name: str,
    reports: Reports,
    blank: Callable[[], "Verdict"] = JudgingCommand.blank,
) -> int:
    """Get a verdict whatever happens, write it everywhere that it was asked for, give the exit."""
    try:
        tune()
        expect_stdout()
        with raise_on_termination(), reserve_stdout(), show_progress():
            verdict = judge()
    except BaseException as error:  # even a plugin's sys.exit(0) must not look like a pass
        verdict = _errored(blank(), error)
    verdict = _send(verdict, reports.write, reports)
    if format_name == "github":
        verdict = _send(verdict, append_step_summary, reports)
    verdict = _send(verdict, partial(_print, format_name), reports)
    # An error is a diagnostic, so in text it goes to stderr; other formats repeat it there.
    if verdict.verdict == "error":
        echo(render(verdict, "text"), err=True)
    if verdict.passed and verdict.ledger and verdict.ledger.approvals_needed:
        return _NOT_YET
    return EXIT_CODES[verdict.word]


def _print(format_name: str, verdict: "Verdict") -> None:
    if format_name != "text" or verdict.verdict != "error":
        echo(render(verdict, format_name), exact=format_name != "text")


def _send(verdict: "Verdict", output: Callable[["Verdict"], None], reports: Reports) -> "Verdict":
    """Give `output` the verdict, and return the verdict that the reports now hold.

    If it fails, that is an error, unless the ledger has the verdict already: a record cannot be
    taken back, so the exit code and the other reports must follow it.
    """
    try:
        with raise_on_termination():
            output(verdict)
    except BaseException as error:
        if verdict.ledger is None or verdict.verdict == "error":
            verdict = _errored(verdict, error)
        else:
            _warn_recorded(as_error(error))
        # This ends, since a file that has failed is not tried again.
        return _send(verdict, reports.write, reports)
    return verdict


def _warn_recorded(error: GatekeeperError) -> None:
    said = f"error: {error}\nThe ledger has recorded the result, so it stands. See `history`."
    echo(mask_passwords(said), err=True)


def echo_recorded(text: str) -> None:
    """Print the result of a change to the ledger, which a failure to print does not undo."""
    try:
        echo(text)
    except GatekeeperError as error:
        _warn_recorded(error)


def echo(text: str, *, err: bool = False, exact: bool = False) -> None:
    """Print whatever the locale. Formats that programs read are `exact`: always UTF-8."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    shown = text.encode() if exact else text.encode(encoding, "backslashreplace").decode(encoding)
    try:
        click.echo(shown, err=err, color=False if os.environ.get("NO_COLOR") else None)
    except OSError as error:
        # A broken pipe is a reader that has seen enough; the exit code must still be right.
        if not err and not isinstance(error, BrokenPipeError):
            raise lost_stdout(error) from error
        discard_stream(2 if err else 1)


def as_error(error: BaseException) -> GatekeeperError:
    if isinstance(error, GatekeeperError):
        return error
    if isinstance(error, KeyboardInterrupt | click.Abort):
        return GatekeeperError("Interrupted before there was a verdict.", code="interrupted")
    if isinstance(error, MemoryError):
        return GatekeeperError(
            "Out of memory. Use fewer rows or columns, or a larger machine.", code="out_of_memory"
        )
    # `Path.resolve` raises a RuntimeError in place of the system's error.
    for each in (error, error.__context__):
        if isinstance(each, OSError) and each.errno == errno.ELOOP:
            return symlink_loop(each.filename)
    if os.environ.get("GATEKEEPER_DEBUG"):
        sys.excepthook(type(error), error, error.__traceback__)
    return GatekeeperError(
        f"Internal error: {type(error).__name__}: {error}. This is a bug in Gatekeeper. Run again "
        "with GATEKEEPER_DEBUG=1, and report the output.",
        code="internal_error",
    )


def _errored(verdict: "Verdict", error: BaseException) -> "Verdict":
    from gatekeeper.results.verdict import add_error

    return add_error(verdict, as_error(error))
