"""Storing a snapshot as a file, with a line for each operation and model. Default locations are omitted."""

from msgspec import DecodeError, json

from retinue.codegen import limits
from retinue.codegen.evolution.shapes import FORMAT, ApiShape, OperationShape, SchemaShape

_PARENT = "^"
"""The prefix that stands for the location of the enclosing shape."""


def dump(snapshot: ApiShape) -> bytes:
    for holder in _holders(snapshot):
        _shorten_locations(holder)
    listed = ("operations", "models", *([] if snapshot.roots else ["roots"]))
    head = {name: getattr(snapshot, name) for name in snapshot.__struct_fields__ if name not in listed}
    operations = b",\n".join(map(json.encode, snapshot.operations))
    models = b",\n".join(json.encode(name) + b":" + json.encode(one) for name, one in snapshot.models.items())
    for holder in _holders(snapshot):
        _restore_locations(holder)
    return b'%b,\n"operations":[\n%b\n],\n"models":{\n%b\n}}\n' % (json.encode(head)[:-1], operations, models)


def load(content: bytes) -> ApiShape | None:
    """Decode a snapshot, or return None if it is damaged or in another format."""
    try:
        snapshot = json.decode(content, type=ApiShape)
    except (DecodeError, UnicodeError, RecursionError):
        return None
    if snapshot.format != FORMAT or not _is_valid(snapshot):
        return None
    for holder in _holders(snapshot):
        _restore_locations(holder)
    return snapshot


def _holders(snapshot: ApiShape) -> list[OperationShape | SchemaShape]:
    return [*snapshot.operations, *snapshot.models.values()]


def _shorten_locations(holder: OperationShape | SchemaShape) -> None:
    for default, part in holder.parts():
        _shorten_locations(part)
        if part.at == default:
            part.at = ""
        elif part.at.startswith(holder.at):
            part.at = _PARENT + part.at[len(holder.at) :]


def _restore_locations(holder: OperationShape | SchemaShape) -> None:
    for default, part in holder.parts():
        part.at = holder.at + part.at[1:] if part.at.startswith(_PARENT) else part.at or default
        _restore_locations(part)


def _is_valid(snapshot: ApiShape) -> bool:
    """Return whether the references all resolve without a cycle, and the nesting is within the limit.

    A git merge may leave valid JSON that fails this.
    """
    level = [*snapshot.models.values(), *(part for one in snapshot.operations for _, part in one.parts())]
    for _ in range(limits.SNAPSHOT_DEPTH + 2):
        if any(shape.ref and shape.ref not in snapshot.models for shape in level):
            return False
        level = [part for shape in level for _, part in shape.parts()]
    acyclic: set[str] = set()
    for name in snapshot.models:
        passed: set[str] = set()
        while name not in acyclic and (target := snapshot.models[name].ref):
            if name in passed:
                return False
            passed.add(name)
            name = target
        acyclic |= passed
    return not level
