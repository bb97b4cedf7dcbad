"""Limits on a client's calls and on a server's requests."""

TIMEOUT_SECONDS = 30.0
"""The timeout for each of connecting, writing and reading, unless the client or the call sets another."""
RESPONSE_BYTES = 256 * 2**20
"""The default of `max_response_bytes`.

A client holds a response in memory, and raises `InvalidResponseError` if it is larger before decompression.
For a stream, the limit applies to each item.
"""
RETRIES = 2
"""The default of `max_retries`."""
FIRST_WAIT_SECONDS = 0.5
"""The wait before the first retry. Each further one is twice as long."""
LONGEST_WAIT_SECONDS = 8.0
"""The wait stops doubling here."""
RETRY_AFTER_SECONDS = 60.0
"""The longest wait that a server may ask for. If it asks for more, the call fails at once."""
REDIRECTS = 20
"""The most redirects that a call follows."""
MESSAGE_CHARACTERS = 500
"""The most characters of a server's message in an error's. The error's `response` has all of it."""
TOKEN_MARGIN_SECONDS = 30.0
"""How long before it expires a fetched token is replaced."""
WEBHOOK_SECONDS = 300.0
"""How far a webhook's time may be from now, unless `tolerance` says otherwise."""
BODY_BYTES = 10 * 2**20
"""The default of `max_body_bytes`. A server holds a body in memory, and answers a larger one with 413."""
FORM_FIELDS = 10_000
"""The most fields in a form, and the most files or parts in a body. One with more is refused."""
BRACKET_DEPTH = 16
"""The levels of brackets after the name of a `deepObject`. Deeper ones stay together in one last key."""
LISTED_PROBLEMS = 100
"""The most problems that a response with status 422 lists. Further ones are left out."""
DOCUMENTED_MODELS = 50
"""The most models inlined in one schema of the application's OpenAPI document.

Further ones are only named.
"""
