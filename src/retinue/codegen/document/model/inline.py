"""Naming the objects inside models after their positions."""

from collections.abc import Iterator
from itertools import takewhile
from operator import eq
from typing import TYPE_CHECKING

from retinue.codegen.document.model.items import Model
from retinue.codegen.document.model.names import Name, Namespace, pascal, snake
from retinue.codegen.document.model.schemas import Array, Checked, Enum, Has, Object, Schema, Union, base_of

if TYPE_CHECKING:
    from retinue.codegen.document.model.document import Document

_CONTAINERS = (Object, Array, Union, Checked)
_ROLES = {"allOf": "also", "anyOf": "option", "oneOf": "option", "not": "excluded"}
_PARTS_OF_IF = ("if", "then", "else")


def is_record(schema: Schema) -> bool:
    """Return whether the schema is an object with named properties, which a language makes a class of."""
    while isinstance(schema, Checked):
        schema = schema.schema
        if schema.nullable:
            return False
    return isinstance(schema, Object) and bool(schema.properties or schema.base)


def name_inline_objects(document: "Document") -> dict[tuple[Name | None, int], Model]:
    """Return a model for each inline object, keyed by its home and its schema's id.

    An object that is written inside its own model is also stored under the home None, which serves all homes.
    """
    table: dict[tuple[Name | None, int], Model] = {}
    namespace = Namespace("Model", (model.name for model in document.models.values()))

    def visit(owner: Model, schema: Schema, candidates: list[str], count: list[int]) -> None:
        if (None, id(schema)) in table or (owner.home, id(schema)) in table:
            return
        name = candidates[0]
        is_class = is_record(schema) and (schema is not owner.schema or schema.nullable)
        if is_class:
            name = namespace.take([*candidates, f"{candidates[-1]} Object"], schema.at).pascal
        for part, spellings in named_parts(schema):
            visit(owner, part, [joined(name, pascal(spelling)) for spelling in spellings], count)
        if is_class:
            count[0] += 1
            base = base_of(schema)
            bases = document.models[base].rank[1] + 1 if base and owner.cycle else 0
            model = Model(
                at=schema.at,
                item=owner.item,
                name=Name(name),
                schema=schema,
                home=owner.home,
                rank=(owner.rank[0], bases, owner.rank[2], count[0]),
                tag=owner.tag,
                cycle=owner.cycle,
                inline=True,
            )
            table[owner.home, id(schema)] = model
            if not owner.tag and f"{schema.at}/".startswith(f"{owner.at}/"):
                table[None, id(schema)] = model

    for model in sorted(document.models.values(), key=lambda model: model.rank):
        # Counting up from far below zero puts the parts before their model, in the order they are needed.
        visit(model, model.schema, [model.name.pascal], [-(2**31)])
    return table


def joined(parent: str, words: str) -> str:
    """Append `words` to a parent's name, without repeating the leading words that related models share."""
    if parent[:2] != words[:2] and parent[1:2].islower():
        return parent + words
    parent_words, own_words = snake(parent).split("_"), snake(words).split("_")
    shared = len(list(takewhile(bool, map(eq, parent_words, own_words[:-1]))))
    return parent + words[len("".join(own_words[:shared])) :] if shared > 1 else parent + words


def named_parts(schema: Schema | Has) -> Iterator[tuple[Schema, list[str]]]:
    """Yield the schema's parts that may hold objects, each with candidate words for its name."""
    parts: list[tuple[Schema | Has | None, list[str]]] = []
    match schema:
        case Object():
            for name, part in schema.properties.items():
                if isinstance(part, _CONTAINERS):
                    yield part, [name]
            if not (schema.additional or schema.constrained):
                return
            parts = [(schema.additional, ["value"]), (schema.names, ["name"])]
            parts += [(part, ["value", "pattern value"]) for _, part in schema.patterns]
        case Array():
            parts = [(schema.items, ["item"]), *((one.schema, ["contained"]) for one in schema.contains)]
            parts += [(part, _member_words(part, schema.prefix)) for part in schema.prefix]
        case Union():
            parts = [(member, _member_words(member, schema.members, schema.tag)) for member in schema.members]
        case Checked():
            if is_record(schema):
                yield from named_parts(schema.schema)
            else:
                parts = [(schema.schema, [""])]
            for condition in schema.conditions:
                for index, operand in enumerate(condition.operands):
                    role = _ROLES.get(condition.keyword) or _PARTS_OF_IF[index]
                    parts.append(
                        (operand, [role, *(f"{role} {word}" for word in _member_words(operand, ()))])
                    )
    yield from ((part, words) for part, words in parts if isinstance(part, _CONTAINERS))


def _member_words(member: Schema | Has, members: tuple[Schema, ...], tag: str | None = None) -> list[str]:
    """Return words that set a member apart: its tag, title, base, or a property that the others lack."""
    if not isinstance(member, Object):
        return [""]
    siblings = [other for other in members if other is not member and isinstance(other, Object)]
    if members and not siblings and tag is None:
        return [""]
    words = []
    if isinstance(value := member.properties.get(tag or ""), Enum):
        words.append(str(value.values[0]))
    if member.notes and 0 < len(member.notes.title) <= 40:
        words.append(member.notes.title)
    if member.base:
        words.append(member.base.target.rpartition("/")[2])
    names = sorted(member.properties, key=lambda name: name not in member.required)
    shared = {name for other in siblings for name in other.properties}
    words += [f"with {name}" for name in [name for name in names if name not in shared][:1]]
    constants = (
        part for part in member.properties.values() if isinstance(part, Enum) and len(part.values) == 1
    )
    words += [str(part.values[0]) for part in constants][:1]
    return words + [f"with {name}" for name in names[:8]] or [""]
