"""Finding the ledger's address. Every command needs it, so none of the other settings are loaded."""

import os
import re
from pathlib import Path

from msgspec import Struct

from retinue.system.folders import CONFIG_FILE

SCHEMES = ("postgresql://", "postgres://")
_SETTING = re.compile(r"^[^\w#]*ledger\W*=", re.I | re.M)


class _LedgerSetting(Struct):
    ledger: str | None = None


def ledger_address(folder: Path) -> str | None:
    """Return the configured PostgreSQL address, or None for the SQLite file in the state folder."""
    if not os.path.lexists(folder / CONFIG_FILE):
        return None
    from retinue.config.source import Source

    source = Source.read(folder / CONFIG_FILE)
    # An error elsewhere in the file must not keep the user from looking at their runs.
    if not _SETTING.search(source.text):
        return None
    if (address := source.toml(_LedgerSetting).ledger) is None:
        from retinue.config.user import UserConfig

        UserConfig.load(folder)  # This refuses the key if it is inside a table or in another letter case.
    elif not address.startswith(SCHEMES):
        hint = "Give postgresql://USER@HOST/DATABASE, or leave it out for a ledger on this machine."
        raise source.error(["ledger"], "this is not a PostgreSQL address.", hint)
    return address
