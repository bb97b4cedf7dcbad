"""Arguments that the user has fixed: always sent, never shown to the model, and not its to change."""

from typing import Any

from msgspec.structs import replace

from retinue.core.permissions.effects import HttpRequest
from retinue.tools.api.catalog import ApiOperation
from retinue.tools.api.requests import build_request, field_names, refusing

_UNSEEN = "(pinned)"


def with_pinned(operation: ApiOperation, arguments: dict[str, Any]) -> dict[str, Any]:
    """A pinned value is sent whole. Only the body has other properties beside those that are pinned."""
    whole, given, fixed = arguments | operation.pinned, arguments.get("body"), operation.pinned.get("body")
    if isinstance(given, dict) and isinstance(fixed, dict):
        whole["body"] = given | fixed
    return whole


def without_pinned(server: str, operation: ApiOperation, arguments: dict[str, Any]) -> HttpRequest:
    """The request as the model may see it."""
    path = operation.path
    for slot in operation.parameters:
        if slot.place == "path" and slot.key in operation.pinned:
            path = path.replace(f"{{{slot.name}}}", _UNSEEN)
    return build_request(server, replace(operation, path=path, body=None), arguments).line


def require_pins_kept(operation: ApiOperation, arguments: dict[str, Any]) -> None:
    """No free-form argument may stand in for a pinned one. Servers may read `Team[]` as `team`."""
    with refusing():
        fixed = {(place, name.casefold()) for place, name in field_names(operation, operation.pinned)}
        for place, name in field_names(operation, arguments):
            if fixed & {(place, name.casefold()), (place, name.partition("[")[0].casefold())}:
                raise ValueError(f"`{name}` is not yours to set.")
