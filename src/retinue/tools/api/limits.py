"""Bounds on calls to APIs."""

from retinue.core.limits import MIB

# One tool for each operation while the tools take no more than this, as JSON. It leaves room under 4 KB.
API_LIST_BYTES = 3400
# Vendors allow 64, and agent programs put a prefix before it.
API_TOOL_NAME_CHARACTERS = 48
API_SEARCH_RESULTS = 8
API_SEARCH_CHARACTERS = 1000
# A whole call, unless `[apis.NAME] seconds` says otherwise
API_CALL_SECONDS = 30.0
API_CONNECT_SECONDS = 10.0
API_REDIRECTS = 5
API_RESPONSE_BYTES = 16 * MIB
API_URL_CHARACTERS = 16_384
API_SELECT_CHARACTERS = 2000
# A body up to this size is returned whole where `select` names a field that it lacks
API_SHORT_BODY_BYTES = 2000
