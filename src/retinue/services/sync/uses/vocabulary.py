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
from retinue.services.sync.uses.values import GENERATED, DefinitionValue, OperationValue, Value, Values

_OF_MODEL = re.compile(r"(?:sample)?(.+?)(?:Schema)?_?")
_HOOK = re.compile(r"(?:use)?(.+?)(?:Suspense|Infinite)?(?:Options|Key|Route|Form)?")
_OF_OPERATION = re.compile(r"(.+)(?:(Args|Request)|Reply|Error)")


class Vocabulary:
    def __init__(self, snapshot: ApiShape) -> None:
        self._operations = {folded(one.name): one for one in snapshot.operations}
        self._tags = {folded(one.tag) for one in snapshot.operations}
        self._definitions: dict[str, list[DefinitionValue]] = defaultdict(list)
        pending: list[tuple[SchemaShape, OperationShape | None]] = [
            (shape, None) for shape in snapshot.models.values()
        ]
        pending += [(shape, one) for one in snapshot.operations for _, shape in one.parts()]
        while pending:
            shape, endpoint = pending.pop()
            pending += [(part, endpoint) for _, part in shape.parts()]
            for name in shape.names:
                self._definitions[name].append(DefinitionValue(shape, endpoint))
        self.meaning = cache(self._meaning)

    def operation(self, name: str) -> OperationShape | None:
        return self._operations.get(folded(name))

    def sources(self, name: str) -> list[SchemaShape | OperationShape]:
        """What a generated name was made from."""
        parts = (getattr(one, field, None) for one in self.meaning(name) for field in ("shape", "endpoint"))
        return list(filter(None, parts))

    def _meaning(self, name: str) -> Values:
        """Of a name that comes out of the generated code."""
        plain = found[1] if (found := _OF_MODEL.fullmatch(name)) else name
        for one in (name, plain, re.sub("Input|Output", "", plain, count=1)):
            if one in self._definitions:
                return frozenset(self._definitions[one])
        meanings: list[Value] = [GENERATED]
        if name[:1].islower() and (endpoint := self.operation(name)):
            return frozenset([OperationValue(endpoint, "function"), *meanings * (folded(name) in self._tags)])
        if name.startswith("mock") and (endpoint := self.operation(name[4:])):
            meanings = [OperationValue(endpoint, "mock")]
        elif (found := _OF_OPERATION.fullmatch(name)) and (endpoint := self.operation(found[1])):
            meanings = [OperationValue(endpoint, "arguments" if found[2] else "outcome")]
        elif (found := _HOOK.fullmatch(name)) and found[1] != name and (endpoint := self.operation(found[1])):
            meanings = [OperationValue(endpoint, "hook")]
        return frozenset(meanings)


def spellings(names: tuple[str, ...], language: Language | None) -> dict[str, str]:
    """The properties of one object, each as the generated code of a language has it."""
    if language == "python":
        return field_names([Object("", False, None, dict.fromkeys(names, Anything("")))])
    return member_names(names) if language == "kotlin" else {name: name for name in names}


@cache
def wire_names(names: tuple[str, ...], language: Language | None) -> dict[str, str]:
    """By each spelling that code may use. A key has the name on the wire."""
    loose = {snake(name): name for name in names} if language == "python" else {}
    return (
        loose
        | {name: name for name in names}
        | {word: name for name, word in spellings(names, language).items()}
    )
