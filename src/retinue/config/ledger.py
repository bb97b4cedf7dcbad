"""Where the ledger is. Every command asks, so this loads none of the other settings."""

import os
from pathlib import Path

from msgspec import Struct

from retinue.system.folders import CONFIG_FILE

SCHEMES = ("postgresql://", "postgres://")


class _Choice(Struct):
    ledger: str | None = None


def ledger_address(folder: Path) -> str | None:
    """None for the file in the state folder."""
    if not os.path.lexists(folder / CONFIG_FILE):
        return None
    from retinue.config.source import Source

    source = Source.read(folder / CONFIG_FILE)
    # So that a fault elsewhere in the file keeps nobody from looking at their runs.
    address = source.toml(_Choice).ledger if "ledger" in source.text else None
    if address is not None and not address.startswith(SCHEMES):
        hint = "Give postgresql://USER@HOST/DATABASE, or leave it out for a ledger on this machine."
        raise source.error(["ledger"], "this is no PostgreSQL address.", hint)
    return address
