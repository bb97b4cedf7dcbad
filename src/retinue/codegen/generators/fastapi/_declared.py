"""Leaves out of a reply what its schema does not declare, such as the password in a row of a database."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from importlib import import_module
from io import IOBase
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from ..python_http.runtime import hints
from ..python_http.runtime.hints import adapter_of, is_model, unwrapped
from ..python_http.runtime.values import plain

_SCALARS = ("builtins", "datetime", "decimal", "uuid")
"""The modules of the types that have no properties, unless they are collections."""


def declared(annotation: Any, value: Any) -> Any:
    """Return a value with only the properties that `annotation` declares, and with its objects as dicts.

    An object may be a model, a mapping, or anything with attributes.
    """
    return _trimmed([annotation], value)


def _trimmed(annotations: Sequence[Any], value: Any) -> Any:
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray)
    if isinstance(value, str | int | float | IOBase) or not (
        is_collection or type(value).__module__ not in _SCALARS
    ):
        return value
    if isinstance(value, Iterator):  # choosing a member of a union would use it up
        value = list(value)
    shapes = [shape for one in annotations for shape in _shapes(one, value) if shape is not Any]
    if _is_array(value):
        arrays = [shape for shape in shapes if get_origin(shape) in (list, tuple)]
        return [_trimmed(_items(arrays, index), one) for index, one in enumerate(value)] if arrays else value
    models = list(filter(is_model, shapes))
    if models or isinstance(value, Mapping) or is_model(type(value)):
        if models or any(get_origin(shape) is dict for shape in shapes):
            found = ((key, one, _member(shapes, key, one)) for key, one in _members(models, value).items())
            return {key: _trimmed(types, one) for key, one, types in found if types}
    elif (isinstance(value, BaseModel) or is_dataclass(value)) and any(map(get_origin, shapes)):
        return _trimmed(annotations, plain(value))
    return _as_own_type(shapes, value)


def _is_array(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, Mapping | BaseModel) and not _is_row(value)


def _is_row(value: Any) -> bool:
    """Whether a value is a named tuple, or a row that acts as one."""
    return hasattr(value, "_fields")


def _items(arrays: list[Any], index: int) -> list[Any]:
    return [
        one
        for shape in arrays
        for one in (get_args(shape) if get_origin(shape) is list else get_args(shape)[index : index + 1])
    ]


def _members(models: list[Any], value: Any) -> Mapping[str, Any]:
    """Return an object's properties by their names on the wire."""
    if isinstance(value, Mapping):
        return _with_wire_names(models, value)
    if is_model(type(value)):
        found: dict[str, Any] = value.__layout__().members(value)
        return found
    found = value.model_dump(by_alias=True, exclude_none=True) if isinstance(value, BaseModel) else {}
    for model in models:
        found |= model.__layout__().attributes(value)
    return found


def _with_wire_names(models: list[Any], value: Mapping[str, Any]) -> Mapping[str, Any]:
    """Rename each Python name that cannot be a property itself, and would otherwise be left out."""
    if any(model.__more__ for model in models):
        return value
    layouts = [model.__layout__() for model in models]
    renamed = {
        name: key
        for layout in layouts
        for name, key in layout.renamed.items()
        if name in value and key not in value and not any(name in one.by_key for one in layouts)
    }
    return {renamed.get(name, name): one for name, one in value.items()} if renamed else value


def _member(shapes: list[Any], key: str, value: Any) -> list[Any]:
    """Return the types that are declared for a property. There are none if it is to be left out."""
    types = []
    for shape in shapes:
        if isinstance(shape, dict):
            types += [shape[key]] if key in shape else []
        elif get_origin(shape) is dict:
            types.append(get_args(shape)[1])
        elif is_model(shape) and (field := shape.__layout__().by_key.get(key)):
            is_hidden = any(key in vars(one).get("__write_only__", ()) for one in shape.__mro__)
            if is_hidden or (value is None and field.refuses_null):
                return []
            types.append(field.annotation)
        elif is_model(shape) and shape.__more__ == "any":
            types.append(shape.__layout__().others)
    return types


def _as_own_type(shapes: list[Any], value: Any) -> Any:
    """Dump a value as the user's own model that stands for its schema, if there is one."""
    for shape in shapes:
        if isinstance(shape, type) and issubclass(shape, BaseModel):
            with suppress(ValidationError):
                parsed = adapter_of(shape).validate_python(value, from_attributes=True)
                return adapter_of(shape).dump_python(parsed, mode="json", by_alias=True)
    return value


def _shapes(annotation: Any, value: Any) -> list[Any]:
    """Return all that describes a value: models, containers, and dicts with the types of some properties."""
    if isinstance(annotation, dict):
        return [annotation]
    base, metadata = unwrapped(annotation)
    checks = [one for one in metadata if hasattr(one, "parts")]
    if (rule := hints.marker(metadata, "selected")) or hints.is_union(base):
        members = _chosen(rule.shapes if rule else get_args(base), value, rule)
        shapes = [shape for member in members for shape in _shapes(member, value)]
    elif hints.is_alias(base):
        shapes = _shapes(hints.aliased(base), value)
    elif is_model(base):
        shapes = [_subtype(base, value)]
        checks += shapes[0].__checks__()
    else:
        shapes = [base]
    if not checks:
        return shapes
    models = list(filter(is_model, shapes))
    seen = dict(_members(models, value)) if models else value
    parts = [shape for check in checks for part in check.parts(seen) for shape in _shapes(part, value)]
    # A part that says nothing of properties does not allow more than the others declare.
    if models or any(map(is_model, parts)):
        return [shape for shape in shapes + parts if shape != dict[str, Any]]
    return shapes + parts


def _subtype(model: Any, value: Any) -> Any:
    """Return the model that a value's discriminator selects among the subtypes of `model`, or else that."""
    key, names = vars(model).get("__subtypes__", ("", {}))
    if not names or _is_array(value):
        return model
    tag = _members([model], value).get(key)
    package = import_module(model.__module__.rpartition(".")[0])
    found = getattr(package, names.get(tag, ""), model) if isinstance(tag, str) else model
    return found if is_model(found) else model


def _chosen(members: Sequence[Any], value: Any, rule: Any) -> Sequence[Any]:
    """Return the members of a union that a value stands for."""
    data = _members([], value) if is_model(type(value)) else value
    if rule and (position := rule.selected(data)) is not None:
        return [members[position]]
    members = [one for one in members if _could_be(one, data)]
    if len(members) < 2:
        return members
    own = [one for one in members if _is_instance(value, unwrapped(one)[0])]
    if own and not getattr(value, "model_extra", None):
        return own
    if isinstance(data, Mapping | list | tuple) and (fitting := [one for one in members if _fits(one, data)]):
        return [*own, *fitting]
    # The value may have more than a closed member allows.
    trials = [(one, _trimmed([one], value)) for one in members]
    sizes = [
        (one, len(trial) if isinstance(trial, dict) else 0) for one, trial in trials if _fits(one, trial)
    ]
    return own or [max(sizes, key=lambda size: size[1], default=(members[0], 0))[0]]


def _is_instance(value: Any, annotation: Any) -> bool:
    return isinstance(annotation, type) and annotation is not Any and isinstance(value, annotation)


def _could_be(annotation: Any, data: Any) -> bool:
    """Rule out cheaply what an array or an object is not."""
    base = unwrapped(annotation)[0]
    if base in (None, type(None), str, int, float, bool) or get_origin(base) is Literal:
        return False
    if get_origin(base) in (list, tuple):
        return _is_array(data)
    if not is_model(base):
        return True
    constants = base.__layout__().constants.items() if isinstance(data, Mapping) else ()
    return not _is_array(data) and all(data.get(key) == one for key, one in constants)


def _fits(annotation: Any, data: Any) -> bool:
    try:
        adapter_of(annotation).validate_python(data, from_attributes=True)
    except ValidationError:
        return False
    return True
