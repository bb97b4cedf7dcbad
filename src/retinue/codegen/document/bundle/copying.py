"""Copying a document and all that it refers to into one file, with each reference rewritten."""

import re
from collections import defaultdict, deque
from typing import Any
from urllib.parse import quote

from retinue.codegen.document import limits
from retinue.codegen.document.bundle.component_names import ComponentNames, is_allowed, words_for
from retinue.codegen.document.issues import DocumentError, Issue, child
from retinue.codegen.document.load.outline import OTHER, SECTIONS, kind_under
from retinue.codegen.document.load.references import holds_data, is_reference, join
from retinue.codegen.document.load.swagger.schemas import map_subtype, upgraded_schema
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.sources import Sources

Object = dict[str, Any]

# Once every reference is a pointer from the top, these could only clash or mislead.
_IDENTIFIERS = ("$id", "$anchor")


class Bundle:
    """Builds the single-file form of a document."""

    def __init__(self, tree: Tree, sources: Sources) -> None:
        self.issues: list[Issue] = []
        self._tree = tree
        self._root = sources.root
        self._swagger = tree.dialect == "2.0"
        self._stays_in_place = len(sources.files) == 1 and not self._swagger
        self._components: dict[str, dict[str, tuple[object, str]]] = defaultdict(dict)
        self._names: dict[tuple[str, str], str] = {}
        """Each component's name, by its section and its location in the user's files."""
        self._taken: dict[str, ComponentNames] = defaultdict(ComponentNames)
        self._pending: deque[tuple[str, str]] = deque()
        self._inlining: set[str] = set()
        self._inlined = 0

    def document(self) -> Object:
        api = self._tree.api
        written = api.get("components")
        components = dict(written) if isinstance(written, dict) else {}
        at = self._tree.locate(written, "/components")
        for section in SECTIONS:
            if isinstance(entries := components.get(section), dict):
                self._register_section(section, entries, self._tree.locate(entries, child(at, section)))
                components[section] = {}
        document = self._copy_fields(api | {"components": components}, "", "document")
        while self._pending:  # A queue, as chains of references can be thousands long.
            section, name = self._pending.popleft()
            if not isinstance(document["components"].get(section), dict):
                document["components"][section] = {}
            node, location = self._components[section][name]
            document["components"][section][name] = self._copy(node, location, section, is_component=True)
        if self._swagger:
            self._map_subtypes(document["components"].get("schemas"))
        if not document["components"] and written is None:
            del document["components"]
        return document

    def _register_section(self, section: str, entries: Object, at: str) -> None:
        """Register a section's own components, which keep their names.

        A component that only refers to another file gives its name to that target.
        """
        may_rename = self._swagger and section != "securitySchemes"
        kept = {name for name in entries if not may_rename or is_allowed(name)}
        self._taken[section].reserve(kept)
        for written, node in entries.items():
            name = written if written in kept else self._taken[section].claim([written])
            location = self._tree.locate(node, child(at, written))
            self._names.setdefault((section, child(at, written)), name)
            if isinstance(node, dict) and node.keys() == {"$ref"}:
                try:
                    target_at, target = self._tree.resolve(node["$ref"], location)
                except DocumentError:
                    pass  # Reported when it is copied.
                else:
                    if self._is_outside(target_at) and (section, target_at) not in self._names:
                        node, location = target, target_at
            self._add(section, name, node, location)

    def _add(self, section: str, name: str, node: object, location: str) -> None:
        self._names.setdefault((section, location), name)
        self._components[section][name] = node, location
        self._pending.append((section, name))

    def _copy(self, node: object, at: str, kind: str, *, is_component: bool = False) -> Any:
        if self._inlining:
            self._inlined += 1
        if not isinstance(node, dict | list):
            return node
        at = self._tree.locate(node, at)
        if isinstance(node, list):
            each_kind = kind.removeprefix("*")
            return [self._copy(each, f"{at}/{index}", each_kind) for index, each in enumerate(node)]
        if self._swagger and kind == "schemas":
            node = upgraded_schema(node)
        elif self._swagger and not is_component:
            # The upgrade inlined this reference. It can be one again if the copy is unchanged.
            name = self._names.get((kind, at))
            if name and self._components[kind][name][0] == node:
                return {"$ref": _as_reference(child(f"/components/{kind}", name))}
        if isinstance(node.get("$ref"), str):
            try:
                return self._copy_reference(node, at, kind)
            except DocumentError as error:
                if self._inlined > limits.INLINED_VALUES:
                    raise
                self.issues.append(Issue("warning" if kind == OTHER else "error", at, error.issue.message))
        return self._copy_fields(node, at, kind)

    def _copy_fields(self, node: Object, at: str, kind: str) -> Object:
        copied = {}
        for key, value in node.items():
            under = kind_under(kind, key)
            if kind == "schemas" and key in _IDENTIFIERS and not self._stays_in_place:
                continue
            if kind == "schemas" and key == "discriminator" and isinstance(value, dict):
                copied[key] = self._discriminator(value, child(at, key))
            elif under == OTHER and (kind == "links" or holds_data(key, value)):
                copied[key] = value
            else:
                copied[key] = self._copy(value, child(at, key), under)
        return copied

    def _copy_reference(self, node: Object, at: str, kind: str) -> Any:
        if rewritten := self._rewrite_reference(node["$ref"], at, kind):
            return self._copy_fields(node, at, kind) | {"$ref": rewritten}
        location, target = self._tree.resolve(node["$ref"], at)
        if location in self._inlining:
            raise DocumentError(at, f"{location} contains itself and cannot be a component. Break the cycle.")
        if self._inlined > limits.INLINED_VALUES:
            raise DocumentError(at, f"References expand to more than {limits.INLINED_VALUES:,} values.")
        self._inlining.add(location)
        copied = self._copy(target, location, kind)
        self._inlining.remove(location)
        siblings = {key: value for key, value in node.items() if key != "$ref"}
        return copied | self._copy_fields(siblings, at, kind) if isinstance(copied, dict) else copied

    def _rewrite_reference(self, ref: str, at: str, kind: str) -> str | None:
        """Return the reference as the bundle spells it, or None if its target must be inlined."""
        location, target = self._tree.resolve(ref, at)
        address = ref.partition("#")[0]
        is_portable = not address or join(self._root, address) != self._root
        if self._stays_in_place and is_portable and not self._tree.is_misrooted(at):
            return ref
        if pointer := self._component_pointer("schemas" if kind == OTHER else kind, location):
            return _as_reference(pointer)
        if not self._swagger and not self._is_outside(location):
            return _as_reference(location)
        if kind not in SECTIONS or kind == "pathItems":
            return None
        name = self._taken[kind].claim(words_for(location))
        self._add(kind, name, target, location)
        return _as_reference(f"/components/{kind}/{name}")

    def _component_pointer(self, section: str, location: str) -> str | None:
        """Return the bundle's pointer for a location that is a component, or lies inside one."""
        owner = location
        while (name := self._names.get((section, owner))) is None:
            owner = owner.rpartition("/")[0]
            if not owner or section != "schemas":
                return None
        inside = location.removeprefix(owner)
        # The upgrade reshapes tuples.
        if self._swagger and re.search(r"/items/\d", inside):
            return None
        return child(f"/components/{section}", name) + inside

    def _is_outside(self, location: str) -> bool:
        return self._tree.file_of(location) != self._root

    def _discriminator(self, discriminator: Object, at: str) -> Object:
        copied = dict(discriminator)
        if isinstance(mapping := copied.get("mapping"), dict):
            copied["mapping"] = {
                tag: self._mapped(mapped, child(f"{at}/mapping", tag)) for tag, mapped in mapping.items()
            }
        if "defaultMapping" in copied:
            copied["defaultMapping"] = self._mapped(copied["defaultMapping"], f"{at}/defaultMapping")
        return copied

    def _mapped(self, mapped: object, at: str) -> object:
        if isinstance(mapped, str) and is_reference(mapped):
            try:
                return self._rewrite_reference(mapped, at, "schemas")
            except DocumentError as error:
                self.issues.append(error.issue)
        return mapped

    def _map_subtypes(self, schemas: object) -> None:
        if not isinstance(schemas, dict):
            return
        definitions = self._tree.api.get("components", {}).get("schemas")
        at = self._tree.locate(definitions, "/definitions")
        for written in definitions if isinstance(definitions, dict) else ():
            map_subtype(written, self._names["schemas", child(at, written)], schemas)


def _as_reference(pointer: str) -> str:
    return "#" + quote(pointer, safe="/$:@!&'()*+,;=")
