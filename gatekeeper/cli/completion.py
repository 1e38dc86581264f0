"""`gatekeeper completion`."""

import click

from gatekeeper.cli.judging import echo


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the tab-completion script for a shell.

    \b
    bash, in ~/.bashrc:   eval "$(gatekeeper completion bash)"
    zsh, after compinit:  eval "$(gatekeeper completion zsh)"
    fish, in config.fish: gatekeeper completion fish | source
    """
    from click.shell_completion import get_completion_class

    script = get_completion_class(shell)
    assert script is not None
    root = context.find_root().command
    echo(script(root, {}, "gatekeeper", "_GATEKEEPER_COMPLETE").source(), exact=True)
