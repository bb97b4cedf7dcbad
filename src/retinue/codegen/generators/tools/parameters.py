"""Which parameters are a model's to give, and under which names."""

import re
from collections.abc import Iterable

from retinue.codegen.authoring import Document, Operation, Slot, fingerprint
from retinue.codegen.generators.tools.keywords import Json
from retinue.codegen.generators.tools.limits import NAME_CHARACTERS

# An override would have the server run another method or path than the one that the policy judged.
_OWN_HEADER = re.compile(
    "accept-encoding|authorization|connection|content-(?:encoding|length|type)|cookie|expect|host|keep-alive"
    "|proxy-.*|te|trailer|transfer-encoding|upgrade|x-forwarded-host|x-http-method|x-(?:http-)?method-override"
    "|x-(?:original|rewrite)-url"
)
_CREDENTIAL = re.compile("(?:x[-_])?(?:api[-_]?(?:key|token)|(?:access|o?auth)[-_]?token)")
_SAYS_CREDENTIAL = re.compile(r"(?i)\W*(?:(?:an?|the|your) )?(?:auth\w* token|access token|api key)")
_REFUSED = re.compile("[^a-zA-Z0-9_.-]+")
_PLACES = ("path", "query", "header", "cookie", "variable")


def is_argument(document: Document, slot: Slot) -> bool:
    if slot.place == "header" and _OWN_HEADER.fullmatch(slot.name.lower()):
        return False
    return not _carries_credential(document, slot)


def security_of(document: Document, operation: Operation, slots: Iterable[Slot]) -> list[Json]:
    """What is enough alone comes first, and a parameter that no scheme speaks of comes last."""
    schemes = [
        one.scheme for all_of in sorted(operation.security, key=lambda x: len(x) > 1) for one in all_of
    ]
    ways: list[tuple[str, str, str]] = [(x.kind, x.place, x.parameter) for x in schemes if x.kind != "other"]
    ways += [("key", slot.place, slot.name) for slot in slots if _carries_credential(document, slot)]
    return [{"kind": kind, "place": place, "parameter": name} for kind, place, name in dict.fromkeys(ways)]


def argument_names(parameters: list[tuple[str, str]], reserved: Iterable[str]) -> list[str]:
    """For each place and name. Of two with one name, the path's keeps it, and then the query's."""
    taken, names = set(reserved), {}
    plain = {
        name: _REFUSED.sub("_", name).strip("_") if _REFUSED.search(name) else name for _, name in parameters
    }
    for place, name in sorted(parameters, key=lambda x: (plain[x[1]] != x[1], _PLACES.index(x[0]), x[1])):
        wish = plain[name]
        if wish in taken or not wish:
            wish = f"{wish}_{place}".lstrip("_")
        while wish in taken or len(wish) > NAME_CHARACTERS or (wish != name and wish in plain):
            wish = f"{wish[: NAME_CHARACTERS - 9]}_{fingerprint(wish + name)}"
        taken.add(wish)
        names[place, name] = wish
    return [names[parameter] for parameter in parameters]


def _carries_credential(document: Document, slot: Slot) -> bool:
    if slot.place == "path":
        return False
    name = slot.name.lower()
    if (
        name in ("token", "key")
        and slot.schema.notes
        and _SAYS_CREDENTIAL.match(slot.schema.notes.description)
    ):
        return True
    return bool(_CREDENTIAL.fullmatch(name)) or any(
        one.kind == "key" and one.place == slot.place and one.parameter.lower() == name
        for one in document.schemes
    )
