"""Renders an operation's wire format as literals of the types in `wire.ts`, leaving out defaults."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from msgspec.structs import asdict

from retinue.codegen.authoring import (
    BANNER,
    Document,
    Enum,
    Notes,
    Operation,
    Payload,
    Projection,
    Requirement,
    Scheme,
    Shape,
    Slot,
    Snippet,
    Wire,
    listed,
    quoted,
    template,
)
from retinue.codegen.generators.typescript_wire.signatures import INHERITED, block, record
from retinue.codegen.lang.typescript import INDENT, comment, key, literal

GROUPS = {"path": "path", "query": "query", "header": "headers", "cookie": "cookies"}
"""The property of an operation's input that holds the parameters of each place."""
_CREDENTIAL_TYPES = {"basic": "{ username: string; password: string }"}


def publish_runtime(projection: Projection[Any], folder: str, *names: str) -> None:
    """Copy the named run-time files of this package into `folder`."""
    for name in (*names, "json.ts") if "encoding.ts" in names else names:
        projection.publish(f"{folder}/{name}", runtime_source(name))


@cache
def runtime_source(name: str) -> str:
    """Return the text of a run-time file of this package."""
    return f"// {BANNER}\n\n{template(__file__, name)}"


def bodies_of(wire: Wire, operation: Operation) -> tuple[Payload, ...]:
    """Return the bodies that a `Request` can carry, which is none for GET and HEAD."""
    return () if operation.method in ("get", "head") else wire.bodies


def slots_literal(slots: Iterable[Slot], *, to_read: bool) -> Snippet:
    """Return a `Slots` literal, or an empty string if it would have no entry.

    Code that reads values needs every slot. Code that writes them needs only the slots with unusual settings.
    """
    described = [(slot.name, _slot(slot, to_read)) for slot in slots]
    members = [_entry(name, record(members)) for name, members in described if members or to_read]
    return record(members) if members else ""


def payload_literal(projection: Projection[Any], payload: Payload, *more: Snippet, to_read: bool) -> Snippet:
    """Return a `Payload` literal, with the extra members in `more`."""
    members = [f"type: {quoted(payload.media_type)}", f'medium: "{payload.medium}"']
    if payload.content_type != payload.media_type:
        members.append(f"sent: {quoted(payload.content_type)}")
    form = _form(payload, to_read)
    members += form
    cases = [
        record([f"values: {literal(list(values))}", *own])
        for values, case in payload.cases
        if (own := _form(case, to_read)) != form
    ]
    if cases:
        members += [f"tag: {quoted(payload.tag)}", listed("cases: [", cases, "]", INDENT)]
    if payload.framing:
        members.append(f"framing: {framing_literal(projection, payload)}")
    return record([*members, *more])


def framing_literal(projection: Projection[Any], payload: Payload) -> Snippet:
    """Return the expression for the `Framing` of a sequence, and publish the file that has it."""
    assert payload.framing
    folder, module = projection.generator.name, "parts" if payload.parts else "sequences"
    publish_runtime(projection, folder, "wire.ts", f"{module}.ts")
    projection.register(f"{folder}/{module}.ts", f"* as ${module}")  # no operation's name has a `$`
    parts = [literal({kind: name for kind, name in asdict(one).items() if name}) for one in payload.parts]
    arguments = parts or list(map(quoted, payload.framing.json_events))
    if payload.framing.kind == "data" and (declared := _declared_errors(projection.document, payload)):
        arguments = [literal(declared)]
    return listed(f"${module}.{payload.framing.kind}(", arguments, ")", INDENT)


def _declared_errors(document: Document, payload: Payload) -> dict[str, object]:
    """Return the `Declared` of `sequences.ts`, which says how a sequence's items describe errors."""
    declared: dict[str, object] = {}
    for member in document.objects(payload.item) if payload.item else ():
        for name, part in document.tagged(member).items():
            if name == "error":
                declared["error"] = True
            elif isinstance(label := document.resolve(part), Enum) and "error" in label.values:
                declared.setdefault("tag", name)
    return declared


def selectors_literal(wire: Wire) -> Snippet:
    """Return an array with each `Selector` of `routing.ts`."""
    return literal([[part for part in selector if part is not None] for selector in wire.selectors])


def security_literal(alternatives: Iterable[Iterable[Requirement]]) -> Snippet:
    """Return an array with the scopes by scheme for each alternative."""
    scopes = [
        literal({requirement.scheme.key: list(requirement.scopes) for requirement in alternative})
        for alternative in alternatives
    ]
    return listed("[", scopes, "]", INDENT)


def schemes_literal(schemes: Iterable[Scheme]) -> Snippet:
    """Return a literal with each `Scheme` that sends a credential, by name."""
    return record([_entry(scheme.key, _scheme(scheme)) for scheme in schemes if scheme.kind != "other"])


def credentials_type(schemes: Iterable[Scheme], with_token_url: Snippet = "string") -> Snippet:
    """Return the definition of the type `Credentials`. `with_token_url` is the type of such a scheme's."""
    members = [
        comment(Notes(scheme.description))
        + f"{key(scheme.key)}: "
        + (with_token_url if scheme.token_url else _CREDENTIAL_TYPES.get(scheme.kind, "string"))
        + ";"
        for scheme in schemes
        if scheme.kind != "other"
    ]
    return f"/** By security scheme. */\nexport type Credentials = {block(members)};"


def _entry(name: str, value: Snippet) -> Snippet:
    """Return `name: value` for an object literal.

    Under a name that every object inherits, TypeScript would widen the value's literals without `as const`.
    """
    return f"{key(name)}: {value}{' as const' if name in INHERITED else ''}"


def _form(payload: Payload, to_read: bool) -> list[Snippet]:
    """Return the members of a `Form` literal."""
    fields = slots_literal(payload.fields, to_read=to_read)
    others = [f"others: {_shape(payload.others)}"] if to_read and payload.others else []
    return [f"fields: {fields}", *others] if fields else others


def _scheme(scheme: Scheme) -> Snippet:
    where = {"in": GROUPS[scheme.place], "name": scheme.parameter} if scheme.kind == "key" else {}
    return literal({"kind": scheme.kind, **where})


def _slot(slot: Slot, to_read: bool) -> list[Snippet]:
    members = [f"type: {quoted(slot.media_type)}"] if slot.media_type and not to_read else []
    if slot.style == "querystring" or not (slot.json or slot.style in ("simple", "form")):
        members.append(f'style: "{slot.style}"')
    if slot.json:
        return [f'json: "{"items" if slot.explode else "whole"}"', *members]
    if slot.segments:
        members.append(f"pattern: {quoted(slot.pattern)}")
    if fields := slots_literal(slot.fields, to_read=to_read):
        members.append(f"fields: {fields}")
    if slot.explode == (slot.place in ("path", "header")):
        members.append(f"explode: {literal(slot.explode)}")
    if slot.allow_reserved and not to_read:
        members.append("allowReserved: true")
    if to_read and slot.shape.kind != "string":
        members.append(f"shape: {_shape(slot.shape)}")
    return members


def _shape(shape: Shape) -> Snippet:
    match shape.kind:
        case "array":
            return record([f"items: {_shape(shape.items or Shape('any'))}"])
        case "object":
            properties = record([_entry(name, _shape(part)) for name, part in shape.properties.items()])
            others = [f"others: {_shape(shape.items)}"] if shape.items else []
            return record([f"properties: {properties}", *others])
        case "union":
            return record([listed("options: [", [_shape(option) for option in shape.options], "]", INDENT)])
    return f'"{shape.kind}"'
