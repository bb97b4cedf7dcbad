"""Bounds on MCP servers."""

from retinue.core.limits import KIB, MIB

# From the start until the last page of tools, and for one call, unless the server's table says otherwise
START_SECONDS = 60.0
"""From a server's start to its last page of tools, unless `start_seconds` says otherwise."""
CALL_SECONDS = 120.0
"""One call, unless `seconds` says otherwise."""
# For a server to leave at the end of its input, or to hear that its session is over
EXIT_SECONDS = 0.5
"""For a server to leave at the end of its input. Ending an HTTP session may take twice that."""
# Of a server that has gone away, each time that a run is carried on
RESTARTS = 3
"""Of a server that has gone, each time that a run is carried on."""

# What a server sends from one request to the next, and so in one message
RECEIVED_BYTES = 16 * MIB
"""What a server sends in a start, or from one call to the next, and so one message."""
RECEIVED_MESSAGES = 10_000
"""Its messages, likewise."""
# Lines in a row that are no message
STRAY_LINES = 100
"""Lines in a row that are no message."""
# What a server has been sent and has not read
UNREAD_BYTES = 16 * MIB
"""What a server has been sent and has not read."""
# The end of its stderr, or the start of its error, that a failure shows
QUOTED_BYTES = 1 * KIB
"""Of its stderr or its error, in a failure."""

# Discovery
PAGES = 100
"""Pages in its list of tools."""
LISTED_TOOLS = 2000
"""Tools in that list."""
OFFERED_TOOLS = 100
"""Tools that an agent gets from one server."""
# The least that any wire format takes
NAME_CHARACTERS = 64
"""A tool's name as the model sees it."""
DESCRIPTION_BYTES = 4 * KIB
"""Its description. The rest is cut off."""
SCHEMA_BYTES = 64 * KIB
"""Its schema. Past this or the next two, the tool is left out."""
SCHEMA_DEPTH = 48
"""Nesting in that schema."""
# The subschemas that apply to one value, with references followed
SCHEMA_BRANCHES = 1000
"""The subschemas that apply to one value, with references followed."""

# Of a call's arguments, in its one-line summary
SUMMARY_CHARACTERS = 200
"""A call's arguments in its summary. An approval shows them all."""
