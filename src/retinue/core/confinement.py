"""What the user's config grants a run's commands."""

from msgspec import Struct


class Confinement(Struct, frozen=True, omit_defaults=True):
    enabled: bool = True
    writable: tuple[str, ...] = ()
    """Absolute, or from `~`."""
    ports: tuple[int, ...] = ()
