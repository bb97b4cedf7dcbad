"""The prices of models. genai-prices is slow to import, so each result is cached in a small file."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec.structs import astuple

from retinue.core.digests import digest_of
from retinue.core.errors import UsageError
from retinue.core.ports.models import ModelSettings, Price
from retinue.models.clouds.addresses import vertex_location
from retinue.models.kinds import KINDS, VERTEX, split_model
from retinue.models.limits import PRICE_LIST_SECONDS
from retinue.system.files import write_atomically

_SERVICE_OPTIONS = ("service_tier", "speed")
_TIERS = ("flex", "priority", "fast", "ultrafast")
# The list has the rates of Vertex's global endpoint, and of Anthropic's when it may serve from anywhere.
_REGIONAL_PREMIUM = 1.1


class _CachedPrices(msgspec.Struct, frozen=True):
    library: str
    prices: tuple[Price, ...]
    until: float | None
    """When an announced change of price takes effect."""


def prices_of(
    settings: ModelSettings, cache: Path, environ: Mapping[str, str] = {}, served_at: str | None = None
) -> tuple[Price, ...]:
    """Return one price for each size of request, or none if the price is unknown.

    `served_at` is the service tier that a reply names, which overrules the one that was asked for.
    """
    if settings.price is not None:
        return (settings.price,)
    kind, model = split_model(settings.model)
    vendor = KINDS[kind].vendor if kind in KINDS else None
    if vendor is None:
        return (Price(0, 0),)

    service = {name: str(settings.options[name]) for name in _SERVICE_OPTIONS if name in settings.options}
    if served_at == "default":
        service.pop("service_tier", None)
    elif served_at in _TIERS:
        service["service_tier"] = served_at
    prices = _listed(ascii([vendor, model, settings.base_url, service]), cache)
    return tuple(map(_with_premium, prices)) if _is_regional(settings, environ) else prices


def _is_regional(settings: ModelSettings, environ: Mapping[str, str]) -> bool:
    kind, model = split_model(settings.model)
    if kind == VERTEX and "claude" in model:
        with suppress(UsageError):  # The request reports it.
            return vertex_location(settings, environ) != "global"
    return settings.options.get("inference_geo") == "us"


def _with_premium(price: Price) -> Price:
    *rates, above = astuple(price)
    fresh, output, cache_read, cache_write = (rate and rate * _REGIONAL_PREMIUM for rate in rates)
    return Price(fresh, output, cache_read, cache_write, above)


def _listed(query: str, cache: Path) -> tuple[Price, ...]:
    """Return the listed prices. `query` is the arguments of `price_list.look_up`, as a literal."""
    library = _library_stamp()
    path = cache / "prices" / f"{digest_of(query)[:32]}.json"
    with suppress(OSError, ValueError, RecursionError):
        cached = msgspec.json.decode(path.read_bytes(), type=_CachedPrices)
        if cached.library == library and (cached.until is None or time.time() < cached.until):
            return cached.prices

    if not (found := _look_up(query)):
        return ()
    entry = _CachedPrices(library, *found)
    with suppress(OSError):
        write_atomically(path, msgspec.json.encode(entry))
    return entry.prices


def _look_up(query: str) -> tuple[tuple[Price, ...], float | None] | None:
    """Look a price up in a child process, and return None if that fails.

    In this process, the library's 14 MB would stay in memory for the whole run.
    """
    import subprocess

    from retinue.system.interpreter import python_command

    command = python_command("retinue.models.price_list")
    try:
        printed = subprocess.check_output(
            command, input=query.encode(), stderr=subprocess.DEVNULL, timeout=PRICE_LIST_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return msgspec.json.decode(printed, type=tuple[tuple[Price, ...], float | None])


def _library_stamp() -> str:
    """Return a stamp that changes when genai-prices is upgraded, without importing it or its metadata."""
    spec = find_spec("genai_prices")
    assert spec and spec.origin
    status = os.stat(spec.origin)
    return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}"
