"""The discriminator values that select each schema. Validation ignores them, but a new value needs one."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.load.references import is_reference
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.read.keywords import Raw

Tags: TypeAlias = dict[str, dict[str, list[str]]]
"""Discriminator values by a schema's location, and then by property."""


def tags_of(tree: Tree, holders: Mapping[str, Raw], components: Mapping[str, tuple[str, Any]]) -> Tags:
    """Return the discriminator values of every schema.

    `holders` are the schemas that have a discriminator, and `components` are (name, schema) pairs. Both are
    keyed by location.
    """
    tags: Tags = {}
    places = {name: at for at, (name, _) in components.items()}
    subtypes: dict[str, list[str]] = {}
    for at, (_, raw) in components.items():
        for parent in _referred(tree, raw, at, "allOf"):
            subtypes.setdefault(parent, []).append(at)
    for at, raw in holders.items():
        rule = raw["discriminator"]
        name = rule.get("propertyName") if isinstance(rule, dict) else None
        if not isinstance(name, str):
            continue
        values: dict[str, list[str]] = {}
        mapping = rule.get("mapping")
        for value, target in mapping.items() if isinstance(mapping, dict) else ():
            if isinstance(target, str):
                with suppress(DocumentError):
                    place = tree.resolve(target, at)[0] if is_reference(target) else places.get(target, "")
                    values.setdefault(place, []).append(value)
        members = [*_referred(tree, raw, at, "oneOf"), *_referred(tree, raw, at, "anyOf")]
        for member in members or _descendants(subtypes, at):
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


def _descendants(subtypes: Mapping[str, list[str]], at: str) -> list[str]:
    found = [at]
    for parent in found:
        found += [subtype for subtype in subtypes.get(parent, ()) if subtype not in found]
    return found[1:]
