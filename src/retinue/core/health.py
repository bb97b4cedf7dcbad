"""The results of `retinue doctor`."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    """The result of one health check."""

    area: str
    level: Literal["ok", "warning", "error"]
    """A warning is for what is missing or stale, and an error for what is broken."""
    message: str
    hint: str | None = None
