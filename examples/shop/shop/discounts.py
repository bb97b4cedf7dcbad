"""Discount codes. They apply to the goods, never to shipping."""

from decimal import Decimal

PERCENT_OFF = {"WELCOME": 10, "HARVEST": 15, "STAFF": 35}


def discount(goods: Decimal, code: str | None) -> Decimal:
    if code is None:
        return Decimal(0)
    return round(goods * PERCENT_OFF[code] / 100, 2)
