"""A snapshot as a file: a line for each operation and model, with locations left out where they are usual."""

from msgspec import DecodeError, json

from retinue.codegen.evolution import limits
from retinue.codegen.evolution.shapes import FORMAT, ApiShape, OperationShape, SchemaShape

_BELOW = "^"
"""Stands for the location of the shape around this one."""


def dump(snapshot: ApiShape) -> bytes:
    for holder in _holders(snapshot):
        _shorten(holder)
    head = {name: getattr(snapshot, name) for name in ("format", "graphql", "servers", "broken")}
    operations = b",\n".join(map(json.encode, snapshot.operations))
    models = b",\n".join(json.encode(name) + b":" + json.encode(one) for name, one in snapshot.models.items())
    for holder in _holders(snapshot):
        _lengthen(holder)
    return b'%b,\n"operations":[\n%b\n],\n"models":{\n%b\n}}\n' % (json.encode(head)[:-1], operations, models)


def load(content: bytes) -> ApiShape | None:
    """None for one that is damaged, or in another format."""
    try:
        snapshot = json.decode(content, type=ApiShape)
    except (DecodeError, UnicodeError, RecursionError):
        return None
    if snapshot.format != FORMAT or not _is_sound(snapshot):
        return None
    for holder in _holders(snapshot):
        _lengthen(holder)
    return snapshot


def _holders(snapshot: ApiShape) -> list[OperationShape | SchemaShape]:
    return [*snapshot.operations, *snapshot.models.values()]


def _shorten(holder: OperationShape | SchemaShape) -> None:
    for usual, part in holder.parts():
        _shorten(part)
        if part.at == usual:
            part.at = ""
        elif part.at.startswith(holder.at):
            part.at = _BELOW + part.at[len(holder.at) :]


def _lengthen(holder: OperationShape | SchemaShape) -> None:
    for usual, part in holder.parts():
        part.at = holder.at + part.at[1:] if part.at.startswith(_BELOW) else part.at or usual
        _lengthen(part)


def _is_sound(snapshot: ApiShape) -> bool:
    """A merge may leave valid JSON whose references lead nowhere, or round in a circle."""
    level = [*snapshot.models.values(), *(part for one in snapshot.operations for _, part in one.parts())]
    for _ in range(limits.SNAPSHOT_DEPTH + 2):
        if any(shape.ref and shape.ref not in snapshot.models for shape in level):
            return False
        level = [part for shape in level for _, part in shape.parts()]
    ending: set[str] = set()
    for name in snapshot.models:
        passed: set[str] = set()
        while name not in ending and (target := snapshot.models[name].ref):
            if name in passed:
                return False
            passed.add(name)
            name = target
        ending |= passed
    return not level
