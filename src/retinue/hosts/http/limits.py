"""Bounds on the server's callers."""

from retinue.core.limits import MIB

BODY_BYTES = 8 * MIB
"""A larger request body gets 413. A prompt can take six bytes of JSON for each of its own."""
SCHEMA_BODY_BYTES = 32 * MIB
"""A request body that holds a schema may be this large. A larger one gets 413."""
SIGN_IN_BYTES = 4096
"""A larger sign-in form gets 413."""
STALL_SECONDS = 20.0
"""The server waits this long for a request's head, for its body, and for a client to read more of a response.

Then it closes the connection, as it does an idle one.
"""
REQUESTS = 1000
"""A token may make this many requests a second, and twice as many in a burst. More get 429.

`--rate` overrides it.
"""
REFUSALS = 20
"""An address with no valid token may make this many requests a second, and twice as many in a burst.

More get 429.
"""

THREADS = 32
"""Requests, generations and the queue's worker share this many threads, plus one for each processor.

More requests wait.
"""
STREAMS = 1000
"""This many event streams may be open. One more gets 429."""
HEARTBEAT_SECONDS = 10.0
"""A stream that has been silent this long is sent a comment, which keeps it open."""
PAGE_ITEMS = 50
"""A page of a list has this many items, unless `limit` says otherwise."""
MOST_PAGE_ITEMS = 500
"""A `limit` above this gets 400."""

WAITING_JOBS = 64
"""This many generations may wait for a worker. One more gets 429."""
JOB_SECONDS = 120
"""A generation that takes longer is stopped. `--job-seconds` overrides it."""
RECENT_BYTES = 32 * MIB
"""This much of the cached results of generations stays in memory."""
SHUTDOWN_SECONDS = 5
"""When the server stops, requests under way get this long to finish."""

SHOWN_EVENTS = 500
"""A console page shows this many of a run's events, and links to the earlier ones."""
SHOWN_CHARACTERS = 20_000
"""The console cuts a text after this many characters. A call to approve is always shown whole."""
SHOWN_DIFFS = 50
"""A run's console page shows the diffs of this many changed files, and says if there are more."""
SHOWN_LINES = 5000
"""The side-by-side view shows this many lines of code, and as many of the schema."""
CHART_BARS = 120
"""A chart has at most this many bars. With more requests, several share a bar."""
