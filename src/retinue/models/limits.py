"""Bounds on talking to a model's server."""

from retinue.core.limits import MIB

# Time
CONNECT_SECONDS = 10.0
STALL_SECONDS = 600.0  # without a byte: a reasoning model, or a local one on a CPU, is silent for minutes
DRAIN_SECONDS = 1.0  # for what is left of a response once its meaning is known
IDLE_CONNECTION_SECONDS = 55.0  # load balancers often forget a connection after a minute
RETRY_AFTER_SECONDS = 86_400.0  # the longest wait that a server can ask for
PRICE_LIST_SECONDS = 60.0  # for looking a price up

# Size
STREAM_BYTES = 128 * MIB  # a whole response, in which each token comes with some 300 bytes of framing
EVENT_BYTES = 16 * MIB  # one event, or a response that is not streamed
REPLY_CHARACTERS = 4 * MIB  # the text, arguments and reasoning of one reply
REPLY_PARTS = 1024  # its blocks and calls
JSON_DEPTH = 64  # of arguments and provider fields that are sent back
ERROR_BODY_BYTES = 64 * 1024
QUOTED_CHARACTERS = 500  # of a server's own words in a message

# Anthropic requires a limit, and all its current models accept this one.
ANTHROPIC_OUTPUT_TOKENS = 32_000

# Installed Ollama models that are offered when no model is set.
LISTED_MODELS = 8
