"""What the generators call an API's parts, in each language."""

import re
from collections import defaultdict
from functools import cache

from retinue.codegen.document.model.names import snake
from retinue.codegen.document.model.schemas import Anything, Object
from retinue.codegen.evolution.renames import folded
from retinue.codegen.evolution.shapes import ApiShape, OperationShape, SchemaShape
from retinue.codegen.generators.pydantic.fields import field_names
from retinue.codegen.lang.kotlin.syntax import member_names
from retinue.services.sync.uses.syntax import Language
from retinue.services.sync.uses.values import GENERATED, DefinitionValue, OperationValue, Values

_MODEL_NAME = re.compile(r"(?:sample)?(.+?)(?:Schema|Dict)?_?")
_HOOK_NAME = re.compile(r"(?:use)?(.+?)(?:Suspense|Infinite)?(?:Options|Key|Route|Form)?")
_WRAPPER_NAME = re.compile(r"(.+)(?:(Document)|Table|Select)")
_ITERATOR_NAME = re.compile(r"(.+)(?:All|_all_?)")
_OPERATION_TYPE_NAME = re.compile(r"(.+)(?:(Args|Request)|Reply|Error)")


class Vocabulary:
    def __init__(self, snapshot: ApiShape) -> None:
        self._operations = {folded(one.name): one for one in snapshot.operations}
        self._methods: dict[str, list[OperationShape]] = defaultdict(list)
        for one in snapshot.operations:
            self._methods[folded(one.member or one.name)].append(one)
        self._tags = {folded(one.tag) for one in snapshot.operations}
        self._definitions: dict[str, list[DefinitionValue]] = defaultdict(list)
        pending: list[tuple[SchemaShape, OperationShape | None]] = [
            (shape, None) for shape in snapshot.models.values()
        ]
        pending += [(shape, one) for one in snapshot.operations for _, shape in one.parts_but_headers()]
        while pending:
            shape, endpoint = pending.pop()
            pending += [(part, endpoint) for _, part in shape.parts()]
            for name in shape.names:
                self._definitions[name].append(DefinitionValue(shape, endpoint))
        self.meaning = cache(self._meaning)

    def operation(self, name: str) -> OperationShape | None:
        return self._operations.get(folded(name))

    def methods(self, name: str) -> list[OperationShape]:
        """Return the operations that have this name in their groups."""
        return self._methods.get(folded(name), [])

    def sources(self, name: str) -> list[SchemaShape | OperationShape]:
        """Return the schemas and operations that a generated name was made from."""
        parts = (getattr(one, field, None) for one in self.meaning(name) for field in ("shape", "endpoint"))
        return list(filter(None, parts))

    def _meaning(self, name: str) -> Values:
        """Return the values that a name from the generated code may stand for."""
        found = _MODEL_NAME.fullmatch(name)
        plain = found[1] if found else name
        for one in (name, plain, re.sub("Input|Output", "", plain, count=1)):
            if one in self._definitions:
                return frozenset(self._definitions[one])
        endpoints = [] if name[:1].isupper() else [self.operation(name), *self.methods(name)]
        if functions := [OperationValue(one, "function") for one in endpoints if one]:
            return frozenset([*functions, GENERATED] if folded(name) in self._tags else functions)
        found = _ITERATOR_NAME.fullmatch(name)
        listers = [self.operation(found[1]), *self.methods(found[1])] if found else []
        if any(listers):
            return frozenset(OperationValue(one, "items") for one in listers if one)
        if name.startswith("mock") and (endpoint := self.operation(name[4:])):
            return frozenset([OperationValue(endpoint, "mock")])
        found = _OPERATION_TYPE_NAME.fullmatch(name)
        if found and (endpoint := self.operation(found[1])):
            return frozenset([OperationValue(endpoint, "arguments" if found[2] else "outcome")])
        found = _HOOK_NAME.fullmatch(name)
        if found and found[1] != name and (endpoint := self.operation(found[1])):
            return frozenset([OperationValue(endpoint, "hook")])
        found = _WRAPPER_NAME.fullmatch(name)
        if found and (endpoint := self.operation(found[1])):
            return frozenset([OperationValue(endpoint, "function" if found[2] else "hook")])
        return frozenset([GENERATED])


def spellings(names: tuple[str, ...], language: Language | None) -> dict[str, str]:
    """Map the properties of one object to their names in a language's generated code."""
    if language == "python":
        return field_names([Object("", False, None, dict.fromkeys(names, Anything("")))])
    return member_names(names) if language == "kotlin" else {name: name for name in names}


def property_named(shape: SchemaShape, word: str, language: Language | None) -> str | None:
    """Return the wire name of the property that a word in code stands for, if there is one."""
    names = {
        part.spelling if part.spelling and language != "typescript" else name: name
        for name, part in shape.properties.items()
    }
    found = _wire_names(tuple(names), language).get(word)
    return names[found] if found is not None else word if word in shape.properties else None


@cache
def _wire_names(names: tuple[str, ...], language: Language | None) -> dict[str, str]:
    """Map each spelling that code may use for a property to its wire name, which a key uses as it is."""
    loose = {snake(name): name for name in names} if language == "python" else {}
    return (
        loose
        | {name: name for name in names}
        | {word: name for name, word in spellings(names, language).items()}
    )
