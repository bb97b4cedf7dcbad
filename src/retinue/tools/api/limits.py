"""Bounds on calls to APIs."""

from retinue.core.limits import MIB

# One tool for each operation while the tools take no more than this, as JSON. It leaves room under 4 KB.
API_LIST_BYTES = 3400
"""The tools of an API that gets one for each operation."""
# Vendors allow 64, and agent programs put a prefix before it.
API_TOOL_NAME_CHARACTERS = 48
"""Such a tool's name. With a longer one, the API gets the three general tools."""
API_SEARCH_RESULTS = 8
"""Operations that `api_search` lists."""
API_SEARCH_CHARACTERS = 1000
"""Its query."""
# A whole call, unless `[apis.NAME] seconds` says otherwise
API_CALL_SECONDS = 30.0
"""A request and its response, unless the API has `seconds`."""
API_CONNECT_SECONDS = 10.0
"""Connecting, which also gets no more than a third of that."""
API_REDIRECTS = 5
"""Redirects that a read follows."""
API_RESPONSE_BYTES = 16 * MIB
"""What is read of a response, unpacked."""
API_URL_CHARACTERS = 16_384
"""A request's address."""
API_SELECT_CHARACTERS = 2000
"""`select`."""
# A body up to this size is returned whole where `select` names a field that it lacks
API_SHORT_BODY_BYTES = 2000
"""A response that is returned whole where `select` names a field that it lacks."""
