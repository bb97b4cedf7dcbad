"""Limits on MCP servers."""

from retinue.core.limits import KIB, MIB

START_SECONDS = 60.0
"""The time that a server has to start and list its tools, unless its table sets `start_seconds`."""
CALL_SECONDS = 120.0
"""The time that one call may take, unless the server's table sets `seconds`."""
EXIT_SECONDS = 0.5
"""The wait for a server to exit after its input is closed. Ending an HTTP session may take twice that."""
RESTARTS = 3
"""How often a lost server is restarted. The count starts again each time that a run is resumed."""

RECEIVED_BYTES = 16 * MIB
"""The most that a server may send while starting, or between two calls, before it is disconnected."""
RECEIVED_MESSAGES = 10_000
"""The most messages that a server may send while starting or between two calls. More disconnect it."""
STRAY_LINES = 100
"""The most lines in a row that are not MCP messages. A server that prints more is disconnected."""
UNREAD_BYTES = 16 * MIB
"""The most input that a server may leave unread before it is disconnected."""
QUOTED_BYTES = 1 * KIB
"""How much a failure shows of the end of a server's standard error, or of the start of its error."""

# Discovery
PAGES = 100
"""The most pages in a server's list of tools. With more, the server fails to start."""
LISTED_TOOLS = 2000
"""The most tools that a server may list. With more, it fails to start."""
OFFERED_TOOLS = 100
"""The most tools that an agent gets from one server. With more, the agent must choose some."""
NAME_CHARACTERS = 64
"""The longest tool name that every wire format accepts. A longer one is shortened."""
DESCRIPTION_BYTES = 4 * KIB
"""The longest description of a tool. The rest is cut off."""
SCHEMA_BYTES = 64 * KIB
"""The largest schema of a tool's arguments. A tool with a larger one is left out."""
SCHEMA_DEPTH = 48
"""The deepest nesting in a tool's schema. A tool with deeper nesting is left out."""
SCHEMA_BRANCHES = 1000
"""The most subschemas that may apply to one value, following references. With more, the tool is left out."""

SUMMARY_CHARACTERS = 200
"""How much of a call's arguments its one-line summary shows. An approval shows them all."""
