"""The `--since` flag."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import click


def since_option(meaning: str, default: str | None = None) -> Callable[[Any], Any]:
    def convert(context: click.Context, parameter: click.Parameter, value: str | None) -> datetime | None:
        if value is None or context.resilient_parsing:
            return None
        from retinue.services.history.periods import start_of

        return start_of(value)

    text = f"{meaning}: 12h, 7d, yesterday, 18:00 or 2026-03-01." + (
        f" Default: {default}." if default else ""
    )
    return click.option("--since", metavar="WHEN", default=default, callback=convert, help=text)
