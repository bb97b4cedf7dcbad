"""Naming the subschemas that generated code would repeat, so that it grows only as the document does."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache

from msgspec.structs import replace

from retinue.codegen.document.model.inline import is_record, joined, named_parts
from retinue.codegen.document.model.names import pascal
from retinue.codegen.document.model.schemas import (
    CONTAINERS,
    Anything,
    Array,
    Checked,
    Condition,
    Has,
    Nothing,
    Object,
    Ref,
    Schema,
    Union,
)
from retinue.codegen.document.read.arrangement import ModelEntry
from retinue.codegen.limits import REPEATED_SCHEMAS


def name_repeated_parts(
    entries: dict[str, ModelEntry],
    schemas: dict[str, Schema],
    references: dict[str, list[str]],
    trees: Container[int],
) -> list[str]:
    """Move each part that is repeated too much to a model of its own, in these tables. Return their keys.

    `schemas` has each model after those that it was merged from. `trees` are the ids of the property tables
    in which nothing is repeated.
    """
    repeated = _repeated(list(schemas.values()), trees)
    if not repeated:
        return []
    keys = dict(_name(entries, schemas, repeated))

    @cache
    def rewritten(schema: Schema) -> Schema:
        return _with_parts(schema, refer)

    def refer(part: Schema) -> Schema:
        if part in keys:
            return Ref(part.at, part.nullable, part.notes, keys[part])
        return rewritten(part) if type(part) in CONTAINERS else part

    for key, schema in schemas.items():
        schemas[key] = rewritten(schema)
    for part, key in keys.items():
        schemas[key], references[key] = replace(rewritten(part), nullable=False), []
    _add_references(schemas, references, set(keys.values()))
    return list(keys.values())


def name_closed_bases(
    entries: dict[str, ModelEntry],
    schemas: dict[str, Schema],
    references: dict[str, list[str]],
    bases: Iterable[tuple[str, str, Schema]],
) -> list[str]:
    """Add the models that closed objects extend to these tables. Return their keys."""
    keys = []
    for key, source, schema in bases:
        assert isinstance(schema, Object) and schema.additional
        entry = entries[source]
        # At its source's location, it would be replaced by the user's own type for the source.
        entries[key] = ModelEntry(
            schema.additional.at, entry.item, [f"{one} Properties" for one in entry.candidates], 3
        )
        schemas[key], references[key] = schema, [source]
        keys.append(key)
    if keys:
        _add_references(schemas, references, set(keys))
    return keys


def _add_references(schemas: dict[str, Schema], references: dict[str, list[str]], added: set[str]) -> None:
    """Record the references from and to the `added` models."""
    for key, schema in schemas.items():
        references[key] = [
            *references[key],
            *(one for one in _targets(schema) if key in added or one in added),
        ]


def all_schemas(roots: Iterable[Schema]) -> list[Schema]:
    """Return the schemas and all that they hold, each once. References are not followed."""
    found = list(dict.fromkeys(roots))
    seen = set(found)
    for schema in found:
        new = [part for part in dict.fromkeys(_parts(schema)) if part not in seen]
        seen.update(new)
        found += new
    return found


def _repeated(roots: list[Schema], trees: Container[int]) -> set[Schema]:
    uses: Counter[Schema] = Counter()
    pending = [root for root in roots if type(root) in CONTAINERS]
    for schema in pending:
        if (
            isinstance(schema, Object)
            and id(schema.properties) in trees
            and not (schema.additional or schema.constrained)
        ):
            continue
        for part in _written(schema):
            if type(part) in CONTAINERS:
                uses[part] += 1
                if uses[part] == 1:
                    pending.append(part)

    @cache
    def size(schema: Schema) -> int:
        return 1 + sum(1 if is_repeated(part) else size(part) for part in _written(schema))

    def is_repeated(schema: Schema) -> bool:
        return uses[schema] > 1 and size(schema) > 2 and (uses[schema] - 1) * size(schema) > REPEATED_SCHEMAS

    return set(filter(is_repeated, uses))


def _written(schema: Schema) -> list[Schema]:
    """Return the schema's parts, with a second copy of those that some language writes twice."""
    parts = _parts(schema)
    match schema:
        case Union() if schema.is_checked:
            return parts + [member for member in schema.members if not is_record(member)]
        case Array() if schema.prefix:
            return [*parts, *schema.prefix, schema.items]
        case Object() if schema.additional and not isinstance(schema.additional, Anything | Nothing):
            return parts + list(schema.properties.values())
    return parts


def _name(
    entries: dict[str, ModelEntry], schemas: dict[str, Schema], repeated: set[Schema]
) -> Iterator[tuple[Schema, str]]:
    """Add an entry for each part, named as it would be where it first occurs. Yield it with its key."""
    seen: set[Schema] = set()
    pending = [
        (entries[key], schema, pascal(entries[key].candidates[0]))
        for key, schema in reversed(schemas.items())
    ]
    while pending:
        owner, schema, name = pending.pop()
        if schema in seen:
            continue
        seen.add(schema)
        if schema in repeated:
            key = f"Part {len(entries)} {schema.at}"
            entries[key] = ModelEntry(schema.at, owner.item, [name, f"{name} Part"], 3)
            yield schema, key
        words = {part: spellings[0] for part, spellings in named_parts(schema)}
        inside = (part for part in reversed(_parts(schema)) if type(part) in CONTAINERS)
        pending += [(owner, part, joined(name, pascal(words.get(part, "")))) for part in inside]


def _targets(schema: Schema) -> Iterator[str]:
    pending = [schema]
    for one in pending:
        if isinstance(one, Ref):
            yield one.target
        elif isinstance(one, Object) and one.base:
            yield one.base.target
        pending += _parts(one)


def _parts(schema: Schema) -> list[Schema]:
    match schema:
        case Object():
            others = [schema.additional, schema.names, *(part for _, part in schema.patterns)]
            return [*schema.properties.values(), *filter(None, others)]
        case Array():
            return [schema.items, *schema.prefix, *(rule.schema for rule in schema.contains)]
        case Union():
            return list(schema.members)
        case Checked():
            operands = (one for condition in schema.conditions for one in condition.operands)
            return [schema.schema, *(one for one in operands if not isinstance(one, Has))]
    return []


def _with_parts(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    if all(change(part) is part for part in _parts(schema)):
        return schema
    match schema:
        case Object():
            return replace(
                schema,
                properties={name: change(part) for name, part in schema.properties.items()},
                additional=schema.additional and change(schema.additional),
                names=schema.names and change(schema.names),
                patterns=tuple((pattern, change(part)) for pattern, part in schema.patterns),
            )
        case Array():
            contains = tuple(replace(rule, schema=change(rule.schema)) for rule in schema.contains)
            return replace(
                schema,
                items=change(schema.items),
                prefix=tuple(map(change, schema.prefix)),
                contains=contains,
            )
        case Union():
            return replace(schema, members=tuple(map(change, schema.members)))
    assert isinstance(schema, Checked)
    conditions = tuple(
        Condition(
            one.keyword, tuple(part if isinstance(part, Has) else change(part) for part in one.operands)
        )
        for one in schema.conditions
    )
    return replace(schema, schema=change(schema.schema), conditions=conditions)
