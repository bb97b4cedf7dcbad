"""What a `discriminator` calls each schema. That validates nothing, but whoever makes a value must know."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.load.references import is_reference
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.read.keywords import Raw

Tags: TypeAlias = dict[str, dict[str, list[str]]]
"""By a schema's location, and then by property."""


def tags_of(tree: Tree, holders: Mapping[str, Raw], components: Mapping[str, tuple[str, Any]]) -> Tags:
    """`holders` have a discriminator. `components` are names and schemas. Both are by location."""
    tags: Tags = {}
    places = {name: at for at, (name, _) in components.items()}
    heirs: dict[str, list[str]] = {}
    for at, (_, raw) in components.items():
        for parent in _referred(tree, raw, at, "allOf"):
            heirs.setdefault(parent, []).append(at)
    for at, raw in holders.items():
        rule = raw["discriminator"]
        if not (isinstance(rule, dict) and isinstance(name := rule.get("propertyName"), str)):
            continue
        values: dict[str, list[str]] = {}
        for value, target in mapping.items() if isinstance(mapping := rule.get("mapping"), dict) else ():
            if isinstance(target, str):
                with suppress(DocumentError):
                    place = tree.resolve(target, at)[0] if is_reference(target) else places.get(target, "")
                    values.setdefault(place, []).append(value)
        members = [*_referred(tree, raw, at, "oneOf"), *_referred(tree, raw, at, "anyOf")]
        for member in members or _descendants(heirs, at):
            if member in components:
                values.setdefault(member, [components[member][0]])
        for place, texts in values.items():
            known = tags.setdefault(place, {}).setdefault(name, [])
            known += [text for text in texts if text not in known]
    return tags


def _referred(tree: Tree, raw: Any, at: str, keyword: str) -> Iterator[str]:
    members = raw.get(keyword) if isinstance(raw, dict) else None
    for member in members if isinstance(members, list) else ():
        if isinstance(member, dict) and "$ref" in member:
            with suppress(DocumentError):
                yield tree.resolve(member["$ref"], at)[0]


def _descendants(heirs: Mapping[str, list[str]], at: str) -> list[str]:
    family = [at]
    for parent in family:
        family += [heir for heir in heirs.get(parent, ()) if heir not in family]
    return family[1:]
