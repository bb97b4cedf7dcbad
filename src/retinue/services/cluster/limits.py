"""Bounds on a cluster."""

from retinue.core.limits import MIB

PATCH_BYTES = 64 * MIB
# For one request to Temporal
TEMPORAL_SECONDS = 5.0
# Temporal is told of a run again, in case it has lost its data.
REMINDER_SECONDS = 300.0
REMINDERS_AT_ONCE = 50
# In a task queue that nobody serves, before the ledger is asked whether the run still needs it
UNSERVED_SECONDS = 3600.0
# For a checkout that no run uses
CHECKOUT_SECONDS = 3600.0
