"""Bounds on a cluster."""

from retinue.core.limits import MIB

PATCH_BYTES = 64 * MIB
"""A run's patch. Larger changes stay on the worker's branch."""
# For one request to Temporal
TEMPORAL_SECONDS = 5.0
"""One request to Temporal."""
# Temporal is told of a run again, in case it has lost its data.
REMINDER_SECONDS = 300.0
"""The time after which Temporal is told of an open run again."""
REMINDERS_AT_ONCE = 50
"""Runs that a worker tells it of at a time."""
# In a task queue that nobody serves, before the ledger is asked whether the run still needs it
UNSERVED_SECONDS = 3600.0
"""A run's wait in a task queue, before the ledger is asked whether it still needs it."""
# For a checkout that no run uses
CHECKOUT_SECONDS = 3600.0
"""How long a worker keeps a checkout that no run uses."""
