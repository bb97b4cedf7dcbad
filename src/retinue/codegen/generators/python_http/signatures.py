"""An operation as a Python method: its name, its arguments and its docstring."""

import keyword
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from retinue.codegen.authoring import (
    LINE_CHARACTERS,
    Model,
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

# Signatures use these names, so a method with one of them would shadow it for the methods after it.
_IN_SIGNATURES = (
    "bool",
    "bytes",
    "dict",
    "dicts",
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
    """An argument of a generated method."""

    name: str
    choices: list[Snippet]
    """The members of the argument's union type."""
    required: bool
    schema: Schema

    def declared(self, absent: str = "None") -> Snippet:
        """Return `name: type`. The type of an optional argument includes `absent`."""
        return f"{self.name}: {either(self.choices if self.required else [*self.choices, absent])}"


def served_wire(projection: Projection[Any], operation: Operation) -> Wire:
    """Return an operation's wire format. Raises `NotSupported` for a webhook."""
    if operation.webhook:
        raise NotSupported("A webhook is a request that the API sends.")
    return projection.document.wire(operation)


def identifier(name: Name, reserved: Sequence[str] = _IN_SIGNATURES) -> str:
    """Return a name in snake case, with `_` appended if it is a keyword or `reserved`."""
    return f"{name.snake}_" if keyword.iskeyword(name.snake) or name.snake in reserved else name.snake


def argument_names(parameters: Sequence[tuple[str, str]], reserved: Iterable[str]) -> list[str]:
    """Return a Python name for each (place, name) pair.

    If names clash, the later ones get their place as a suffix.
    """
    names: list[str] = []
    unavailable = {"self", *reserved}
    for place, wire_name in parameters:
        base = snake(wire_name)
        if not base[:1].isidentifier():
            base = f"{place}_{base}".rstrip("_")
        preferred = f"{base}_" if keyword.iskeyword(base) or base in unavailable else base
        free = [name for name in (preferred, f"{base}_{place}") if name not in names]
        names.append(free[0] if free else f"{base}_{fingerprint(place + wire_name)}")
    return names


def parameters_of(
    projection: Projection[Any],
    operation: Operation,
    reserved: Iterable[str],
    choices: Callable[[Projection[Any], Model, Schema], list[Snippet]] = choices_of,
) -> list[Argument]:
    """Return an argument for each of an operation's parameters, in the order of `Wire.parameters`."""
    document = projection.document
    slots = document.wire(operation).parameters
    names = argument_names([(slot.place, slot.name) for slot in slots], reserved)
    owners = {place: document.models[key] for place, key in operation.parameter_models.items()}
    return [
        Argument(name, choices(projection, owners[slot.place], slot.schema), slot.required, slot.schema)
        for name, slot in zip(names, slots, strict=True)
    ]


def has_choice(payloads: Sequence[Payload]) -> bool:
    """Whether a body can be of several media types."""
    return len(payloads) > 1 or any("*" in payload.media_type for payload in payloads)


def media_types(projection: Projection[Any], payloads: Sequence[Payload]) -> Snippet:
    """Return the type of a `content_type` argument that selects among `payloads`."""
    names = [payload.media_type for payload in payloads]
    return "str" if any("*" in name for name in names) else literal_type(projection, names)


def function(opening: str, parameters: list[Snippet], result: Snippet, body: Snippet) -> Snippet:
    """Return a function definition. `opening` is the part before the parameters, such as `def name`."""
    head = listed(f"{opening}(", parameters, ")", INDENT)
    if "\n" not in head and len(head) + len(result) > LINE_CHARACTERS:
        head = f"{opening}(\n{INDENT}{', '.join(parameters)}\n)"
    return f"{head} -> {result}: ..." if body == "..." else f"{head} -> {result}:\n{indented(body, INDENT)}"


def documentation(operation: Operation, arguments: Sequence[Argument], *remarks: str) -> Snippet:
    """Return the docstring of an operation's method, which ends with `remarks`."""
    described = (
        (argument.name, argument.schema.notes.description.strip())
        for argument in arguments
        if argument.schema.notes
    )
    listing = "\n".join(f"- `{name}`: {text.splitlines()[0]}" for name, text in described if text)
    route = "" if operation.graphql else f"`{operation.route}`"
    paragraphs = (operation.summary, operation.description, route, listing, *remarks)
    text = "\n\n".join(dict.fromkeys(filter(None, map(str.strip, paragraphs))))
    return docstring(Notes(text, deprecated=operation.deprecated))


def definition(head: str, summary: str, members: list[Snippet]) -> Snippet:
    """Return a class definition, with `summary` as its docstring."""
    body = "\n\n".join([docstring(Notes(summary)), *filter(None, members)])
    return f"{head}:\n{indented(body, INDENT)}"


def scheme_key(scheme: Scheme) -> str:
    """Return the key of a security scheme in `Credentials`."""
    return identifier(scheme.name, ("str", "tuple"))


def credentials_of(
    projection: Projection[Any], secret: Callable[[Scheme], Snippet], name: str = "Credentials"
) -> Snippet:
    """Return the `Credentials` class, with a key for each scheme that sends a credential.

    `secret` returns the type of a scheme's value.
    """
    lines = [
        line
        for scheme in projection.document.schemes
        if scheme.kind != "other"
        for line in (f"{scheme_key(scheme)}: {secret(scheme)}", docstring(Notes(scheme.description)))
        if line
    ]
    head = f"class {name}({typing(projection, 'TypedDict')}, total=False)"
    return definition(head, "By the name of their scheme.", ["\n".join(lines)])
