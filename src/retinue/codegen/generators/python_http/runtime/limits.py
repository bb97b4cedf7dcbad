"""Limits on a client's calls and on a server's requests."""

TIMEOUT_SECONDS = 30.0
"""The timeout for each of connecting, writing and reading, unless the client or the call sets another."""
RESPONSE_BYTES = 256 * 2**20
"""The default of `max_response_bytes`.

A client holds a response in memory, and raises `InvalidResponseError` if it is larger before decompression.
"""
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
