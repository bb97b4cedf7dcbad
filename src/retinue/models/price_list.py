"""Reads the price list that comes with genai-prices. It never uses the network."""

import re
import sys
from ast import literal_eval
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, time
from decimal import Decimal

import msgspec
from genai_prices import Usage, calc_price
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, StartDateConstraint, TieredPrices

from retinue.core.ports.models import Price

# Only their makers can serve these, so a reseller's price is close to the maker's. Open weights are not.
_PROPRIETARY = re.compile(r"claude-|gpt-\d|o\d|gemini-|grok-")
_DEARER = ("priority", "fast", "ultrafast", "performance")


def main() -> None:
    sys.stdout.buffer.write(msgspec.json.encode(look_up(*literal_eval(sys.stdin.read()))))


def look_up(
    vendor: str, model: str, url: str | None, service: Mapping[str, str]
) -> tuple[tuple[Price, ...], float | None]:
    """Return today's prices and the time of their next announced change.

    A known `url` overrules `vendor`. `service` has the options that change the rates, such as `service_tier`.
    """
    if url:
        with suppress(LookupError):
            vendor = get_snapshot().find_provider(None, None, url).id
    if not (listed := _find(vendor, model)):
        return (), None
    now = datetime.now(UTC)
    for name, value in service.items():
        # The list gives the standard rates for a service that it lacks.
        if value in _DEARER and listed.get_prices(now, {name: value}) == listed.get_prices(now):
            return (), _next_change(listed, now)
    # Where the price depends on the hour, a budget is safe only with the highest.
    hourly = (_tiers(listed.get_prices(now.replace(hour=hour), service)) for hour in range(24))
    return max(hourly, key=lambda tiers: [tier.output for tier in tiers]), _next_change(listed, now)


def _find(vendor: str, model: str) -> ModelInfo | None:
    """Find a model in the vendor's list, or else in its maker's."""
    name = model.rpartition("/")[2]  # Gateways put the maker first, and an ARN ends in the model.
    places: list[tuple[str | None, str]] = [(vendor, model)]
    if model.startswith("arn:"):
        places.append((vendor, name))
    if _PROPRIETARY.match(name):
        places.append((None, name))
    for provider, reference in places:
        with suppress(LookupError):
            return calc_price(Usage(), reference, provider_id=provider).model
    return None


def _tiers(price: ModelPrice) -> tuple[Price, ...]:
    if price == ModelPrice():
        return (Price(0, 0),)
    rates = (price.input_mtok, price.output_mtok, price.cache_read_mtok, price.cache_write_mtok)
    starts = {tier.start for rate in rates if isinstance(rate, TieredPrices) for tier in rate.tiers}
    tiers = []
    for above in sorted({0, *starts}):
        fresh, output, cache_read, cache_write = (_rate_above(rate, above) for rate in rates)
        if fresh is None or output is None:
            return ()
        tiers.append(Price(fresh, output, cache_read, cache_write, above))
    return tuple(tiers)


def _rate_above(rate: Decimal | TieredPrices | None, tokens: int) -> float | None:
    if isinstance(rate, TieredPrices):
        rate = next((tier.price for tier in reversed(rate.tiers) if tier.start <= tokens), rate.base)
    return None if rate is None else float(rate)


def _next_change(listed: ModelInfo, now: datetime) -> float | None:
    rules = [price.constraint for price in listed.prices] if isinstance(listed.prices, list) else []
    rules += [variant.constraint for variant in listed.price_variants or ()]
    days = [
        rule.start_date for rule in rules if isinstance(rule, StartDateConstraint) and not rule.active(now)
    ]
    return datetime.combine(min(days), time(), UTC).timestamp() if days else None
