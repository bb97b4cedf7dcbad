"""`retinue providers`."""

import asyncio
from pathlib import Path

import click
import msgspec

from retinue.hosts.cli.output import emit, emit_json, emit_table, json_option
from retinue.services.admin.providers import Readiness, probe_providers
from retinue.services.context.app import AppContext
from retinue.system.terminal import visible


@click.command()
@click.argument("names", nargs=-1)
@json_option
def providers(names: tuple[str, ...], as_json: bool) -> None:
    """Show which providers are ready and what pays for them, and what the others need.

    Each installed program is started, and sent no prompt.
    """
    with AppContext(Path()) as app:
        found = asyncio.run(probe_providers(app, names))
    if as_json:
        emit_json(msgspec.to_builtins(found, order="deterministic"))
        return
    rows = [
        [
            each.id,
            "ready" if each.ready else "not ready",
            each.version or "",
            each.payer or "",
            _abilities(each),
        ]
        for each in found
    ]
    emit_table(["PROVIDER", "STATE", "VERSION", "PAYS", "CAN"], rows)
    for each in found:
        for blocker in [blocker for blocker in each.blockers if blocker.known] or each.blockers:
            emit(visible(f"\n{each.id}: {blocker.detail}\n  {blocker.hint}"))


def _abilities(provider: Readiness) -> str:
    capabilities = provider.capabilities
    abilities = {
        "continue": capabilities.continues,
        "steer": capabilities.steer,
        "ask first": capabilities.asks,
    }
    abilities |= {f"budget {name}": name in capabilities.enforceable for name in ("tokens", "cost")}
    return ", ".join(name for name, has in abilities.items() if has)
