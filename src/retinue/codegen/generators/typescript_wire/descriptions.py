"""The wire as the data that `wire.ts` describes. Defaults are left out."""

from collections.abc import Iterable
from typing import Any

from retinue.codegen.authoring import (
    BANNER,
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
    shape_of,
    template,
)
from retinue.codegen.generators.typescript_wire.signatures import INHERITED, block, record
from retinue.codegen.lang.typescript import INDENT, comment, key, literal

GROUPS = {"path": "path", "query": "query", "header": "headers", "cookie": "cookies"}
"""The property of the input for each place."""
_SECRETS = {"basic": "{ username: string; password: string }"}


def publish_runtime(projection: Projection[Any], folder: str, *names: str) -> None:
    for name in names:
        projection.publish(f"{folder}/{name}", f"// {BANNER}\n\n{template(__file__, name)}")


def bodies_of(wire: Wire, operation: Operation) -> tuple[Payload, ...]:
    """Those that a `Request` can carry."""
    return () if operation.method in ("get", "head") else wire.bodies


def slots_literal(slots: Iterable[Slot], *, to_read: bool) -> Snippet:
    """To write them takes only those that differ from the default. Empty if there are none."""
    described = [(slot.name, _slot(slot, to_read)) for slot in slots]
    members = [_entry(name, record(members)) for name, members in described if members or to_read]
    return record(members) if members else ""


def payload_literal(projection: Projection[Any], payload: Payload, *more: Snippet, to_read: bool) -> Snippet:
    members = [f"type: {quoted(payload.media_type)}", f'medium: "{payload.medium}"']
    if payload.content_type != payload.media_type:
        members.append(f"sent: {quoted(payload.content_type)}")
    if fields := slots_literal(payload.fields, to_read=to_read):
        members.append(f"fields: {fields}")
    if to_read and payload.model and payload.medium != "json":
        whole = shape_of(projection.document, payload.model.schema, 2)
        if whole.kind == "object" and whole.items:
            members.append(f"others: {_shape(whole.items)}")
    return record([*members, *more])


def security_literal(alternatives: Iterable[Iterable[Requirement]]) -> Snippet:
    scopes = [literal({one.scheme.key: list(one.scopes) for one in all_of}) for all_of in alternatives]
    return listed("[", scopes, "]", INDENT)


def schemes_literal(schemes: Iterable[Scheme]) -> Snippet:
    return record([_entry(one.key, _scheme(one)) for one in schemes if one.kind != "other"])


def credentials_type(schemes: Iterable[Scheme]) -> Snippet:
    members = [
        f"{comment(Notes(one.description))}{key(one.key)}: {_SECRETS.get(one.kind, 'string')};"
        for one in schemes
        if one.kind != "other"
    ]
    return f"/** By security scheme. */\nexport type Credentials = {block(members)};"


def _entry(name: str, value: Snippet) -> Snippet:
    """Under a name that every object has, TypeScript would widen the value's literals."""
    return f"{key(name)}: {value}{' as const' if name in INHERITED else ''}"


def _scheme(scheme: Scheme) -> Snippet:
    where = {"in": GROUPS[scheme.place], "name": scheme.parameter} if scheme.kind == "key" else {}
    return literal({"kind": scheme.kind, **where})


def _slot(slot: Slot, to_read: bool) -> list[Snippet]:
    members = [f"type: {quoted(slot.media_type)}"] if slot.media_type and not to_read else []
    if slot.json:
        return [f'json: "{"items" if slot.explode else "whole"}"', *members]
    if slot.style not in ("simple", "form"):
        members.append(f'style: "{slot.style}"')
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
            properties = record([_entry(name, _shape(one)) for name, one in shape.properties.items()])
            others = [f"others: {_shape(shape.items)}"] if shape.items else []
            return record([f"properties: {properties}", *others])
        case "union":
            return record([listed("options: [", [_shape(one) for one in shape.options], "]", INDENT)])
    return f'"{shape.kind}"'
