"""Command groups that run their `list` when they are given no subcommand."""

from collections.abc import Callable

import click

from retinue.hosts.cli.output import json_option


def listing_group(function: Callable[[], None], cls: type[click.Group] = click.Group) -> click.Group:
    """Make a group with the function's name and help. It needs a subcommand `list`."""

    @click.group(function.__name__, cls=cls, help=function.__doc__, invoke_without_command=True)
    @json_option
    @click.pass_context
    def group(context: click.Context, as_json: bool) -> None:
        if context.invoked_subcommand is None:
            context.invoke(group.commands["list"], as_json=as_json)
        elif as_json:
            context.default_map = {context.invoked_subcommand: {"as_json": True}}

    return group
