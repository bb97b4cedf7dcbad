"""Bounds on the server's callers."""

from retinue.core.limits import MIB

# A prompt can take six bytes of JSON for each of its own.
BODY_BYTES = 8 * MIB
SCHEMA_BODY_BYTES = 32 * MIB
SIGN_IN_BYTES = 4096
# For a request's head, for its body, and for a client to take one piece of the response
STALL_SECONDS = 20.0
# A second, for each token. Twice as many may come at once.
REQUESTS = 1000
# A second, from each address, with no valid token
REFUSALS = 20

# For requests at a time, besides one for each generation
THREADS = 32
STREAMS = 1000
HEARTBEAT_SECONDS = 10.0
PAGE_ITEMS = 50
MOST_PAGE_ITEMS = 500

WAITING_JOBS = 64
JOB_SECONDS = 120
# Of generated files that are kept in memory
RECENT_BYTES = 32 * MIB
# For requests under way, once the server stops
SHUTDOWN_SECONDS = 5

# What one page of the console shows
SHOWN_EVENTS = 500
SHOWN_CHARACTERS = 20_000
SHOWN_DIFFS = 50
SHOWN_LINES = 5000
CHART_BARS = 120
