"""The type of a numeric flag. It is apart from `options`, which `retinue runs` has no need to import."""

from typing import Any

import click


class Amount(click.FloatRange):
    """A range of floats that refuses `nan`, which click lets through any range."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        amount = super().convert(value, param, ctx)
        if amount != amount:
            self.fail("it is not a number.", param, ctx)
        return amount
