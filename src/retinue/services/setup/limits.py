"""Bounds on editing other programs' settings."""

from retinue.core.limits import MIB

JSON_BYTES = 32 * MIB  # Some programs keep their history beside their settings.
"""A provider's JSON settings. A larger file is left alone."""
TOML_BYTES = 1 * MIB  # TOML is read far more slowly.
"""A provider's TOML settings, likewise."""
BACKUPS = 10  # Kept for each file. The oldest go first.
"""Backups of one file. The oldest go first."""
BUSY_SECONDS = 5  # The wait for another setup to finish writing.
"""The wait for another setup to finish writing."""
