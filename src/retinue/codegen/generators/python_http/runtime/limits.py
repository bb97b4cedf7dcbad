"""Bounds on calls and requests."""

# For each of connecting, writing and reading, unless the client or the call says otherwise
TIMEOUT_SECONDS = 30.0
"""Each of connecting, writing and reading, by default."""
# A response, which a client holds in memory, unless `max_response_bytes` says otherwise
RESPONSE_BYTES = 256 * 2**20
"""A response, before decompression."""
# A request's body, which a server holds in memory, unless `max_body_bytes` says otherwise
BODY_BYTES = 10 * 2**20
"""A request's body, by default."""
# The fields of a form, and its files
FORM_FIELDS = 10_000
"""The fields of a form."""
# Brackets after the name of a `deepObject`. Further ones stay in the last key.
BRACKET_DEPTH = 16
"""Levels of a `deepObject`. One more key holds the rest."""
# Problems that an answer with status 422 lists
LISTED_PROBLEMS = 100
"""Problems in an answer with status 422."""
# Models written out in one schema of the application's OpenAPI document. Further ones are only named.
DOCUMENTED_MODELS = 50
"""Models written out in one schema on `/docs`."""
