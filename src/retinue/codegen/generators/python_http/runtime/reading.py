"""Reads decoded JSON data as typed values, and keeps as it came what does not fit.

Tolerant reading follows the annotations itself, since building pydantic's validators takes far longer than a
call. It looks at bounds and other checks only where nothing else tells the members of a union apart.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import cache, cached_property
from types import NoneType
from typing import Any, Literal, NamedTuple, get_args, get_origin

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

_set = object.__setattr__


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

    @cached_property
    def tags(self) -> dict[str, frozenset[Any]]:
        fields = self._model.__layout__().by_key
        return {key: frozenset(one.literals) for key, one in fields.items() if one.literals}

    @cached_property
    def _plan(self) -> "_Plan":
        layout = self._model.__layout__()
        shapes = {key: (one.name, _shape(one.annotation)) for key, one in layout.by_key.items()}
        return _Plan(
            {key: (name, shape.as_is, shape) for key, (name, shape) in shapes.items()},
            {name: None if one.required else one.field.default for name, one in layout.by_name.items()},
            frozenset(key for key, one in layout.by_key.items() if one.required),
            [one.key for one in layout.mutable],
            _shape(layout.others),
        )

    def read(self, value: Any, run: Run) -> Any:
        if type(value) is not dict:
            return run.keep(value)
        fields, defaults, required, mutable, others = self._plan
        values, given, extra, misfits = defaults.copy(), set(), {}, run.misfits
        for key, member in value.items():
            if key in fields:
                name, as_is, shape = fields[key]
                values[name] = member if type(member) in as_is else shape.read(member, run)
                given.add(name)
            else:
                extra[key] = others.read(member, run)
                if key not in defaults:
                    given.add(key)
        for key in mutable:
            if key not in value:
                name, _, shape = fields[key]
                values[name] = shape.read(deepcopy(defaults[name]), run)
        is_odd = run.misfits != misfits or not value.keys() >= required or (self._is_closed and extra)
        run.misfits = misfits
        model = object.__new__(self._model)
        _set(model, "__dict__", values)
        _set(model, "__pydantic_fields_set__", given)
        _set(model, "__pydantic_extra__", None if self._is_closed and not extra else extra)
        _set(model, "__pydantic_private__", {"as_received": True} if is_odd else None)
        return model

    def fit(self, value: Any, run: Run) -> Fit:
        if type(value) is not dict:
            return MISFITS
        plan = self._plan
        fits = [Fit(len(plan.required - value.keys()), len(plan.fields.keys() & value.keys()))]
        for key, member in value.items():
            if key in plan.fields:
                fits.append(plan.fields[key][2].fit(member, run))
            else:
                fits.append(MISFITS if self._is_closed else plan.others.fit(member, run))
        return checked(total(fits), self._model.__checks__, value)


class _Plan(NamedTuple):
    """What reading a model takes."""

    fields: dict[str, tuple[str, frozenset[type], Shape]]
    """The Python name, the kinds that need no reading, and the type of each property."""
    defaults: dict[str, Any]
    required: frozenset[str]
    mutable: list[str]
    """The properties whose default must be read anew for each model."""
    others: Shape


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
