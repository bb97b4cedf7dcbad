"""Decides which parameters become a tool's arguments, and names them."""

import re
from collections.abc import Iterable

from retinue.codegen.authoring import Document, Operation, Slot, fingerprint
from retinue.codegen.generators.tools.keywords import Json
from retinue.codegen.generators.tools.limits import NAME_CHARACTERS

# The model may not set these headers. An override header would make the server run a different method or
# path from the one that the policy checked.
_RESERVED_HEADER = re.compile(
    "accept-encoding|authorization|connection|content-(?:encoding|length|type)|cookie|expect|host|keep-alive"
    "|proxy-.*|te|trailer|transfer-encoding|upgrade|x-forwarded-host|x-http-method|x-(?:http-)?method-override"
    "|x-(?:original|rewrite)-url"
)
_CREDENTIAL = re.compile("(?:x[-_])?(?:api[-_]?(?:key|token)|(?:access|o?auth)[-_]?token)")
_CREDENTIAL_DESCRIPTION = re.compile(r"(?i)\W*(?:(?:an?|the|your) )?(?:auth\w* token|access token|api key)")
_INVALID_CHARACTERS = re.compile("[^a-zA-Z0-9_.-]+")
_PLACES = ("path", "query", "header", "cookie", "variable")


def is_argument(document: Document, slot: Slot) -> bool:
    """Whether the model may set a parameter. It may not set a credential or a reserved header."""
    if slot.place == "header" and _RESERVED_HEADER.fullmatch(slot.name.lower()):
        return False
    return not _carries_credential(document, slot)


def security_of(document: Document, operation: Operation, slots: Iterable[Slot]) -> list[Json]:
    """Return the ways to send a credential, best first.

    Schemes that are sufficient alone come first. Credential parameters that no scheme declares come last.
    """
    alternatives = sorted(operation.security, key=lambda alternative: len(alternative) > 1)
    schemes = [requirement.scheme for alternative in alternatives for requirement in alternative]
    ways: list[tuple[str, str, str]] = [
        (scheme.kind, scheme.place, scheme.parameter) for scheme in schemes if scheme.kind != "other"
    ]
    ways += [("key", slot.place, slot.name) for slot in slots if _carries_credential(document, slot)]
    return [{"kind": kind, "place": place, "parameter": name} for kind, place, name in dict.fromkeys(ways)]


def argument_names(parameters: list[tuple[str, str]], reserved: Iterable[str]) -> list[str]:
    """Return an argument name for each (place, name) pair.

    If parameters share a name, the one in the path keeps it, or else the one in the query.
    """
    taken = set(reserved)
    names = {}
    sanitized = {
        name: _INVALID_CHARACTERS.sub("_", name).strip("_") if _INVALID_CHARACTERS.search(name) else name
        for _, name in parameters
    }

    def priority(parameter: tuple[str, str]) -> tuple[bool, int, str]:
        place, name = parameter
        return sanitized[name] != name, _PLACES.index(place), name

    for place, name in sorted(parameters, key=priority):
        argument = sanitized[name]
        if argument in taken or not argument:
            argument = f"{argument}_{place}".lstrip("_")
        while (
            argument in taken
            or len(argument) > NAME_CHARACTERS
            or (argument != name and argument in sanitized)
        ):
            argument = f"{argument[: NAME_CHARACTERS - 9]}_{fingerprint(argument + name)}"
        taken.add(argument)
        names[place, name] = argument
    return [names[parameter] for parameter in parameters]


def _carries_credential(document: Document, slot: Slot) -> bool:
    if slot.place == "path":
        return False
    name = slot.name.lower()
    if (
        name in ("token", "key")
        and slot.schema.notes
        and _CREDENTIAL_DESCRIPTION.match(slot.schema.notes.description)
    ):
        return True
    return bool(_CREDENTIAL.fullmatch(name)) or any(
        scheme.kind == "key" and scheme.place == slot.place and scheme.parameter.lower() == name
        for scheme in document.schemes
    )
