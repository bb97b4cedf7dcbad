"""Bounds on talking to a model's server."""

from retinue.core.limits import MIB

# Time
CONNECT_SECONDS = 10.0
"""Connecting."""
STALL_SECONDS = 600.0  # without a byte: a reasoning model, or a local one on a CPU, is silent for minutes
"""Silence from the server."""
DRAIN_SECONDS = 1.0  # for what is left of a response once its meaning is known
"""The rest of a response whose meaning is known."""
IDLE_CONNECTION_SECONDS = 55.0  # load balancers often forget a connection after a minute
"""Keeping an unused connection."""
RETRY_AFTER_SECONDS = 86_400.0  # the longest wait that a server can ask for
"""A wait that a server asks for."""
PRICE_LIST_SECONDS = 60.0  # for looking a price up
"""Looking a price up."""

# Size
STREAM_BYTES = 128 * MIB  # a whole response, in which each token comes with some 300 bytes of framing
"""A response."""
EVENT_BYTES = 16 * MIB  # one event, or a response that is not streamed
"""One event, or a response that is not streamed."""
REPLY_CHARACTERS = 4 * MIB  # the text, arguments and reasoning of one reply
"""A reply's text, arguments and reasoning."""
REPLY_PARTS = 1024  # its blocks and calls
"""Its blocks and calls."""
JSON_DEPTH = 64  # of arguments and provider fields that are sent back
"""Nesting in arguments and provider fields."""
ERROR_BODY_BYTES = 64 * 1024
"""What is read of an error."""
QUOTED_CHARACTERS = 500  # of a server's own words in a message
"""A server's words in a message."""

# Anthropic requires a limit, and all its current models accept this one.
ANTHROPIC_OUTPUT_TOKENS = 32_000
"""A reply from Anthropic, without `max_output_tokens`."""

# Installed Ollama models that are offered when no model is set.
LISTED_MODELS = 8
"""Ollama models offered when no model is set."""
