"""Finds the requests that may still carry a removed property.

A type proves nothing in TypeScript or of a Python dictionary, since a value may have more than its type says.
So a request is clear only if it is written out, in the call or in a variable of the same file.
"""

import re
from collections.abc import Iterator
from functools import cache

from retinue.codegen.evolution.shapes import OperationShape, SchemaShape
from retinue.services.sync.uses import syntax as s
from retinue.services.sync.uses.calls import CallLog
from retinue.services.sync.uses.members import PARAMETER_GROUPS, Members
from retinue.services.sync.uses.removed import Doubt, RemovedProperties
from retinue.services.sync.uses.sources import SourceFiles, language_of
from retinue.services.sync.uses.values import Place
from retinue.services.sync.uses.variables import LocalVariables
from retinue.services.sync.uses.vocabulary import property_named, spellings

_OPEN_TYPE = re.compile(r"dict|Any|object|\w*(Dict|Mapping)_?")


class RequestSearch:
    def __init__(
        self, members: Members, log: CallLog, sources: SourceFiles, removed: RemovedProperties
    ) -> None:
        self._members = members
        self._log = log
        self._removed = removed
        self._variables = cache(lambda path: LocalVariables(sources.program(path).body))
        self._input = cache(self._input_shape)
        self._pending: list[tuple[Place, s.Node, SchemaShape]] = []

    def doubts(self) -> Iterator[Doubt]:
        self._pending = list(self._requests())
        seen = set()
        while self._pending:
            place, node, shape = step = self._pending.pop()
            if step not in seen and any(one.is_sent for one in self._removed.inside(shape)):
                seen.add(step)
                yield from self._look_into(place, node, shape)

    def _requests(self) -> Iterator[tuple[Place, s.Node, SchemaShape]]:
        """Yield each expression that is sent or made into a Python model, with its shape."""
        for place, call, endpoint in self._log.requests:
            is_python = language_of(place.path) == "python"
            whole = self._input(endpoint, is_python)
            if call is None:
                yield place, s.NOTHING, whole
            elif is_python:
                if call.keywords:
                    yield place, call.keywords, whole
                in_path = len(getattr(endpoint.parameters.get("path"), "properties", ()))
                for argument in call.arguments[in_path:]:
                    yield from ((place, argument, body) for body in endpoint.body.values())
            elif call.arguments:
                yield place, call.arguments[0], whole
        for call, built in self._log.constructions.items():
            for place, shape in built:
                yield from ((place, one, shape) for one in (*call.arguments, call.keywords) if one)

    def _input_shape(self, endpoint: OperationShape, is_python: bool) -> SchemaShape:
        """Return the shape of a call's keywords in Python, and of its first argument in TypeScript."""
        body = SchemaShape("union", members=tuple(endpoint.body.values()))
        groups = endpoint.parameters
        if self._members.snapshot.graphql:
            variables = SchemaShape("union", members=(body, *groups.values()))
            wrapped = SchemaShape("object", properties={"variables": variables})
            return SchemaShape("union", members=(variables, wrapped))
        if is_python:
            return SchemaShape(
                "union", members=(SchemaShape("object", properties={"body": body}), *groups.values())
            )
        named = {name: groups[group] for name, group in PARAMETER_GROUPS.items() if group in groups}
        return SchemaShape("object", properties={"body": body, **named})

    def _look_into(self, place: Place, node: s.Node, shape: SchemaShape) -> Iterator[Doubt]:
        inner: tuple[s.Node, ...] | None = None
        match node:
            case s.Record():
                yield from self._entries(place, node, shape)
                inner = node.spreads
            case s.Either():
                inner = node.parts
            case s.Typed():
                inner = (node.value,)
            case s.Block(parts=()) | s.StringExpr() | s.NameExpr(text="skipToken"):  # A constant
                inner = ()
            case s.Block(result=s.Either() as choices):
                inner = (choices,)
            case s.Scoped(body=s.Block(result=item)):  # A comprehension
                inner = (item,)
            case s.CallExpr() if node in self._log.constructions:  # It is looked into at its own line.
                inner = ()
            case s.NameExpr() if variable := self._variables(place.path).named(node):
                inner = () if self._is_model_class(variable.type) else tuple(variable.values)
                for at, call in self._log.mutations.get(variable.function, ()):
                    self._pending += [(at, one, shape) for one in call.arguments[:1]]
        if inner is None:
            yield from (Doubt(place, "request", one) for one in self._removed.inside(shape) if one.is_sent)
        else:
            self._pending += [(place, one, shape) for one in inner]

    def _entries(self, place: Place, record: s.Record, shape: SchemaShape) -> Iterator[Doubt]:
        language = language_of(place.path)
        for layer in self._members.layers(shape):
            for entry in record.entries:
                name = property_named(layer, entry.name, language)
                part = layer.others if name is None else layer.properties[name]
                if part is None:
                    continue
                self._pending.append((place, entry.value, part))
                for one in self._removed.by_shape.get(part, ()):
                    # A language may spell the new name as it did the old.
                    is_new = one.new_name and entry.name == spellings((one.new_name,), language)[one.new_name]
                    if one.is_sent and not is_new:
                        yield Doubt(Place(place.path, entry.line), "use", one)

    def _is_model_class(self, kind: s.Node) -> bool:
        """Return whether an annotation allows only generated Python classes, whose fields are known."""
        nodes = list(s.walk(kind))
        names = (getattr(one, "text", None) or getattr(one, "name", "") for one in nodes)
        return not self._log.model_classes.isdisjoint(nodes) and not any(map(_OPEN_TYPE.fullmatch, names))
