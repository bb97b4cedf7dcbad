"""`retinue tokens`."""

from pathlib import Path

import click
import msgspec

from retinue.config.workspace import Workspace
from retinue.core.runs.run import short
from retinue.core.tokens import Token, TokenScope
from retinue.hosts.cli.listing import listing_group
from retinue.hosts.cli.output import (
    emit_list,
    emit_removal,
    emit_result,
    json_option,
    tell,
)
from retinue.services.access import tokens as issuing
from retinue.services.context.app import AppContext
from retinue.services.history import queries


@listing_group
def tokens() -> None:
    """Create, list and revoke the tokens of `retinue serve`."""


@tokens.command()
@click.argument("name")
@click.option(
    "--scope",
    "scopes",
    type=click.Choice([scope.value for scope in TokenScope]),
    multiple=True,
    help="What it may do. Repeatable. Default: read.",
)
@click.option(
    "--workspace",
    "folders",
    type=Path,
    multiple=True,
    metavar="FOLDER",
    help="Where it is valid. Repeatable. Default: this workspace.",
)
@click.option("--all", "everywhere", is_flag=True, help="Make it valid in every workspace.")
@click.option("--days", type=click.IntRange(1, 36500), metavar="N", help="When it expires. Default: never.")
@json_option
def create(
    name: str,
    scopes: tuple[str, ...],
    folders: tuple[Path, ...],
    everywhere: bool,
    days: int | None,
    as_json: bool,
) -> None:
    """Print a new token. Only its hash is kept."""
    if everywhere and folders:
        raise click.UsageError("Give either --workspace or --all.")
    with AppContext(Path()) as app:
        workspaces = None if everywhere else list(map(Workspace.find, folders)) or [app.workspace]
        token, secret = issuing.issue(app, name, list(map(TokenScope, scopes)), workspaces, days)
    emit_result({**msgspec.to_builtins(token), "token": secret}, secret, as_json=as_json)
    tell(f"It may {', '.join(token.scopes)}. It cannot be shown again.")


@tokens.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List the tokens, sign-in links and browsers' sessions."""
    with AppContext(Path()) as app:
        found, roots = issuing.valid_tokens(app), queries.workspaces(app)

    def row(token: Token) -> list[str]:
        expires = token.expires.astimezone().strftime("%Y-%m-%d") if token.expires else "never"
        where = "all" if token.workspaces is None else ", ".join(str(roots[one]) for one in token.workspaces)
        return [short(token.id), token.name, token.kind, ",".join(token.scopes), expires, where]

    heading = ["ID", "NAME", "KIND", "SCOPES", "EXPIRES", "WORKSPACES"]
    if_empty = "There are no tokens. Make one with `retinue tokens create NAME`."
    emit_list(found, heading, row, as_json=as_json, if_empty=if_empty)


@tokens.command()
@click.argument("reference", metavar="NAME|ID")
@json_option
def revoke(reference: str, as_json: bool) -> None:
    """End a token at once, with its sessions and its open streams."""
    with AppContext(Path()) as app:
        name = issuing.revoke(app, reference)
    emit_removal(name, "revoked", f"`{name}` is revoked.", as_json=as_json)
