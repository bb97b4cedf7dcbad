"""The types that a caller may pass: each model that a request reaches, or a plain dict in its place."""

import keyword
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from retinue.codegen.authoring import (
    Anything,
    Array,
    Boolean,
    Checked,
    Document,
    Enum,
    File,
    GeneratorInfo,
    Model,
    Name,
    Nothing,
    Number,
    Object,
    Operation,
    Projection,
    Ref,
    Schema,
    Snippet,
    String,
    Union,
    fingerprint,
    indented,
    is_record,
    listed,
    pascal,
    quoted,
)
from retinue.codegen.generators.pydantic import Annotations, python_type
from retinue.codegen.generators.python_http.annotations import (
    choices_of,
    either,
    model_type,
    named_model,
    typing,
)
from retinue.codegen.generators.python_http.publishing import source
from retinue.codegen.lang.python import INDENT, LANGUAGE, class_name, docstring, literal, module_name

FOLDER = "dicts"
# Annotations use these names, which a key in a class's body would hide.
_NOT_ATTRIBUTES = frozenset(
    ["bool", "bytes", "float", "int", "list", "dict", "str", "models", "operations", *keyword.kwlist]
)


def input_choices(projection: Projection[Any], owner: Model, schema: Schema) -> list[Snippet]:
    """Return the types that a caller may pass for a schema inside the model `owner`.

    The dicts for the body of an operation with a stream switch cannot ask for the stream.
    """
    types, document, operation = _InputTypes(projection), projection.document, projection.subject
    if (
        isinstance(operation, Operation)
        and schema is owner.schema
        and owner in _switched(document, operation)
    ):
        choices = [
            choice
            for leaf in _leaves(document, owner, schema)
            for choice in (types.record(*leaf) if is_record(leaf[1]) else types.choices(*leaf))
        ]
        return [*choices, "None"] if any(one.nullable for one in document.unfolded(schema)) else choices
    return types.choices(owner, schema)


def file_choices(projection: Projection[Any]) -> list[Snippet]:
    """Return the types that a caller may pass for a file."""
    projection.register("files.py", "FileSource")
    return [file_class(projection), "FileSource"]


def file_class(projection: Projection[Any]) -> Snippet:
    """Import `FilePart`, and return its name."""
    return Annotations(projection).use("FilePart")


def switched_dict(projection: Projection[Any], model: Model, key: str, value: bool | str) -> Snippet:
    """Return the dicts for a body in which `key` is required and is `value`."""
    document, types = projection.document, _InputTypes(projection)
    records = (_record_model(document, *leaf) for leaf in _leaves(document, model, model.schema))
    switches = _switches(document)
    return either(
        [
            types.name(_streaming(record, key))
            for record in records
            if record and switches.get(_object_of(record.schema), {}).get(key) == value
        ]
    )


class _Variant(Model, frozen=True, eq=False, kw_only=True):
    """A model's dict with one of these differences."""

    omitted: frozenset[str] | None = None
    """The keys that it lacks. A `TypedDict` cannot narrow a key, so one that would extends this instead."""
    switch: str | None = None
    """The key with which it asks for a stream."""


class InputDict(Projection[Model]):
    """A model's `TypedDict`, or for a list, a map or a union an alias that takes both dicts and models."""

    generator, language = GeneratorInfo("python-client"), LANGUAGE

    @staticmethod
    def identifier(subject: Model) -> str:
        if isinstance(subject, _Variant) and subject.switch is not None:
            return f"{subject.name.pascal}DictWith{pascal(subject.switch)}"
        if isinstance(subject, _Variant):
            return f"_{subject.name.pascal}Base_{fingerprint(repr(sorted(subject.omitted or ())))}"
        return class_name(Name(f"{subject.name.pascal}Dict"), frozenset(["TypedDict"]))

    @staticmethod
    def export_path(subject: Model) -> str:
        return f"{FOLDER}/{'_' if subject.tag else ''}{module_name(subject.home)}.py"

    def render(self, subject: Model) -> Snippet:
        if not is_record(subject.schema):
            return self._alias(subject)
        record = _object_of(subject.schema)
        omitted, switch = (subject.omitted, subject.switch) if isinstance(subject, _Variant) else (None, None)
        required = self.document.required(record)
        if omitted is None and (switches := _switches(self.document).get(record)):
            inherited = self.document.properties(record)
            parts = {key: _excluding(self.document, inherited[key], value) for key, value in switches.items()}
            if switch is not None:
                parts[switch] = Enum(parts[switch].at, False, parts[switch].notes, (switches[switch],))
                required |= {switch}
            bases = [self.insert(InputDict, _without(subject, frozenset(switches)))]
        else:
            omitted = omitted or frozenset()
            parts = {key: part for key, part in record.properties.items() if key not in omitted}
            bases = self._bases(record, omitted.union(record.properties))
        return self._class(subject, bases, parts, required)

    def _alias(self, subject: Model) -> Snippet:
        name, choices = self.identifier(subject), _InputTypes(self).choices(subject, subject.schema)
        self.register("typing_extensions", "TypeAliasType")
        code = listed(f"{name} = TypeAliasType(", [quoted(name), _as_string(either(choices))], ")", INDENT)
        return "\n".join(filter(None, [code, docstring(subject.schema.notes)]))

    def _class(
        self, subject: Model, bases: list[str], parts: dict[str, Schema], required: frozenset[str]
    ) -> Snippet:
        self.register("__future__", "annotations")
        name = self.identifier(subject)
        fields, others = [], []
        for key, part in parts.items():
            code = either(_InputTypes(self).choices(subject, part))
            code = f"{typing(self, 'Required')}[{code}]" if key in required else code
            if _is_attribute(key):
                lines = [f"{key}: {code}", docstring(part.notes)]
                fields.append(self.mark(part.at, "\n".join(filter(None, lines))))
            else:
                others.append(self.mark(part.at, f"{quoted(key)}: {_as_string(code)}"))
        before = []
        if others:
            bases.append(f"_{name}Keys")
            arguments = [quoted(bases[-1]), listed("{", others, "}", INDENT), "total=False"]
            before.append(listed(f"{bases[-1]} = {typing(self, 'TypedDict')}(", arguments, ")", INDENT))
        head = f"class {name}({', '.join(bases or [typing(self, 'TypedDict')])}, total=False):"
        body = "\n\n".join(filter(None, [docstring(subject.schema.notes), "\n".join(fields)])) or "pass"
        return self.language.separator.join([*before, f"{head}\n{indented(body, INDENT)}"])

    def _bases(self, record: Object, omitted: frozenset[str]) -> list[str]:
        if not record.base:
            return []
        base = named_model(self.document, record.base)
        omitted = omitted.intersection(self.document.properties(_object_of(base.schema)))
        if omitted or _object_of(base.schema) in _switches(self.document):
            base = _without(base, omitted)
        return [self.insert(InputDict, base)]


class _InputTypes:
    """Renders schemas as the types of inputs, and registers their imports with a projection."""

    def __init__(self, projection: Projection[Any]) -> None:
        self._projection = projection
        self._document = projection.document

    def name(self, model: Model) -> Snippet:
        """Return a model's dict. A client names it through the package, which imports it on first use."""
        if isinstance(self._projection, InputDict):
            return self._projection.insert(InputDict, model)
        self._projection.register(f"{FOLDER}.py", "*")
        return f"{FOLDER}.{self._projection.require(InputDict, model)}"

    def record(self, owner: Model, schema: Schema) -> list[Snippet]:
        """Return an object's class and its dict."""
        model = _record_model(self._document, owner, schema)
        if not model:
            return [model_type(self._projection, owner)]
        return [model_type(self._projection, model), self.name(model)]

    def choices(self, owner: Model, schema: Schema) -> list[Snippet]:
        """Return the members of the union type for a schema inside the model `owner`."""
        projection, document = self._projection, self._document
        match schema:
            case Object() | Checked() if is_record(schema):
                choices = [*self.record(owner, schema), *self._further_dicts(owner, schema)]
            case Ref():
                choices = self._reference(schema)
            case Array():
                choices = [self._sequence(owner, schema)]
            case Object():
                values = schema.additional if schema.additional and not schema.patterns else Anything("")
                choices = [self._mapping(either(self.choices(owner, values)))]
            case Union():
                choices = [choice for member in schema.members for choice in self.choices(owner, member)]
            case Checked():
                choices = self.choices(owner, schema.schema)
            case Enum() if len(schema.values) == 1 and isinstance(schema.values[0], bool):
                choices = [f"{typing(projection, 'Literal')}[{literal(schema.values[0])}]"]
            case File():
                choices = file_choices(projection)
            case String() | Number() if python_type(document, schema):
                as_sent = replace(schema, format=None)
                choices = [*choices_of(projection, owner, schema), *choices_of(projection, owner, as_sent)]
            case _:
                choices = choices_of(projection, owner, schema)
        return [*choices, "None"] if schema.nullable else choices

    def _reference(self, schema: Ref) -> list[Snippet]:
        document = self._document
        model = named_model(document, schema)
        if document.own_type(model).python:
            return [model_type(self._projection, model)]
        if is_record(model.schema) or isinstance(model.schema, String | Number | Boolean | File):
            return self.choices(model, model.schema)
        if _takes_more(document, model):
            return [self.name(model)]
        return [model_type(self._projection, model)]

    def _further_dicts(self, owner: Model, schema: Schema) -> list[Snippet]:
        """Return the dicts for what an object allows and its `TypedDict` does not."""
        model, record = _record_model(self._document, owner, schema), _object_of(schema)
        if not model:
            return []
        choices = [self.name(_streaming(model, key)) for key in _switches(self._document).get(record, ())]
        if record.patterns or (record.additional and not isinstance(record.additional, Nothing)):
            choices.append(self._mapping(typing(self._projection, "Any")))
        return choices

    def _mapping(self, values: Snippet) -> Snippet:
        self._projection.register("collections.abc", "Mapping")
        return f"Mapping[str, {values}]"

    def _sequence(self, owner: Model, schema: Array) -> Snippet:
        is_closed = schema.prefix and isinstance(schema.items, Nothing) and not schema.items.nullable
        parts = [*schema.prefix, *([] if is_closed else [schema.items])]
        items = either([choice for part in parts for choice in self.choices(owner, part)])
        if not any(
            isinstance(one, String | Anything) for part in parts for one in self._document.unfolded(part)
        ):
            self._projection.register("collections.abc", "Sequence")
            return f"Sequence[{items}]"
        text = source(__file__, "_sequence_not_str.py")
        self._projection.register("_sequence_not_str.py", "SequenceNotStr", source=text)
        return f"SequenceNotStr[{items}]"


def _takes_more(document: Document, model: Model) -> bool:
    """Return whether a caller may pass values for an alias that are not of the alias's own type."""
    return any(
        isinstance(one, Array | Object | File) or python_type(document, one)
        for one in document.unfolded(model.schema)
    )


def _object_of(schema: Schema) -> Object:
    while isinstance(schema, Checked):
        schema = schema.schema
    assert isinstance(schema, Object)
    return schema


def _record_model(document: Document, owner: Model, schema: Schema) -> Model | None:
    """Return the model that is the class of a schema, if it has a generated one."""
    if not is_record(schema) or (schema is owner.schema and document.own_type(owner).python):
        return None
    return owner if schema is owner.schema and not schema.nullable else document.inline(owner, schema)


def _leaves(document: Document, owner: Model, schema: Schema) -> Iterator[tuple[Model, Schema]]:
    """Yield what a schema's references and unions lead to, each once and with the model that holds it."""
    pending, seen = [(owner, schema)], set()
    while pending:
        owner, schema = pending.pop()
        if schema in seen:
            continue
        seen.add(schema)
        if isinstance(schema, Ref) and not document.own_type(document.models[schema.target]).python:
            pending.append((document.models[schema.target], document.models[schema.target].schema))
        elif isinstance(schema, Union):
            pending += [(owner, member) for member in reversed(schema.members)]
        elif isinstance(schema, Checked) and not is_record(schema):
            pending.append((owner, schema.schema))
        else:
            yield owner, schema


def _switched(document: Document, operation: Operation) -> list[Model]:
    """Return the models of an operation's bodies, if a key of theirs asks for a stream."""
    if not any(content.framing for response in operation.responses for content in response.contents):
        return []
    switch = document.call(operation).switch
    if not switch or switch.parameter[0] != "body" or len(switch.parameter) != 2:
        return []
    return [payload.model for payload in document.wire(operation).bodies if payload.model]


@lru_cache(maxsize=1)
def _switches(document: Document) -> dict[Object, dict[str, bool | str]]:
    """Return the objects that are bodies with a stream switch, each with the streaming value by key."""
    found: dict[Object, dict[str, bool | str]] = {}
    for operation in document.operations:
        for model in _switched(document, operation):
            switch = document.call(operation).switch
            assert switch
            for record in document.objects(model.schema):
                if switch.parameter[1] in document.properties(record):
                    found.setdefault(record, {})[switch.parameter[1]] = switch.value
    return found


def _excluding(document: Document, schema: Schema, value: bool | str) -> Schema:
    """Return the schema of a stream switch without the value that asks for the stream."""
    members: list[Schema] = []
    for one in document.unfolded(schema):
        if isinstance(one, Boolean | Enum):
            values = one.values if isinstance(one, Enum) else (True, False)
            if rest := tuple(other for other in values if other != value):
                members.append(Enum(one.at, False, None, rest))
        elif not isinstance(one, Ref | Union | Checked):
            members.append(one)
    nullable = any(one.nullable for one in document.unfolded(schema))
    return Union(schema.at, nullable or not members, schema.notes, tuple(members))


def _streaming(model: Model, key: str) -> _Variant:
    return _Variant(**_fields(model), switch=key)


def _without(model: Model, keys: frozenset[str]) -> _Variant:
    before = (*model.rank[:3], model.rank[3] - 1)
    return _Variant(**_fields(replace(model, rank=before)), omitted=keys)


def _fields(model: Model) -> dict[str, Any]:
    return {name: getattr(model, name) for name in Model.__struct_fields__}


def _is_attribute(key: str) -> bool:
    """Return whether a key can be declared in a class's body."""
    return key.isascii() and key.isidentifier() and key[0].islower() and key not in _NOT_ATTRIBUTES


def _as_string(code: Snippet) -> Snippet:
    """Return a type as a string, which imports nothing until it is evaluated, and can refer to itself."""
    return quoted(" ".join(line.strip() for line in code.split("\n")))
