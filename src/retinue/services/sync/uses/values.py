"""What an expression may stand for, and the variables that hold such values."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.codegen.evolution.shapes import OperationShape, SchemaShape
from retinue.services.sync.uses.syntax import ClassDef, Function, Record

VARIABLE_VALUES = 8
"""How many hand-written objects, classes and functions are followed through one variable.

A use that only a further one leads to is missed. The API's own values have no limit.
"""


class Place(Struct, frozen=True, order=True):
    path: str
    line: int


class Word(Struct, frozen=True):
    """A name, a key or a string, with its position."""

    text: str
    place: Place


class GeneratedValue(Struct, frozen=True):
    """Generated code other than a model or an operation: a package, a client or a service's interface."""


class DefinitionValue(Struct, frozen=True):
    """The generated name of a model. An instance of the model is a `SchemaShape`."""

    shape: SchemaShape
    endpoint: OperationShape | None = None
    """The operation that the model is part of."""


class OperationValue(Struct, frozen=True):
    """An operation in one of its generated forms."""

    endpoint: OperationShape
    form: Literal["function", "items", "hook", "mock", "arguments", "outcome"]
    """The form. An outcome is a wrapper around the response: a hook's state, or a server's reply.

    `items` is the function that gives the items of all pages.
    """
    is_named: bool = True


class Module(Struct, frozen=True):
    address: str


class Method(Struct, frozen=True):
    """A function, with the file that it is in."""

    function: Function
    path: str


Holder: TypeAlias = Record | ClassDef | Module
Value: TypeAlias = SchemaShape | GeneratedValue | DefinitionValue | OperationValue | Word | Method | Holder
Values: TypeAlias = frozenset[Value]

NONE: Values = frozenset()
GENERATED = GeneratedValue()
KEYS, BASES, PLACE, RESULT, RESULT_TYPE = "#keys", "#bases", "#place", "#result", "#result type"
_OF_API = "#of api"
_GENERATED_VALUES = (SchemaShape, GeneratedValue, DefinitionValue, OperationValue)


def type_of(parameter: str) -> str:
    """Return the name of the cell that holds a parameter's declared type."""
    return f"#type of {parameter}"


def union(groups: Iterable[Iterable[Value]]) -> Values:
    return NONE.union(*groups)


class Cells:
    """Sets of values, by owner and name.

    They only grow, and a file that read one before it grew is read again.
    """

    def __init__(self) -> None:
        self.reader = ""
        self.stale: dict[str, None] = {}
        self._values: dict[tuple[Hashable, str], Values] = {}
        self._readers: dict[tuple[Hashable, str], set[str]] = defaultdict(set)
        self._holders: dict[Hashable, set[Hashable]] = defaultdict(set)

    def find(self, owner: Hashable, name: str) -> Values | None:
        """Return a variable's values, or None if there is no such variable."""
        self._readers[owner, name].add(self.reader)
        return self._values.get((owner, name))

    def get(self, owner: Hashable, name: str) -> Values:
        return self.find(owner, name) or NONE

    def add(self, owner: Hashable, name: str, values: Iterable[Value]) -> None:
        held = self._values.setdefault((owner, name), NONE)
        new = frozenset(values) - held
        if new and name != BASES and len(_hand_written(held)) >= VARIABLE_VALUES:
            new -= _hand_written(new)
        if new:
            self._store(owner, name, held | new)
        for value in new:
            self._holders[_owner(value)].add(owner)
            if self._leads_to_api(value):
                self._mark(owner)

    def is_of_api(self, value: Value) -> bool:
        """Return whether a value is generated, or contains something generated at any depth."""
        self.find(_owner(value), _OF_API)  # The file is read again if the answer changes.
        return self._leads_to_api(value)

    def _leads_to_api(self, value: Value) -> bool:
        return isinstance(value, _GENERATED_VALUES) or (_owner(value), _OF_API) in self._values

    def _mark(self, owner: Hashable) -> None:
        pending = [owner]
        while pending:
            owner = pending.pop()
            if (owner, _OF_API) not in self._values:
                self._store(owner, _OF_API, NONE)
                pending += self._holders.pop(owner, ())

    def _store(self, owner: Hashable, name: str, values: Values) -> None:
        self._values[owner, name] = values
        self.stale |= dict.fromkeys(sorted(self._readers.get((owner, name), ())))


def _owner(value: Value) -> Hashable:
    """Return the owner of a value's cells."""
    return value.function if isinstance(value, Method) else value


def _hand_written(values: Values) -> Values:
    return frozenset(one for one in values if isinstance(one, (Record, ClassDef, Method)))
