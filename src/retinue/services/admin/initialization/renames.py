"""The renames that clean the operation ids which frameworks make up."""

from contextlib import suppress
from typing import Any

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.load.outline import METHODS
from retinue.codegen.document.model.settings import Names
from retinue.codegen.document.read.naming import Unnamed, name_operations

# Each pattern's replacements, with the one that changes least first
_RULES = {
    "/(.+){path}_(?:get|put|post|patch|delete|head|options)/": (r"\1", r".\1"),  # FastAPI
    r"/(\w+)Controller_(\w+)/": (r".\2", r"\1.\2"),  # NestJS
}


def propose_renames(document: dict[str, Any]) -> dict[str, str]:
    """Return a `names.operations` table that cleans most of a document's ids, or an empty one."""
    paths = document.get("paths")
    found = {
        f"{method} {path}": Unnamed("", str(raw.get("operationId") or ""), method, str(path), _tags(raw))
        for path, item in (paths.items() if isinstance(paths, dict) else ())
        for method in METHODS
        if isinstance(item, dict) and isinstance(raw := item.get(method), dict)
    }
    before = name_operations(found, document, Names())
    for pattern, replacements in _RULES.items():
        for replacement in replacements:
            with suppress(DocumentError):  # It matches nothing, or collides.
                after = name_operations(found, document, Names(operations={pattern: replacement}))
                if 2 * sum(after[key] != before[key] for key in found) > len(found):
                    return {pattern: replacement}
    return {}


def _tags(operation: dict[str, Any]) -> tuple[str, ...]:
    return tuple(map(str, operation["tags"])) if isinstance(operation.get("tags"), list) else ()
