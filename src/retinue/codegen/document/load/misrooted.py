"""The references of ASP.NET Core 9, whose pointers start at a body's type rather than at the document.

Where a type occurs twice in a body, it writes the second as `#/components/schemas/#/properties/a/items` or
`#/items/properties/a`, and then moves the parts of the body into components without correcting that.
"""

import re
from collections import defaultdict
from collections.abc import Callable

from retinue.codegen.document.load.references import objects

_POINTER = re.compile(
    r"#/components/schemas/#(/.*)?|#(/(?:properties|items|additionalProperties|anyOf)(?:/.*)?)"
)
_OWNER = re.compile(r"/components/schemas/[^/]+|.*?/schema(?=/|$)")


def misrooted_pointer(ref: str) -> str | None:
    """Return the pointer of a reference that has this form."""
    found = _POINTER.fullmatch(ref)
    return (found[1] or found[2] or "") if found else None


class Bodies:
    """The schemas of a document's bodies and parameters, and the components that each one contains."""

    def __init__(self, root: object) -> None:
        self._users: dict[str, set[str]] = defaultdict(set)
        self._types: dict[str, str] = {}
        """The component that a body is, where it is only a reference."""
        for node, at, _ in objects(root, "", ""):
            ref, owner = node.get("$ref"), _OWNER.match(at)
            if owner and isinstance(ref, str):
                self._users[ref.removeprefix("#")].add(owner[0])
                if at == owner[0] and misrooted_pointer(ref) is None:
                    self._types[at] = ref.removeprefix("#")

    def target(
        self, at: str, descend: Callable[[str], tuple[str, object] | None]
    ) -> tuple[str, object] | None:
        """Return the evident target of the reference at `at`. `descend` follows its pointer from a schema."""
        if not (enclosing := _OWNER.match(at)):
            return None
        owners = self._containing(enclosing[0])
        bodies = {
            self._types.get(each, each) for each in owners if not each.startswith("/components/schemas/")
        }
        for starts in (bodies & {enclosing[0]}, bodies, {enclosing[0]}, owners):
            targets = [found for found in map(descend, sorted(starts)) if found and found[0] != at]
            if targets:
                return targets[0] if all(node == targets[0][1] for _, node in targets) else None
        return None

    def _containing(self, owner: str) -> set[str]:
        found, pending = {owner}, [owner]
        while pending:
            users = self._users[pending.pop()] - found
            found |= users
            pending += users
        return found
