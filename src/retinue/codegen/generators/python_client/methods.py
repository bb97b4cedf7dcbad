"""The methods that call an operation."""

from functools import lru_cache
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.authoring import (
    Document,
    Member,
    Name,
    Notes,
    Object,
    Operation,
    Paging,
    Payload,
    Slot,
    Snippet,
    StreamSwitch,
    Wire,
)
from retinue.codegen.generators.python_client.constants import (
    INFO,
    OperationConstant,
    optional,
    switches_by_dict,
)
from retinue.codegen.generators.python_client.dicts import file_choices, input_choices, switched_dict
from retinue.codegen.generators.python_client.results import Results
from retinue.codegen.generators.python_http.annotations import (
    choices_of,
    either,
    literal_type,
    payload_type,
    typing,
)
from retinue.codegen.generators.python_http.literals import call, mapping, sequence
from retinue.codegen.generators.python_http.signatures import (
    Argument,
    argument_names,
    documentation,
    function,
    has_choice,
    identifier,
    media_types,
    parameters_of,
)
from retinue.codegen.lang.python import LANGUAGE, docstring

_CALL_OPTIONS = ("options", "timeout", "headers", "on_response")
# A parameter keeps one of these names, and its operation goes without the options.
_FURTHER_OPTIONS = frozenset(["max_retries", "strict", "follow_redirects"])


class _Inputs(Struct, frozen=True):
    """What all the methods and overloads of an operation take, and pass on."""

    arguments: list[Argument]
    in_path: list[Snippet]
    body: list[Snippet]
    """The members of the body's type. There are none if the operation has no `body` argument."""
    named: list[Snippet]
    values: Snippet
    keywords: dict[str, Snippet]


class _Signature(Struct, frozen=True):
    """What sets one overload apart."""

    body: list[Snippet]
    named: list[Snippet]
    result: Snippet


class SyncMethod(Member):
    """The method that calls an operation, followed by the one that lists all its pages."""

    generator, language = INFO, LANGUAGE
    is_async: ClassVar[bool] = False

    @staticmethod
    def identifier(subject: Operation) -> str:
        return identifier(subject.member)

    def render(self, subject: Operation) -> Snippet:
        wire, results = self.document.wire(subject), Results(self.document, subject)
        inputs = self._variables(wire) if subject.graphql else self._inputs(wire, results)
        methods = [self._plain_method(wire, results, inputs)]
        if paging := self.document.call(subject).paging:
            methods.append(self._iterator(paging, inputs))
        return "\n\n".join(methods)

    def _inputs(self, wire: Wire, results: Results) -> _Inputs:
        keywords = {name: name for name in _body_arguments(wire)}
        declared = parameters_of(self, self.subject, _reserved(wire, results), input_choices)
        arguments, values, named, in_path = [], [], [], {}
        for slot, argument in zip(wire.parameters, declared, strict=True):
            is_switch = results.switch is not None and results.switch.parameter == (slot.place, slot.name)
            if is_switch and argument.name == "stream_" and results.switch and results.switch.value is True:
                values.append("None")  # the keyword `stream` stands for it
                continue
            is_key = (
                slot.place == "header" and slot.name == self.document.call(self.subject).idempotency_header
            )
            arguments.append(replace(argument, required=False) if is_key or is_switch else argument)
            values.append(argument.name)
            if slot.place == "path":
                in_path[id(slot)] = argument.declared()
            else:
                named.append(arguments[-1].declared() + ("" if arguments[-1].required else " = None"))
        if "content_type" in keywords:
            named.append(f"content_type: {media_types(self, wire.bodies)} | None = None")
        return _Inputs(
            arguments,
            list(dict.fromkeys(in_path[id(part)] for part in wire.path if isinstance(part, Slot))),
            [choice for payload in wire.bodies for choice in self._body_choices(payload)],
            named,
            sequence(values) or "[]",
            keywords,
        )

    def _body_choices(self, payload: Payload) -> list[Snippet]:
        if payload.model and payload.item:
            item = either(input_choices(self, payload.model, payload.item))
            kinds = ["Iterable", "AsyncIterable"] if self.is_async else ["Iterable"]
            for kind in kinds:
                self.register("collections.abc", kind)
            return [f"{kind}[{item}]" for kind in kinds]
        if payload.model:
            return input_choices(self, payload.model, payload.model.schema)
        return file_choices(self) if payload.medium == "binary" else [payload_type(self, payload)]

    def _variables(self, wire: Wire) -> _Inputs:
        arguments, variables = [], variable_names(wire)
        owner = wire.bodies[0].model if wire.bodies else None
        if owner and isinstance(owner.schema, Object):
            parts = owner.schema.properties
            arguments = [
                Argument(
                    variables[name], input_choices(self, owner, part), name in owner.schema.required, part
                )
                for name, part in parts.items()
            ]
        body = mapping(variables)
        if not all(argument.required for argument in arguments):
            for name in ("NOT_GIVEN", "NotGiven", "_given"):
                optional(self, "_variables", name)
            body = call("_given", body)
        named = [one.declared("NotGiven") + ("" if one.required else " = NOT_GIVEN") for one in arguments]
        return _Inputs(arguments, [], [], named, "[]", {"body": body})

    def _plain_method(self, wire: Wire, results: Results, inputs: _Inputs) -> Snippet:
        choosers = {name: name for name in _choosers(results)}
        opening = f"{'return ' if results.payloads else ''}{'await ' if self.is_async else ''}self._call"
        doc = documentation(self.subject, inputs.arguments, self._error_note(wire))
        code = "\n".join(filter(None, [doc, self._passing(opening, inputs, choosers)]))
        head = f"{'async def' if self.is_async else 'def'} {self.identifier(self.subject)}"
        if results.switch:
            signatures = self._by_switch(wire, results, results.switch, inputs.body)
        else:
            signatures = self._by_accept(results, results.payloads, None, inputs.body, [])
        if len(signatures) == 1:
            return self._function(head, inputs, signatures[0], code)
        overloads = [
            f"@{typing(self, 'overload')}\n{self._function(head, inputs, one, '...')}" for one in signatures
        ]
        kinds = {"stream": "bool", "accept": "str"}
        general = _Signature(
            [choice for one in signatures for choice in one.body],
            [f"{name}: {kinds[name]} | None = None" for name in choosers],
            typing(self, "Any"),
        )
        return "\n".join([*overloads, self._function(head, inputs, general, code)])

    def _by_accept(
        self,
        results: Results,
        payloads: list[Payload],
        default: str | None,
        body: list[Snippet],
        named: list[Snippet],
    ) -> list[_Signature]:
        """Return a signature for each type of result that `accept` can choose among `payloads`."""
        usual = self._result(results, default)
        if not results.has_choice:
            return [_Signature(body, named, usual)]
        by_result: dict[str, list[str]] = {usual: []}
        for name in dict.fromkeys(payload.media_type for payload in payloads):
            by_result.setdefault(self._result(results, name), []).append(name)
        signatures = []
        for result, names in by_result.items():
            choices = [literal_type(self, names)] if names else []
            accept = f"{either([*choices, 'None'])} = None" if result == usual else choices[0]
            signatures.append(_Signature(body, [*named, f"accept: {accept}"], result))
        return signatures

    def _by_switch(
        self, wire: Wire, results: Results, switch: StreamSwitch, body: list[Snippet]
    ) -> list[_Signature]:
        """Return the signatures for a whole body, for a stream, and for a `stream` that may be either."""
        models = [one.model for one in wire.bodies if one.model] if switches_by_dict(wire, switch) else []
        dicts = list(
            filter(None, (switched_dict(self, one, switch.parameter[1], switch.value) for one in models))
        )
        whole = [one for one in results.payloads if one not in results.streamed]
        first_whole, first_stream = whole[0].media_type, results.streamed[0].media_type
        literal = typing(self, "Literal")
        signatures = [
            *self._by_accept(results, whole, first_whole, body, [f"stream: {literal}[False] | None = None"]),
            *self._by_accept(
                results, results.streamed, first_stream, body + dicts, [f"stream: {literal}[True]"]
            ),
        ]
        if dicts:
            signatures += self._by_accept(
                results, results.streamed, first_stream, dicts, ["stream: None = None"]
            )
        both = [self._result(results, first_whole), self._result(results, first_stream)]
        return [*signatures, _Signature(body, ["stream: bool"], either(both))]

    def _result(self, results: Results, accepted: str | None) -> Snippet:
        return either(results.types(self, accepted, "AsyncStream" if self.is_async else "Stream"))

    def _iterator(self, paging: Paging, inputs: _Inputs) -> Snippet:
        """Return the method that gives the items of all pages."""
        operation, kind = self.subject, "AsyncIterator" if self.is_async else "Iterator"
        self.register("collections.abc", kind)
        summary = f"Iterate over the items on all pages of `{self.identifier(operation)}`, lazily."
        iterate = f"{OperationConstant.paging_name(operation)}.iterate{'_async' if self.is_async else ''}"
        statement = call(f"return {iterate}", self._passing("self._prepare", inputs, {}))
        result = f"{kind}[{either(choices_of(self, paging.page, paging.item))}]"
        return self._function(
            f"def {iterator_name(self.document, operation)}",
            inputs,
            _Signature(inputs.body, [], result),
            f"{docstring(Notes(summary, deprecated=operation.deprecated))}\n{statement}",
        )

    def _error_note(self, wire: Wire) -> str:
        """Return the sentence of the docstring that names the types of error bodies."""
        statuses: dict[Snippet, list[str]] = {}
        quiet = type(self)(self._generation, self.subject)  # a docstring needs no import
        for reply in wire.replies:
            if not reply.success and reply.payloads and reply.payloads[0].model:
                statuses.setdefault(payload_type(quiet, reply.payloads[0]), []).append(reply.status)
        self.required |= quiet.required
        bodies = [f"`{name}` for {', '.join(group)}" for name, group in statuses.items()]
        return f"The `body` of an `ApiError` is {'; '.join(bodies)}." if bodies else ""

    def _passing(self, opening: str, inputs: _Inputs, more: dict[str, Snippet]) -> Snippet:
        constant = OperationConstant.identifier(self.subject)
        return call(opening, constant, inputs.values, "options", **inputs.keywords, **more)

    def _function(self, head: str, inputs: _Inputs, signature: _Signature, code: Snippet) -> Snippet:
        positional, named = ["self", *inputs.in_path], [*inputs.named, *signature.named]
        if signature.body:
            # A dict that asks for the stream cannot be left out.
            is_required = self.subject.body_required or "stream: None = None" in named
            body = either(signature.body) if is_required else f"{either([*signature.body, 'None'])} = None"
            positional.append(f"body: {body}")
        has_all = _FURTHER_OPTIONS.isdisjoint(argument.name for argument in inputs.arguments)
        options = "Options" if has_all else "BasicOptions"
        self.register("client/_calls.py", options)
        parameters = [*positional, *(["*", *named] if named else [])]
        return function(
            head, [*parameters, f"**options: {typing(self, 'Unpack')}[{options}]"], signature.result, code
        )


class AsyncMethod(SyncMethod):
    is_async = True


def iterator_name(document: Document, operation: Operation) -> str:
    """Return the name of the method that gives the items of all pages."""
    name = f"{operation.member.snake}_all"
    return f"{name}_" if (operation.tag, name) in _members(document) else name


def parameter_names(document: Document, operation: Operation) -> list[str]:
    """Return the argument for each of an operation's parameters."""
    wire = document.wire(operation)
    reserved = _reserved(wire, Results(document, operation))
    return argument_names([(slot.place, slot.name) for slot in wire.parameters], reserved)


def variable_names(wire: Wire) -> dict[str, str]:
    """Return the argument for each variable of a GraphQL operation."""
    owner = wire.bodies[0].model if wire.bodies else None
    parts = owner.schema.properties if owner and isinstance(owner.schema, Object) else {}
    names = argument_names([("variable", name) for name in parts], _CALL_OPTIONS)
    return dict(zip(parts, names, strict=True))


def _reserved(wire: Wire, results: Results) -> list[str]:
    return [*_CALL_OPTIONS, *_body_arguments(wire), *_choosers(results)]


def _body_arguments(wire: Wire) -> list[str]:
    return [*(["body"] if wire.bodies else []), *(["content_type"] if has_choice(wire.bodies) else [])]


def _choosers(results: Results) -> list[str]:
    """Return the names of the arguments that choose the type of the result."""
    return [*(["stream"] if results.switch else []), *(["accept"] if results.has_choice else [])]


@lru_cache(maxsize=1)
def _members(document: Document) -> frozenset[tuple[Name, str]]:
    """Return each group with the name of each of its methods, and of each group inside it."""
    methods = {(one.tag, one.member.snake) for one in document.operations}
    groups = {(one.parents[0], one.tag.snake) for one in document.operations if one.parents}
    return frozenset(methods | groups)
