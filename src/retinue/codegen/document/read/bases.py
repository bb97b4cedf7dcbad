"""Restating a merged object as a subtype, so that its code need not repeat what it inherits."""

from collections.abc import Callable

from msgspec.structs import replace

from retinue.codegen.document.model.schemas import (
    Anything,
    Boolean,
    Enum,
    Number,
    Object,
    Ref,
    Schema,
    String,
)

SCALARS = (String, Number, Boolean, Enum)


class Bases:
    """Finds, or makes, the model that a merged object extends."""

    def __init__(self, shapes: dict[str, tuple[str, Schema]], flattened: Callable[[Object], Object]) -> None:
        """Both are those of an `Intersector`. The models that are made are added to `shapes`."""
        self._shapes, self._flattened = shapes, flattened
        self.closed: dict[str, tuple[str, Object]] = {}
        """The models that were made for closed objects to extend, each with the key of the one it copies."""

    def extending(self, merged: Object, base: Ref) -> Object | None:
        """Return `merged` as a subtype of `base`, if every type checker would agree that it is one."""
        target, shape = self._shapes[base.target]
        if not isinstance(shape, Object) or shape.nullable or not shape.properties:
            return None
        if shape.additional or shape.constrained or merged.additional or merged.constrained:
            return None
        inherited = self._flattened(shape)
        if _redefined(merged, inherited):
            return None
        return _without_inherited(merged, inherited, Ref(base.at, False, None, target))

    def extending_closed(self, merged: Object, bases: list[Ref]) -> Object | None:
        """Return a closed object as a subtype of a closed copy of `bases`, which its siblings share."""
        parents = dict(map(self._parent, bases))
        if not parents or merged.constrained:
            return None
        (target, shape), *others = parents.items()
        inherited, key = self._flattened(shape), " and ".join(map(self._closed_key, parents))
        for other in (self._flattened(one) for _, one in others):
            properties, required = (
                other.properties | inherited.properties,
                other.required | inherited.required,
            )
            inherited = shape = replace(inherited, properties=properties, required=required)
        if redefined := _redefined(merged, inherited):
            kept = {name: part for name, part in inherited.properties.items() if name not in redefined}
            inherited = shape = replace(inherited, properties=kept, required=inherited.required - redefined)
            key = f"{key} without {sorted(redefined)}"
        if not inherited.properties:
            return None
        child = _without_inherited(merged, inherited, Ref(bases[0].at, False, None, key))
        while key not in self.closed:
            parent = shape.base and replace(shape.base, target=self._closed_key(shape.base.target))
            copy = Object(shape.at, False, None, shape.properties, shape.required, merged.additional, parent)
            self.closed[key], self._shapes[key] = (target, copy), (key, copy)
            if shape.base and parent:
                key, (target, shape) = parent.target, self._parent(shape.base)
        return child

    def _parent(self, base: Ref) -> tuple[str, Object]:
        """Return the key and the shape of an object model, or of its own base if it adds nothing to that."""
        target, shape = self._shapes[base.target]
        assert isinstance(shape, Object)
        return self._parent(shape.base) if shape.base and not shape.properties else (target, shape)

    def _closed_key(self, key: str) -> str:
        return key if key in self.closed else f"Closed {key}"


def _own_properties(merged: Object, inherited: Object) -> dict[str, Schema]:
    """Return the properties that `merged` adds to `inherited`, or changes."""
    return {
        name: member
        for name, member in merged.properties.items()
        if inherited.properties.get(name) is not member
        or (name in merged.required) != (name in inherited.required)
    }


def _redefined(merged: Object, inherited: Object) -> set[str]:
    """Return the inherited names that `merged` changes in a way that a subtype may not."""
    return {
        name
        for name, member in _own_properties(merged, inherited).items()
        if (former := inherited.properties.get(name))
        and not (isinstance(former, SCALARS) and isinstance(member, SCALARS))
        and not (former is member and isinstance(member, Ref | Anything))
    }


def _without_inherited(merged: Object, inherited: Object, base: Ref) -> Object:
    own = _own_properties(merged, inherited)
    return replace(merged, properties=own, required=merged.required.intersection(own), base=base)
