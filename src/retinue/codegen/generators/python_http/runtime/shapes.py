"""How tolerant reading treats each kind of type, other than a model or a union."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from types import NoneType
from typing import Any, NamedTuple

from .hints import adapter_of

_JSON = frozenset({NoneType, bool, int, float, str, list, dict})
EVERYTHING = _JSON | {object}
"""The kinds of value, where `object` stands for bytes and files."""


class Fit(NamedTuple):
    """How well a value fits a type."""

    faults: int = 0
    fields: int | None = None
    """How many fields of models it sets, or None if it holds no model."""
    is_exact: bool = True
    """Whether nothing in it was taken as `Any`, or became a tuple."""


FITS, MISFITS, _FITS_LOOSELY = Fit(), Fit(1), Fit(is_exact=False)


def total(fits: Iterable[Fit]) -> Fit:
    faults, fields, is_exact = 0, None, True
    for one in fits:
        faults, is_exact = faults + one.faults, is_exact and one.is_exact
        if one.fields is not None:
            fields = (fields or 0) + one.fields
    return Fit(faults, fields, is_exact)


class Run:
    """The state of reading one value."""

    __slots__ = ("choices", "misfits")

    def __init__(self) -> None:
        self.misfits = 0
        """How many values were kept as they came, outside the models that are finished."""
        self.choices: dict[tuple[int, int], tuple[Shape | None, Fit, Any]] = {}
        """What each union chose for each value. The value is held so that its id is not reused."""

    def keep(self, value: Any) -> Any:
        self.misfits += 1
        return value


class Shape:
    """A type that takes the values of some `kinds` as they are."""

    def __init__(self, *kinds: type) -> None:
        self._kinds = frozenset(kinds)

    @cached_property
    def kinds(self) -> frozenset[type]:
        """The kinds of value that could fit."""
        return self._kinds

    @cached_property
    def as_is(self) -> frozenset[type]:
        """The kinds of value that need no reading."""
        return self.kinds

    @cached_property
    def converts(self) -> frozenset[type]:
        """The kinds of value that could become something else."""
        return self.kinds - self.as_is

    @cached_property
    def tags(self) -> dict[str, frozenset[Any]]:
        """The values that an object's properties can have, where they are listed."""
        return {}

    def read(self, value: Any, run: Run) -> Any:
        return run.keep(value) if self.fit(value, run).faults else value

    def fit(self, value: Any, run: Run) -> Fit:
        return FITS if kind_of(value) in self.kinds else MISFITS


def kind_of(value: Any) -> type:
    if type(value) in _JSON:
        return type(value)
    return float if isinstance(value, float) else object  # a `PreciseFloat`


class Anything(Shape):
    def read(self, value: Any, run: Run) -> Any:
        return value

    def fit(self, value: Any, run: Run) -> Fit:
        return _FITS_LOOSELY


ANYTHING = Anything(*EVERYTHING)


class Whole(Shape):
    def __init__(self) -> None:
        super().__init__(int, float)
        self.as_is, self.converts = frozenset({int}), frozenset()

    def read(self, value: Any, run: Run) -> Any:
        return run.keep(value) if self.fit(value, run).faults else int(value)

    def fit(self, value: Any, run: Run) -> Fit:
        return FITS if type(value) is int or (type(value) is float and value.is_integer()) else MISFITS


class Listed(Shape):
    def __init__(self, values: Sequence[Any]) -> None:
        kinds = {type(one) for one in values}
        super().__init__(*kinds, *([float] if int in kinds else []))
        self._values = frozenset(values)
        self.as_is = self.converts = frozenset()

    def read(self, value: Any, run: Run) -> Any:
        return value if type(value) in self._kinds and value in self._values else run.keep(value)

    def fit(self, value: Any, run: Run) -> Fit:
        return FITS if type(value) in self._kinds and value in self._values else MISFITS


class Converted(Shape):
    """A format or a type of the user's, which `convert` makes or refuses with `ValueError`."""

    def __init__(self, convert: Callable[[Any], Any], kinds: Iterable[type]) -> None:
        super().__init__(*kinds)
        self._convert, self.as_is = convert, frozenset()

    def read(self, value: Any, run: Run) -> Any:
        try:
            return self._convert(value)
        except ValueError:
            return run.keep(value)

    def fit(self, value: Any, run: Run) -> Fit:
        return FITS if _passes(self._convert, value) else MISFITS


def _passes(check: Callable[[Any], Any], value: Any) -> bool:
    try:
        check(value)
    except ValueError:
        return False
    return True


def validator(annotation: Any) -> Callable[[Any], Any]:
    return lambda value: adapter_of(annotation).validate_python(value)


class Container(Shape):
    """A list or a dict."""

    def __init__(self, kind: type, item: Shape) -> None:
        super().__init__(kind)
        self._kind: Any = kind
        self._item, self.as_is = item, frozenset()

    def read(self, value: Any, run: Run) -> Any:
        if not isinstance(value, self._kind):
            return run.keep(value)
        if not value:
            return self._kind()
        as_is, read = self._item.as_is, self._item.read
        if self._kind is list:
            return [one if type(one) in as_is else read(one, run) for one in value]
        return {key: one if type(one) in as_is else read(one, run) for key, one in value.items()}

    def fit(self, value: Any, run: Run) -> Fit:
        if not isinstance(value, self._kind):
            return MISFITS
        if self._kind is list and self._item is ANYTHING:
            return FITS
        return total([self._item.fit(one, run) for one in (value if self._kind is list else value.values())])


class FixedList(Shape):
    def __init__(self, items: Sequence[Shape]) -> None:
        super().__init__(list)
        self._items, self.as_is = items, frozenset()

    def read(self, value: Any, run: Run) -> Any:
        if type(value) is not list:
            return run.keep(value)
        known = [shape.read(one, run) for shape, one in zip(self._items, value, strict=False)]
        items = (*known, *value[len(known) :])
        return items if len(items) == len(self._items) else run.keep(items)

    def fit(self, value: Any, run: Run) -> Fit:
        if type(value) is not list or len(value) != len(self._items):
            return MISFITS
        fits = [shape.fit(one, run) for shape, one in zip(self._items, value, strict=True)]
        return total([*fits, _FITS_LOOSELY])


def checked(fit: Fit, checks: Callable[[], Iterable[Callable[[Any], Any]]], value: Any) -> Fit:
    return fit if fit.faults or all(_passes(one, value) for one in checks()) else Fit(1, fit.fields)


class Wrapped(Shape):
    """Another type, which is looked at on first use."""

    def __init__(self, inner: Callable[[], Shape]) -> None:
        self._make = inner

    @cached_property
    def _inner(self) -> Shape:
        return self._make()

    @cached_property
    def kinds(self) -> frozenset[type]:
        return self._inner.kinds

    @cached_property
    def as_is(self) -> frozenset[type]:
        return self._inner.as_is

    @cached_property
    def converts(self) -> frozenset[type]:
        return self._inner.converts

    @cached_property
    def tags(self) -> dict[str, frozenset[Any]]:
        return self._inner.tags

    def read(self, value: Any, run: Run) -> Any:
        return self._inner.read(value, run)

    def fit(self, value: Any, run: Run) -> Fit:
        return self._inner.fit(value, run)


class Constrained(Wrapped):
    """A type with bounds or checks."""

    def __init__(self, inner: Shape, annotation: Any) -> None:
        self._inner, self._annotation = inner, annotation

    @cached_property
    def as_is(self) -> frozenset[type]:
        return self._inner.as_is - {NoneType} if self._checks else self._inner.as_is

    def read(self, value: Any, run: Run) -> Any:
        # A None that is refused would otherwise count as absent.
        if value is None and self.fit(value, run).faults:
            return run.keep(value)
        return self._inner.read(value, run)

    @cached_property
    def _checks(self) -> list[Callable[[Any], Any]]:
        return [one for one in self._annotation.__metadata__ if hasattr(one, "accepts")]

    @cached_property
    def _bounds(self) -> list[Any]:
        return [bound for one in self._annotation.__metadata__ for bound in getattr(one, "metadata", ())]

    @cached_property
    def _validate(self) -> Callable[[Any], Any]:
        return validator(self._annotation)

    def fit(self, value: Any, run: Run) -> Fit:
        fit = self._inner.fit(value, run)
        if type(value) not in (list, dict):
            return fit if fit.faults or _passes(self._validate, value) else MISFITS
        size = len(value)
        for bound in self._bounds:
            if not getattr(bound, "min_length", size) <= size <= getattr(bound, "max_length", size):
                return Fit(fit.faults + 1, fit.fields)
        return checked(fit, lambda: self._checks, value)
