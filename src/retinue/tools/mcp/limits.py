"""Bounds on MCP servers."""

from retinue.core.limits import KIB, MIB

# From the start until the last page of tools, and for one call, unless the server's table says otherwise
START_SECONDS = 60.0
CALL_SECONDS = 120.0
# For a server to leave at the end of its input, or to hear that its session is over
EXIT_SECONDS = 0.5
# Of a server that has gone away, each time that a run is carried on
RESTARTS = 3

# What a server sends from one request to the next, and so in one message
RECEIVED_BYTES = 16 * MIB
RECEIVED_MESSAGES = 10_000
# Lines in a row that are no message
STRAY_LINES = 100
# What a server has been sent and has not read
UNREAD_BYTES = 16 * MIB
# The end of its stderr, or the start of its error, that a failure shows
QUOTED_BYTES = 1 * KIB

# Discovery
PAGES = 100
LISTED_TOOLS = 2000
OFFERED_TOOLS = 100
# The least that any wire format takes
NAME_CHARACTERS = 64
DESCRIPTION_BYTES = 4 * KIB
SCHEMA_BYTES = 64 * KIB
SCHEMA_DEPTH = 48
# The subschemas that apply to one value, with references followed
SCHEMA_BRANCHES = 1000

# Of a call's arguments, in its one-line summary
SUMMARY_CHARACTERS = 200
