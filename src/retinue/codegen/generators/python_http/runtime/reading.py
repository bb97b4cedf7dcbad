"""Reads decoded JSON data as typed values, and keeps as it came what does not fit.

Tolerant reading follows the annotations itself, since building pydantic's validators takes far longer than a
call. It looks at bounds and other checks only where nothing else tells the members of a union apart.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import cache, cached_property
from types import NoneType
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import BaseModel

from .hints import adapter_of, aliased, is_alias, is_model, is_union, marker, unwrapped
from .shapes import (
    ANYTHING,
    EVERYTHING,
    MISFITS,
    Constrained,
    Container,
    Converted,
    Fit,
    FixedList,
    Listed,
    Run,
    Shape,
    Whole,
    Wrapped,
    checked,
    total,
    validator,
)
from .unions import Choice

_KEPT_PLANS = 64
"""For how many sets of keys a model remembers its plan."""
# Three times as fast as `object.__setattr__`.
_set_values, _set_given, _set_extra, _set_private = (
    vars(BaseModel)[f"__{name}__"].__set__
    for name in ("dict", "pydantic_fields_set", "pydantic_extra", "pydantic_private")
)


@cache
def reader(annotation: Any, *, strict: bool) -> Callable[[Any], Any]:
    """Return a function that reads data as `annotation`.

    A strict one raises `pydantic.ValidationError` for data that does not fit.
    """
    if strict:
        return adapter_of(annotation).validate_python
    shape = _shape(annotation)

    def read(data: Any) -> Any:
        try:
            return shape.read(data, Run())
        except RecursionError:
            raise ValueError("it is nested too deeply") from None

    return read


class _Model(Shape):
    def __init__(self, model: Any) -> None:
        super().__init__(dict)
        self._model, self.as_is = model, frozenset()
        self._is_closed = model.model_config.get("extra") == "forbid"
        self._plans: dict[tuple[str, ...], _Plan] = {}

    @cached_property
    def tags(self) -> dict[str, frozenset[Any]]:
        fields = self._model.__layout__().by_key
        return {key: frozenset(one.literals) for key, one in fields.items() if one.literals}

    @cached_property
    def _shapes(self) -> dict[str | None, Shape]:
        """The type of each property, and under None that of unknown ones."""
        layout = self._model.__layout__()
        return {None: _shape(layout.others)} | {
            key: _shape(one.annotation) for key, one in layout.by_key.items()
        }

    def _plan(self, keys: tuple[str, ...]) -> "_Plan":
        layout, shapes, present = self._model.__layout__(), self._shapes, set(keys)
        fields = layout.by_key
        unknown = [key for key in keys if key not in fields]
        plan = _Plan(
            [(key, fields[key].name, shapes[key].as_is, shapes[key].read) for key in keys if key in fields],
            unknown,
            {name: None if one.required else one.field.default for name, one in layout.by_name.items()},
            [(one.name, shapes[one.key]) for one in layout.mutable if one.key not in present],
            {fields[key].name for key in keys if key in fields} | (set(unknown) - layout.by_name.keys()),
            sum(one.required and key not in present for key, one in fields.items())
            + (len(unknown) if self._is_closed else 0),
        )
        if len(self._plans) < _KEPT_PLANS and len(unknown) < _KEPT_PLANS:
            self._plans[keys] = plan
        return plan

    def read(self, value: Any, run: Run) -> Any:
        if type(value) is not dict:
            return run.keep(value)
        keys = tuple(value)
        known, unknown, defaults, fresh, given, faults = self._plans.get(keys) or self._plan(keys)
        values, misfits = defaults.copy(), run.misfits
        for key, name, as_is, read in known:
            member = value[key]
            values[name] = member if type(member) in as_is else read(member, run)
        for name, shape in fresh:
            values[name] = shape.read(deepcopy(defaults[name]), run)
        extra: dict[str, Any] | None = None if self._is_closed and not unknown else {}
        if unknown:
            extra = self._unknown(value, unknown, run)
        model = object.__new__(self._model)
        _set_values(model, values)
        _set_given(model, given.copy())
        _set_extra(model, extra)
        _set_private(model, {"as_received": True} if faults or run.misfits != misfits else None)
        run.misfits = misfits
        return model

    def _unknown(self, value: dict[str, Any], keys: list[str], run: Run) -> dict[str, Any]:
        shape = self._shapes[None]
        return {key: shape.read(value[key], run) for key in keys}

    def fit(self, value: Any, run: Run) -> Fit:
        if type(value) is not dict:
            return MISFITS
        keys, shapes = tuple(value), self._shapes
        plan = self._plans.get(keys) or self._plan(keys)
        fits = [shapes.get(key, shapes[None]).fit(member, run) for key, member in value.items()]
        return checked(total([Fit(plan.faults, len(plan.known)), *fits]), self._model.__checks__, value)


class _Plan(NamedTuple):
    """How to read an object that has certain keys."""

    known: list[tuple[str, str, frozenset[type], Callable[[Any, Run], Any]]]
    """The key, the Python name, the kinds that need no reading, and the reader of each declared one."""
    unknown: list[str]
    defaults: dict[str, Any]
    fresh: list[tuple[str, Shape]]
    """The absent fields whose default must be read anew for each model."""
    given: set[str]
    faults: int
    """How many properties are missing or forbidden."""


@cache
def _named(annotation: Any) -> Shape:
    """Return the one shape of a model or an alias, which may refer to itself."""
    return _Model(annotation) if is_model(annotation) else Wrapped(lambda: _shape(aliased(annotation)))


_SCALARS: dict[Any, Shape] = {
    Any: ANYTHING,
    None: Shape(NoneType),
    NoneType: Shape(NoneType),
    bool: Shape(bool),
    int: Whole(),
    float: Shape(int, float),
    str: Shape(str),
    bytes: Shape(object),
}


def _shape(annotation: Any) -> Shape:
    base, metadata = unwrapped(annotation)
    origin, arguments = get_origin(base), get_args(base)
    shape: Shape
    if spelling := marker(metadata, "json_types"):
        shape = Converted(spelling.read, spelling.json_types)
    elif rule := marker(metadata, "selected"):
        shape = Choice(list(map(_shape, rule.shapes)), rule)
    elif is_union(base):
        shape = Choice(list(map(_shape, arguments)))
    elif origin is Literal:
        shape = Listed(arguments)
    elif origin in (list, dict):
        shape = Container(origin, _shape(arguments[-1]))
    elif origin is tuple:
        shape = FixedList(list(map(_shape, arguments)))
    elif is_model(base) or is_alias(base):
        shape = _named(base)
    elif base in _SCALARS:
        shape = _SCALARS[base]
    else:
        return Converted(validator(annotation), EVERYTHING)
    return Constrained(shape, annotation) if any(map(_constrains, metadata)) else shape


def _constrains(metadata: Any) -> bool:
    """Whether a piece of metadata is a `Field` with bounds, a check, or the bounds of a format."""
    return (
        bool(getattr(metadata, "metadata", None)) or hasattr(metadata, "accepts") or hasattr(metadata, "wire")
    )
