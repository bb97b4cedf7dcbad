"""A flag's number that need not be whole."""

from typing import Any

import click


class Amount(click.FloatRange):
    """click lets `nan` through any range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if (amount := super().convert(value, param, ctx)) != amount:
            self.fail("it is not a number.", param, ctx)
        return amount
