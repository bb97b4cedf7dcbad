"""`retinue completion`."""

import click
from click.shell_completion import get_completion_class

from retinue.hosts.cli.output import emit


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, agents and runs in a shell."""
    script = get_completion_class(shell)
    assert script
    emit(script(context.find_root().command, {}, "retinue", "_RETINUE_COMPLETE").source())
