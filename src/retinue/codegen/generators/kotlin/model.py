"""Renders a model as Kotlin."""

import re
from functools import cached_property

from msgspec.structs import replace

from retinue.codegen.authoring import (
    Enum,
    GeneratorInfo,
    Model,
    Name,
    Notes,
    Nothing,
    Object,
    Schema,
    Snippet,
    Union,
    fingerprint,
    reshaped,
)
from retinue.codegen.generators.kotlin.catalog import needs_class, unwrap
from retinue.codegen.generators.kotlin.limits import WORD_CHARACTERS
from retinue.codegen.generators.kotlin.records import DataClassRenderer
from retinue.codegen.generators.kotlin.types import LIBRARIES, TypeRenderer, use
from retinue.codegen.lang.kotlin import (
    KotlinProjection,
    block,
    call,
    class_name,
    constant_names,
    escaped,
    file_name,
    kdoc,
    literal,
    prefixed,
)

_IMPORTED = frozenset(LIBRARIES)


class KotlinModel(KotlinProjection[Model]):
    """A model's data class, enum, sealed interface or type alias."""

    generator = GeneratorInfo("kotlin")

    @staticmethod
    def identifier(subject: Model) -> str:
        return class_name(subject.name, _IMPORTED)

    @staticmethod
    def export_path(subject: Model) -> str:
        """Return the model's file.

        All models share one package, as the members of a sealed interface must.
        """
        owner = Name(subject.rank[2]) if subject.inline else subject.name
        return f"kotlin/models/{file_name(owner)}.kt"

    def definition(self, subject: Model) -> Snippet:
        wrapped = subject.schema if subject.inline else reshaped(self, subject)
        name = self.identifier(subject)
        schema = unwrap(wrapped)
        catalog = self._types.catalog
        doc = kdoc(_with_deprecation(wrapped.notes))
        if own := self.document.own_type(subject).kotlin:
            return doc + self._alias(name, *self._types.own(own, schema))
        is_reshaped = isinstance(schema, Object) and schema is not unwrap(subject.schema)
        if subject.variant and not (is_reshaped and needs_class(self._original)):
            code, reader = self._types.named(catalog.by_name[subject.rank[2]])
            return doc + self._alias(name, code, reader)
        if not (subject.variant or catalog.is_class(subject)):
            return doc + self._alias(name, *self._types.not_null(schema, subject))
        unions = sorted(self.insert(KotlinModel, union) for union in catalog.unions.get(subject, ()))
        return f"{doc}@{use(self, 'JsonModel')}\n{self._class(name, wrapped, unions)}"

    @cached_property
    def _types(self) -> TypeRenderer:
        return TypeRenderer(self)

    @property
    def _original(self) -> Schema:
        """The model's schema before any reshaping."""
        return unwrap(self.document.resolve(self.subject.schema))

    def _alias(self, name: str, code: Snippet, reader: Snippet) -> Snippet:
        declared = f"{prefixed('readerOf', name)}: {use(self, 'Reader')}<{name}>"
        value = f"val {declared} = {use(self, 'reader')} {{ {reader} }}"
        return f"typealias {name} = {code}\n\n{value}"

    def _class(self, name: str, wrapped: Schema, unions: list[str]) -> Snippet:
        schema = unwrap(wrapped)
        supertypes = f" : {', '.join(unions)}" if unions else ""
        if isinstance(schema, Union):
            return self._union(name, schema, supertypes)
        if isinstance(schema, Enum):
            return self._enum(name, schema, supertypes)
        original = self._original
        if isinstance(schema, Object) and isinstance(original, Object) and needs_class(original):
            return DataClassRenderer(self, self._types, schema).render(wrapped, original, unions)
        code, reader = self._types.not_null(schema, self.subject)
        companion = f"companion object : {use(self, 'ValueReader')}<{name}>({{ {reader}.into(::{name}) }})"
        return block(f"data class {name}({self._value_parameter(code)}){supertypes}", [companion])

    def _value_parameter(self, code: Snippet) -> Snippet:
        return f"@get:{use(self, 'JsonValue')} val value: {code}"

    def _enum(self, name: str, schema: Enum, supertypes: Snippet) -> Snippet:
        names = constant_names(schema.values, [name])
        entries = ",\n".join(f"{constant}({literal(value)})" for value, constant in names.items())
        companion = f"companion object : {use(self, 'EnumReader')}<{name}>({{ it.value }})"
        opening = f"enum class {name}({self._value_parameter('String')}){supertypes}"
        return block(opening, [f"{entries};", companion], "\n\n")

    def _union(self, name: str, schema: Union, supertypes: Snippet) -> Snippet:
        """Return a union as a sealed interface.

        A member that is a class implements it, and any other member is wrapped in a class that does.
        """
        classes, wrapped_members = [], []
        wrappers: dict[Snippet, str] = {}
        selection = schema.selection
        for index, member in enumerate(schema.members):
            if isinstance(member, Nothing):
                continue
            model = self._types.catalog.class_of(member, self.subject)
            function = "fallback" if selection and selection.default == index else "member"
            record = model.schema if model else self.document.resolve(member)
            values = selection.selectors[index].values if selection else self._tags(record, schema.tag)
            tags = map(literal, values)
            if model:
                classes.append(call(function, [self.insert(KotlinModel, model), *tags]))
                continue
            code, reader = self._types.not_null(member, self.subject)
            if code not in wrappers:
                wrappers[code] = self._wrapper_name(code, list(wrappers.values()))
            wrapped_members.append(f"{function}({', '.join([f'{reader}.into(::{wrappers[code]})', *tags])})")
        lines = [
            f"data class {wrapper}({self._value_parameter(code)}) : {name}"
            for code, wrapper in wrappers.items()
        ]
        tag = f"tag = {literal(schema.tag)}, " if schema.tag else ""
        if selection:
            tag = f"tag = {literal(selection.name)}, isOpen = true, "
        readers = block(f"{tag}members =", dict.fromkeys(classes + wrapped_members))
        companion = f"companion object : {use(self, 'UnionReader')}<{name}>({readers})"
        return block(f"sealed interface {name}{supertypes}", ["\n".join(lines), companion], "\n\n")

    def _tags(self, member: Schema, tag: str | None) -> tuple[str, ...]:
        if not tag or not isinstance(record := unwrap(member), Object):
            return ()
        enum = self.document.resolve(self.document.properties(record)[tag])
        return enum.values if isinstance(enum, Enum) else ()

    def _wrapper_name(self, code: Snippet, taken: list[str]) -> str:
        """Return the name of a member's wrapper, such as `OfPetList` for `List<Pet>`.

        It never shadows a model.
        """
        words = re.findall(r"[^\s<>,?`]+", re.sub(r"[\w`]+\.", "", code.replace("Map<String,", "Map<")))
        name = f"Of{''.join(reversed(words))}"[:WORD_CHARACTERS]
        is_taken = escaped(name) in taken or name in self._types.catalog.by_name
        return escaped(f"{name}_{fingerprint(code)}" if is_taken else name)


def _with_deprecation(notes: Notes | None) -> Notes | None:
    """Add the deprecation to the description.

    The `@Deprecated` annotation would cause warnings in the generated code that uses the class.
    """
    if notes and notes.deprecated:
        return replace(notes, description=f"{notes.description}\n\nDeprecated.".lstrip())
    return notes
