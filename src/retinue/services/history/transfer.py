"""Moving this machine's ledger to PostgreSQL."""

from contextlib import closing

from retinue.config.ledger import SCHEMES
from retinue.core.errors import NotFoundError, StorageError, UsageError
from retinue.ledger import copying
from retinue.ledger.sqlite import LEDGER_FILE
from retinue.ledger.writer import Ledger
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run


def copy_ledger(app: AppContext, address: str | None) -> dict[str, int]:
    """Copy the SQLite ledger to `address`, or to the one in the user's settings.

    Return the rows per table.
    """
    require_outside_run(app, "copy the ledger")
    state, address = app.folders.state, address or app.reader.address
    if not (address and address.startswith(SCHEMES)):
        hint = "Give postgresql://USER@HOST/DATABASE, here or as `ledger` in config.toml."
        raise UsageError("bad_usage", "There is no PostgreSQL address to copy to.", hint)
    if not (state / LEDGER_FILE).exists():
        raise NotFoundError(
            "ledger_not_found", f"There is no {state / LEDGER_FILE}, so there is nothing to copy."
        )
    with closing(Ledger(state)) as source, closing(Ledger(state, address)) as target:
        if faults := source.problems():
            raise StorageError("ledger_damaged", f"The ledger is damaged: {faults[0]}", "Nothing was copied.")
        return copying.copy(source, target)


def is_configured(app: AppContext, address: str | None) -> bool:
    """Return whether a copy to this address is the ledger that the user's settings already name."""
    return address in (None, app.reader.address)
