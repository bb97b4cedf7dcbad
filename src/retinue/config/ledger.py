"""Where the ledger is. Every command asks, so this loads none of the other settings."""

import os
import re
from pathlib import Path

from msgspec import Struct

from retinue.system.folders import CONFIG_FILE

SCHEMES = ("postgresql://", "postgres://")
_SETTING = re.compile(r"^[^\w#]*ledger\W*=", re.I | re.M)


class _Choice(Struct):
    ledger: str | None = None


def ledger_address(folder: Path) -> str | None:
    """None for the file in the state folder."""
    if not os.path.lexists(folder / CONFIG_FILE):
        return None
    from retinue.config.source import Source

    source = Source.read(folder / CONFIG_FILE)
    # So that a fault elsewhere in the file keeps nobody from looking at their runs.
    if not _SETTING.search(source.text):
        return None
    if (address := source.toml(_Choice).ledger) is None:
        from retinue.config.user import UserConfig

        UserConfig.load(folder)  # It refuses the key where it is below a table, or in another case.
    elif not address.startswith(SCHEMES):
        hint = "Give postgresql://USER@HOST/DATABASE, or leave it out for a ledger on this machine."
        raise source.error(["ledger"], "this is no PostgreSQL address.", hint)
    return address
