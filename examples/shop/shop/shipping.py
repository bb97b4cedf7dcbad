"""Where the shop delivers, and at what cost."""

from decimal import Decimal

CARRIER = "PostNL"
FREE_SHIPPING_FROM_EUROS = 65
HEAVY_PARCEL_GRAMS = 2000
HEAVY_PARCEL_SURCHARGE = Decimal("3.00")
RATES = {"NL": Decimal("3.95"), "BE": Decimal("5.50"), "DE": Decimal("6.75")}


def shipping_cost(goods: Decimal, grams: int, country: str) -> Decimal:
    rate = RATES[country]
    if goods >= FREE_SHIPPING_FROM_EUROS:
        return Decimal(0)
    return rate + HEAVY_PARCEL_SURCHARGE if grams > HEAVY_PARCEL_GRAMS else rate
