"""Limits on requests to a model's server."""

from retinue.core.limits import MIB

# Time
CONNECT_SECONDS = 10.0
"""The time allowed for connecting, after which the server counts as unreachable."""
STALL_SECONDS = 600.0
"""How long a server may send nothing before the request fails.

A reasoning model, or a local one on a CPU, can be silent for minutes.
"""
DRAIN_SECONDS = 1.0
"""The time spent reading the rest of a response after its last event or an error status."""
IDLE_CONNECTION_SECONDS = 55.0
"""How long an unused connection is kept. Load balancers often drop one after a minute."""
RETRY_AFTER_SECONDS = 604_800.0
"""The longest wait before a retry that a server can ask for. A longer one is reduced to this."""
PRICE_LIST_SECONDS = 60.0
"""The time allowed for looking up a price, after which the price counts as unknown."""
SIGN_IN_SECONDS = 120.0
"""The time allowed for getting a cloud's credentials."""
RENEW_SECONDS = 120.0
"""How long before their end a cloud's credentials are renewed."""

# Size
STREAM_BYTES = 128 * MIB
"""The largest response that is accepted. Each streamed token comes with some 300 bytes of framing."""
EVENT_BYTES = 16 * MIB
"""The largest event, or response that is not streamed, that is accepted."""
REPLY_CHARACTERS = 4 * MIB
"""The most text, arguments and reasoning in one reply. A longer reply is rejected."""
REPLY_PARTS = 1024
"""The most blocks and calls in one reply. A reply with more is rejected."""
JSON_DEPTH = 64
"""The deepest nesting that is accepted in arguments and provider fields that are sent back."""
ERROR_BODY_BYTES = 64 * 1024
"""How much of an error response's body is read."""
QUOTED_CHARACTERS = 500
"""How much of a server's own text is quoted in a message."""

ANTHROPIC_OUTPUT_TOKENS = 64_000
"""The longest reply from Anthropic, thinking included, unless `max_output_tokens` is set.

Anthropic requires a limit, and all its current models accept this one.
"""
MODEST_OUTPUT_TOKENS = 32_000
"""The longest reply from an older model or a gateway that refuses `ANTHROPIC_OUTPUT_TOKENS`."""
OLLAMA_WINDOW = 32_768
"""The least context that Ollama is asked for. Its default on most machines is filled by reading one file."""
SMALLEST_WINDOW = 1024
"""The smallest context that a server may have. A lower count is a placeholder, and no sign of truncation."""
COUNT_TOLERANCE = 256
"""How many tokens a server's count may fall short of a prompt before the prompt counts as truncated."""

LISTED_MODELS = 8
"""The most installed Ollama models that are suggested when no model is set."""
