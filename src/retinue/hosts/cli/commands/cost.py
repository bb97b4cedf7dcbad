"""`retinue cost`."""

from datetime import datetime
from pathlib import Path

import click

from retinue.core.wording import counted, money
from retinue.hosts.cli.output import emit_json, emit_table, json_option, tell
from retinue.hosts.cli.periods import since_option
from retinue.hosts.cli.wording import clock
from retinue.services.context.app import AppContext
from retinue.services.history.costs import DEFAULT_GROUPS, GROUPS, CostRow, cost_report


@click.command()
@click.option(
    "--by",
    metavar="NAMES",
    default=",".join(DEFAULT_GROUPS),
    help=f"Any of {','.join(GROUPS)}. Default: {','.join(DEFAULT_GROUPS)}.",
)
@since_option("Count only from then")
@click.option("--all", "everywhere", is_flag=True, help="Include every workspace, as `--by workspace` does.")
@json_option
def cost(by: str, since: datetime | None, everywhere: bool, as_json: bool) -> None:
    """Add up what this workspace's runs have spent, including those that were pruned."""
    names = list(dict.fromkeys(name.strip() for name in by.split(",")))
    with AppContext(Path()) as app:
        found = cost_report(app, names, since, everywhere=everywhere)
    period = f" since {clock(found.since)}" if found.since else ""
    if as_json:
        emit_json(found)
        return
    if not found.rows:
        tell(f"Nothing has been spent{period}.")
        return
    total = found.total
    rows = [[*(str(getattr(row, name)) for name in names), *_figures(row)] for row in found.rows]
    rows.append(["total", *[""] * (len(names) - 1), *_figures(total)])
    heading = [*map(str.upper, names), "INPUT", "CACHED", "OUTPUT", "BILLED", "BY LOGIN"]
    width = len(heading) if total.login_tokens else -1
    emit_table(heading[:width], [row[:width] for row in rows])
    if period:
        tell(f"Counted{period}.")
    if total.login_tokens:
        tell("What a login's subscription covers is shown at list prices, and is not billed.")
    if estimated := total.estimated_cost + total.estimated_login_cost:
        tell(f"An amount with ~ includes an estimate. Those add up to {money(estimated)}.")


def _figures(row: CostRow) -> list[str]:
    billed = [money(row.cost, is_estimate=bool(row.estimated_cost))] if row.cost else []
    if row.unpriced_tokens:
        billed.append(counted(row.unpriced_tokens, "unpriced token"))
    login = counted(row.login_tokens, "token") if row.login_tokens else ""
    if row.login_cost:
        login = money(row.login_cost, is_estimate=bool(row.estimated_login_cost))
    tokens = (f"{count:,}" for count in (row.input_tokens, row.cached_tokens, row.output_tokens))
    return [*tokens, " + ".join(billed) or money(0), login]
