"""The `gatekeeper` command and its subcommands."""

import click

from gatekeeper.cli.approve import approve, reject, waiting
from gatekeeper.cli.canary import canary
from gatekeeper.cli.champions import audit, export, recheck
from gatekeeper.cli.check import check
from gatekeeper.cli.completion import completion
from gatekeeper.cli.crossval import crossval
from gatekeeper.cli.example import example
from gatekeeper.cli.explain import explain
from gatekeeper.cli.init import init, policies
from gatekeeper.cli.keys import keygen, verify
from gatekeeper.cli.ledger import history, ledger_commands, models, rollback, show
from gatekeeper.cli.plugins import plugins
from gatekeeper.cli.promote import promote
from gatekeeper.cli.reload import reload
from gatekeeper.cli.rescore import rescore
from gatekeeper.cli.schema import schema
from gatekeeper.cli.select import select
from gatekeeper.cli.serve import serve
from gatekeeper.cli.split import split
from gatekeeper.cli.tokens import token_commands
from gatekeeper.cli.unchanged import unchanged
from gatekeeper.cli.validate import validate

_SECTIONS: dict[str, list[click.Command]] = {
    "Get started": [init, example, policies, validate],
    "Judge a model": [check, explain, canary, unchanged],
    "Choose among models": [split, crossval, select],
    "Release a model": [promote, rollback, reject, recheck, rescore, export, keygen, verify],
    "Read the record": [models, history, show, audit, ledger_commands],
    "Work with a server": [serve, token_commands, waiting, approve, reload],
    "Set up your tools": [plugins, schema, completion],
}


class _SectionedGroup(click.Group):
    """A group whose help lists its commands by what they are for."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{each.name:<10}", each.get_short_help_str(200)) for each in commands]
                )


@click.group(
    cls=_SectionedGroup,
    commands=[command for section in _SECTIONS.values() for command in section],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="model-gatekeeper")
def cli() -> None:
    """Promote a model only when it is shown to be better.

    To begin, run `gatekeeper init` on a table of your model's predictions. A command that judges
    exits 0 on a pass, 1 when a rule blocks, and 2 when it could not judge.
    """
