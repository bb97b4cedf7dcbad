"""Limits on calls to APIs."""

from retinue.core.limits import MIB

API_LIST_BYTES = 3400
"""The most JSON that one tool per operation may take. Past it, the three general tools are used.

The value keeps the list of tools under 4 KB.
"""
API_TOOL_NAME_CHARACTERS = 48
"""The longest name of an operation's own tool. With a longer one, the three general tools are used.

Vendors allow 64 characters, and agent programs add a prefix.
"""
API_SEARCH_RESULTS = 8
"""The most operations that `api_search` lists."""
API_SEARCH_CHARACTERS = 1000
"""The longest query that `api_search` accepts."""
API_CALL_SECONDS = 30.0
"""The time allowed for a whole call, unless `[apis.NAME]` sets `seconds`."""
API_CONNECT_SECONDS = 10.0
"""The time allowed for connecting, which also gets at most a third of the call's time."""
API_REDIRECTS = 5
"""The most redirects that a read follows."""
API_RESPONSE_BYTES = 16 * MIB
"""How much of a response is read, after decompression. Past it, the result says so."""
API_UPLOAD_BYTES = 64 * MIB
"""The most that the files of one call may hold together."""
API_URL_CHARACTERS = 16_384
"""The longest URL that is sent."""
API_SELECT_CHARACTERS = 2000
"""The longest `select` argument that is accepted."""
API_SHORT_BODY_BYTES = 2000
"""The largest response that is returned whole when `select` names a field that it lacks."""
