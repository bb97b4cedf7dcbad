"""What an operation does, and how well that suits what was asked."""

from collections.abc import Collection

from retinue.core.permissions.effects import Capability
from retinue.tools.api.catalog import ApiOperation
from retinue.tools.api.ranking.terms import terms_of
from retinue.tools.api.ranking.thesaurus import WRITTEN_AS, Action

_BY_VERB = {term: action for action, verbs in WRITTEN_AS.items() for term in terms_of(verbs)}
# People mix up creating, changing and running, but seldom reading, writing and deleting.
_OTHER_WRITE, _OPPOSITE = 0.75, 0.4
# A query that names only a thing most often wants to read it.
_UNASKED_WRITE = 0.9


def action_of(operation: ApiOperation, words: list[str]) -> Action:
    """Classify an operation. Its verb says more than POST does, which some APIs use for everything."""
    if Capability.EXTERNAL not in operation.capabilities:
        return "read"
    if operation.method == "DELETE":
        return "delete"
    usual: Action = "update" if operation.method == "PATCH" else "other"
    return next((_BY_VERB[word] for word in words if word in _BY_VERB), usual)


def fit(action: Action, wanted: Collection[Action]) -> float:
    """Return the factor for the score of an operation that does `action`, when the query wants `wanted`."""
    if action in (wanted or ["read"]):
        return 1
    if not wanted:
        return _UNASKED_WRITE
    writes = {"create", "update", "other"}
    return _OTHER_WRITE if action in writes and not writes.isdisjoint(wanted) else _OPPOSITE
