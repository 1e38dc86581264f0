"""The `gatekeeper` command and its subcommands."""

from importlib import import_module

import click

from gatekeeper.common.errors import quote, suggest_name

_SECTIONS = {
    "Get started": "init example policies validate",
    "Judge a model": "check explain canary unchanged",
    "Choose among models": "split crossval select",
    "Release a model": "promote rollback reject recheck rescore export keygen verify",
    "Read the record": "models history show audit ledger",
    "Work with a server": "serve token waiting approve reload",
    "Set up your tools": "plugins schema completion",
}
_SHARED_MODULES = {
    "approve": "reject waiting",
    "champions": "audit export recheck",
    "init": "policies",
    "keys": "keygen verify",
    "ledger": "history models rollback show",
    "tokens": "token",
}
"""The commands that are not in a module of their own name."""


class _Commands(click.Group):
    """A group that imports only the command that is run, and lists them by what they are for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for names in _SECTIONS.values() for name in names.split())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in self.list_commands(ctx) else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        # Click suggests only commands that are loaded, and none is.
        name, names = args[0], self.list_commands(ctx)
        if name not in names and not name.startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"No such command {quote(name)}. {suggest_name(name, names)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:<10}", _load(name).get_short_help_str(200)) for name in names.split()]
                )


def _load(name: str) -> click.Command:
    home = next((each for each, names in _SHARED_MODULES.items() if name in names.split()), name)
    found = vars(import_module(f"gatekeeper.cli.{home}")).values()
    return next(each for each in found if isinstance(each, click.Command) and each.name == name)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="model-gatekeeper")
def cli() -> None:
    """Promote a model only when it is shown to be better.

    To begin, run `gatekeeper init` on a table of your model's predictions. A command that judges
    exits 0 on a pass, 1 when a rule blocks, and 2 when it could not judge.
    """
