"""An operation as a Python method: its name, its arguments and its docstring."""

import keyword
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from retinue.codegen.authoring import (
    LINE_CHARACTERS,
    Name,
    Notes,
    NotSupported,
    Operation,
    Payload,
    Projection,
    Schema,
    Scheme,
    Snippet,
    Wire,
    fingerprint,
    indented,
    listed,
    snake,
)
from retinue.codegen.generators.python_http.annotations import choices_of, either, literal_type, typing
from retinue.codegen.lang.python import INDENT, docstring

__all__ = [
    "Argument",
    "argument_names",
    "credentials_of",
    "definition",
    "documentation",
    "function",
    "has_choice",
    "identifier",
    "media_types",
    "parameters_of",
    "scheme_key",
    "served_wire",
]

# In a class, a method of such a name would hide what the later signatures mean by it.
_IN_SIGNATURES = (
    "bool",
    "bytes",
    "dict",
    "float",
    "int",
    "list",
    "str",
    "models",
    "operations",
    "overload",
    "replies",
)


class Argument(Struct, frozen=True):
    name: str
    choices: list[Snippet]
    """The members of its type's union."""
    required: bool
    schema: Schema

    def declared(self, absent: str = "None") -> Snippet:
        return f"{self.name}: {either(self.choices if self.required else [*self.choices, absent])}"


def served_wire(projection: Projection[Any], operation: Operation) -> Wire:
    if operation.webhook:
        raise NotSupported("A webhook is a request that the API sends.")
    return projection.document.wire(operation)


def identifier(name: Name, reserved: Sequence[str] = _IN_SIGNATURES) -> str:
    return f"{name.snake}_" if keyword.iskeyword(name.snake) or name.snake in reserved else name.snake


def argument_names(parameters: Sequence[tuple[str, str]], reserved: Iterable[str]) -> list[str]:
    """For places and names. Where several would be alike, the later ones say their place."""
    names: list[str] = []
    own = {"self", *reserved}
    for place, written in parameters:
        wish = (
            snake(written) if snake(written)[:1].isidentifier() else f"{place}_{snake(written)}".rstrip("_")
        )
        options = (f"{wish}_" if keyword.iskeyword(wish) or wish in own else wish, f"{wish}_{place}")
        names.append(
            next((one for one in options if one not in names), f"{wish}_{fingerprint(place + written)}")
        )
    return names


def parameters_of(
    projection: Projection[Any], operation: Operation, reserved: Iterable[str]
) -> list[Argument]:
    """In the order of `Wire.parameters`."""
    document = projection.document
    slots = document.wire(operation).parameters
    names = argument_names([(slot.place, slot.name) for slot in slots], reserved)
    owners = {place: document.models[key] for place, key in operation.parameter_models.items()}
    return [
        Argument(name, choices_of(projection, owners[slot.place], slot.schema), slot.required, slot.schema)
        for name, slot in zip(names, slots, strict=True)
    ]


def has_choice(payloads: Sequence[Payload]) -> bool:
    """Whether a body can be of several media types."""
    return len(payloads) > 1 or any("*" in one.media_type for one in payloads)


def media_types(projection: Projection[Any], payloads: Sequence[Payload]) -> Snippet:
    names = [one.media_type for one in payloads]
    return "str" if any("*" in name for name in names) else literal_type(projection, names)


def function(opening: str, parameters: list[Snippet], result: Snippet, body: Snippet) -> Snippet:
    head = listed(f"{opening}(", parameters, ")", INDENT)
    if "\n" not in head and len(head) + len(result) > LINE_CHARACTERS:
        head = f"{opening}(\n{INDENT}{', '.join(parameters)}\n)"
    return f"{head} -> {result}: ..." if body == "..." else f"{head} -> {result}:\n{indented(body, INDENT)}"


def documentation(operation: Operation, arguments: Sequence[Argument], *remarks: str) -> Snippet:
    described = ((one.name, one.schema.notes.description.strip()) for one in arguments if one.schema.notes)
    listing = "\n".join(f"- `{name}`: {text.splitlines()[0]}" for name, text in described if text)
    route = "" if operation.graphql else f"`{operation.route}`"
    paragraphs = (operation.summary, operation.description, route, listing, *remarks)
    text = "\n\n".join(dict.fromkeys(filter(None, map(str.strip, paragraphs))))
    return docstring(Notes(text, deprecated=operation.deprecated))


def definition(head: str, summary: str, members: list[Snippet]) -> Snippet:
    body = "\n\n".join([docstring(Notes(summary)), *filter(None, members)])
    return f"{head}:\n{indented(body, INDENT)}"


def scheme_key(scheme: Scheme) -> str:
    return identifier(scheme.name, ("str", "tuple"))


def credentials_of(projection: Projection[Any], secret: Callable[[Scheme], Snippet]) -> Snippet:
    """A class with a key for each scheme that sends something, of the type that `secret` gives."""
    lines = [
        line
        for scheme in projection.document.schemes
        if scheme.kind != "other"
        for line in (f"{scheme_key(scheme)}: {secret(scheme)}", docstring(Notes(scheme.description)))
        if line
    ]
    head = f"class Credentials({typing(projection, 'TypedDict')}, total=False)"
    return definition(head, "By the name of their scheme.", ["\n".join(lines)])
