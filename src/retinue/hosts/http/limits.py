"""Bounds on the server's callers."""

from retinue.core.limits import MIB

# A prompt can take six bytes of JSON for each of its own.
BODY_BYTES = 8 * MIB
"""A request's body."""
SCHEMA_BODY_BYTES = 32 * MIB
"""One that holds a schema."""
SIGN_IN_BYTES = 4096
"""The sign-in form."""
# For a request's head, for its body, and for a client to take one piece of the response
STALL_SECONDS = 20.0
"""The wait for a request's head, for its body, and for a client to read on. An idle connection is closed
after it.
"""
# A second, for each token. Twice as many may come at once.
REQUESTS = 1000
"""A token's requests a second, without `--rate`. Twice as many may come at once."""
# A second, from each address, with no valid token
REFUSALS = 20
"""An address's requests a second with no valid token, likewise."""

# For requests at a time, besides one for each generation
THREADS = 32
"""Threads for requests and the queue's worker. Generations share them, and add one for each processor. More
requests wait.
"""
STREAMS = 1000
"""Open streams of events."""
HEARTBEAT_SECONDS = 10.0
"""Silence on a stream."""
PAGE_ITEMS = 50
"""A page of a list."""
MOST_PAGE_ITEMS = 500
"""The most that `limit` takes."""

WAITING_JOBS = 64
"""Generations that wait for a worker. One more gets 429."""
JOB_SECONDS = 120
"""One generation, without `--job-seconds`."""
# Of generated files that are kept in memory
RECENT_BYTES = 32 * MIB
"""Cached results that stay in memory."""
# For requests under way, once the server stops
SHUTDOWN_SECONDS = 5
"""The wait for requests under way, as the server stops."""

# What one page of the console shows
SHOWN_EVENTS = 500
"""Events on one page of the console."""
SHOWN_CHARACTERS = 20_000
"""One text there. What is to be approved is shown whole."""
SHOWN_DIFFS = 50
"""Changed files there."""
SHOWN_LINES = 5000
"""Lines of code, and of schema, side by side."""
CHART_BARS = 120
"""Bars in a chart. More requests share them."""
