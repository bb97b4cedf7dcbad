"""Arguments that the user has fixed. They are always sent, and the model can neither see nor change them."""

from typing import Any

from msgspec.structs import replace

from retinue.core.permissions.effects import HttpRequest
from retinue.tools.api.catalog import ApiOperation
from retinue.tools.api.requests import as_bad_arguments, build_request, field_names

_PLACEHOLDER = "(pinned)"


def with_pinned(operation: ApiOperation, arguments: dict[str, Any]) -> dict[str, Any]:
    """Add the pinned arguments. Each replaces a whole value, except that the body's properties are merged."""
    merged = arguments | operation.pinned
    given, fixed = arguments.get("body"), operation.pinned.get("body")
    if isinstance(given, dict) and isinstance(fixed, dict):
        merged["body"] = given | fixed
    return merged


def without_pinned(server: str, operation: ApiOperation, arguments: dict[str, Any]) -> HttpRequest:
    """Return the request as the model may see it, with no pinned value."""
    path = operation.path
    for slot in operation.parameters:
        if slot.place == "path" and slot.key in operation.pinned:
            path = path.replace(f"{{{slot.name}}}", _PLACEHOLDER)
    return build_request(server, replace(operation, path=path, body=None), arguments, {}).line


def check_pins_kept(operation: ApiOperation, arguments: dict[str, Any]) -> None:
    """Refuse a free-form argument that could override a pinned one. Servers may read `Team[]` as `team`."""
    with as_bad_arguments():
        fixed = {(place, name.casefold()) for place, name in field_names(operation, operation.pinned)}
        for place, name in field_names(operation, arguments):
            if fixed & {(place, name.casefold()), (place, name.partition("[")[0].casefold())}:
                raise ValueError(f"`{name}` is not yours to set.")
