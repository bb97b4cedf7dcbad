"""Resolving references, within a file and across files."""

import posixpath
from contextlib import suppress
from functools import cached_property

from retinue.codegen.document import limits
from retinue.codegen.document.issues import TOP, DocumentError, Issue, child
from retinue.codegen.document.load.decoding import decode
from retinue.codegen.document.load.misrooted import Bodies, misrooted_pointer
from retinue.codegen.document.load.origins import Expanded
from retinue.codegen.document.load.references import (
    join,
    keys_of,
    local_names,
    mentions,
    objects,
    percent_decoded,
    rebased,
    self_address,
)
from retinue.codegen.document.sources import Sources, is_url

Target = tuple[str, object]
"""A location, and the value there."""


class _UnresolvedError(Exception):
    """Raised with the reason why a reference cannot be resolved."""


class Resolver:
    """Resolves `$ref`s in a document's files, decoding each file when it is first needed."""

    def __init__(self, sources: Sources, issues: list[Issue]) -> None:
        self._sources = sources
        self._issues = issues
        if sources.root not in sources.files:
            reason = sources.failures.get(sources.root, "it was not found")
            raise DocumentError("", f"Cannot read {sources.root}: {reason}")
        self._contents = dict(sources.files)
        self._expanded: set[str] = set()
        if sources.overlaid:
            self._contents[sources.root] = sources.overlaid.content
            if sources.overlaid.has_aliases:
                self._expanded.add(sources.root)
        self.root = self._decode(sources.root, "")
        self._files: dict[str, Target | str] = {sources.root: ("", self.root)}
        self._targets: dict[tuple[str, str], Target | str] = {}
        self._identified: dict[str, Target] | None = None
        self._passing: set[str] = set()
        self._misrooted: dict[str, Target] = {}
        self._suggestions = 0

    def resolve(self, ref: str, at: str) -> Target:
        """Return the target of `ref`, which the object at `at` holds, without following it further."""
        if not isinstance(ref, str):
            raise DocumentError(at, "`$ref` must be text. In YAML, put quotes around one that starts with #.")
        file = self.file_of(at)
        target = self._targets.get((file, ref))
        if target is None:
            target = self._targets[file, ref] = self._resolve_by_path(ref, file)
        if not isinstance(target, str):
            # Under an `$id`, "#" is that schema rather than the whole file.
            if ref == "#" or ref.startswith("#/$defs/"):
                return self._resolve_by_id(ref, file, at) or target
            return target
        if identified := self._resolve_by_id(ref, file, at):
            return identified
        if file == self._sources.root and (evident := self._resolve_misrooted(ref, at)):
            return evident
        raise DocumentError(at, f"Cannot resolve {ref!r}: {target}")

    def follow(self, node: object, at: str) -> tuple[object, str]:
        """Return the end of a chain of references, and its location. Keys beside a `$ref` override it."""
        siblings: dict[str, object] = {}
        start, seen = at, set()
        while isinstance(node, dict) and "$ref" in node:
            siblings = {key: value for key, value in node.items() if key != "$ref"} | siblings
            at, node = self.resolve(node["$ref"], at)
            if at in seen:
                raise DocumentError(start, f"The references from here go in a circle, through {at or TOP}.")
            seen.add(at)
        return (node | siblings if siblings and isinstance(node, dict) else node), at

    def file_of(self, location: str) -> str:
        """Return the name of the file that a location is in."""
        end = location.find("#")
        while end >= 0:
            if location[:end] in self._sources.files:
                return location[:end]
            end = location.find("#", end + 1)
        return self._sources.root

    def node_at(self, location: str) -> object:
        """Return the value at a location, or None if there is none."""
        prefix, node = self._open(self.file_of(location))
        for key in keys_of(location.removeprefix(prefix)):
            node = _step(node, key)
        return node

    def mentions(self, *texts: str) -> bool:
        """Return whether a file may hold one of these texts."""
        return any(mentions(content, *texts) for content in self._contents.values())

    def has_aliases(self, file: str) -> bool:
        """Return whether a file that has been read is YAML with aliases."""
        return file in self._expanded

    def is_misrooted(self, at: str) -> bool:
        """Return whether the reference at a location was resolved, though it is wrong as it is written."""
        return at in self._misrooted

    def resource_at(self, location: str) -> Target | None:
        """Return the nearest schema around a location that has an `$id`, or is a whole file."""
        at, node = self._open(self.file_of(location))
        found = (at, node) if at else None
        for key in keys_of(location.removeprefix(at)):
            at, node = child(at, key), _step(node, key)
            if isinstance(node, dict) and isinstance(node.get("$id"), str):
                found = at, node
        return found

    def _resolve_by_path(self, ref: str, file: str) -> Target | str:
        """Return the target that `ref` names by file and pointer, or the reason why there is none."""
        address, _, fragment = ref.strip().partition("#")
        try:
            return self._descend(self._open(self._file_named(address, file)), fragment)
        except _UnresolvedError as missing:
            return str(missing)

    def _file_named(self, address: str, file: str) -> str:
        """Return the name of the file that an address means in `file`."""
        if not address or not self._addresses:
            return join(file, address)
        wanted = join(self._addresses.get(file, file), address)
        if wanted in self._declared:
            return self._declared[wanted]
        anchor = file if file in self._addresses else self._sources.root
        local = local_names(anchor, self._addresses.get(anchor, anchor), wanted)[:1]
        return next((name for name in (wanted, *local) if name in self._contents), wanted)

    @cached_property
    def _addresses(self) -> dict[str, str]:
        """The address of each file that has a `$self`."""
        found = {}
        for name, content in self._contents.items():
            with suppress(_UnresolvedError):
                if mentions(content, "$self") and (own := self_address(name, self._open(name)[1])) != name:
                    found[name] = own
        return found

    @cached_property
    def _declared(self) -> dict[str, str]:
        return {address: name for name, address in reversed(self._addresses.items())}

    def _resolve_misrooted(self, ref: str, at: str) -> Target | None:
        pointer = misrooted_pointer(ref)
        if pointer is None or at in self._misrooted:
            return self._misrooted.get(at)

        def descend(start: str) -> Target | None:
            with suppress(_UnresolvedError):
                return self._descend((start, self.node_at(start)), pointer)
            return None

        if target := self._bodies.target(at, descend):
            self._misrooted[at] = target
            message = f"{ref!r} starts at a schema, as ASP.NET Core 9 writes it. It is read as {target[0]}."
            self._issues.append(Issue("info", at, message))
        return target

    @cached_property
    def _bodies(self) -> Bodies:
        return Bodies(self.root)

    def _open(self, name: str) -> Target:
        if name not in self._files:
            self._files[name] = self._load(name)
        opened = self._files[name]
        if isinstance(opened, str):
            raise _UnresolvedError(opened)
        return opened

    def _load(self, name: str) -> Target | str:
        """Decode a file, or return the reason why it cannot be read."""
        root, files = self._sources.root, self._sources.files
        if name not in files:
            if name in self._sources.failures:
                return f"cannot read {name}: {self._sources.failures[name]}"
            if is_url(root) and not is_url(name):
                return "a fetched document can only refer to http and https addresses."
            return f"there is no file or `$id` {name}."
        if name.startswith(("../", "/")) and posixpath.basename(name) == root and files[name] == files[root]:
            return "", self.root  # The root, reached by way of its own folder's name.
        try:
            return f"{name}#", self._decode(name, f"{name}#")
        except DocumentError as error:
            return f"cannot read {name}. {error.issue.message}"

    def _decode(self, name: str, location: str) -> object:
        root = decode(self._contents[name], location, self._issues)
        if not isinstance(root, Expanded):
            return root
        self._expanded.add(name)
        return dict(root)

    def _descend(self, start: Target, fragment: str) -> Target:
        location, node = start
        pointer = percent_decoded(fragment)
        if pointer and not pointer.startswith("/"):
            hint = f"Did you mean '#/{pointer}'?" if "/" in pointer else "A pointer starts with '#/'."
            raise _UnresolvedError(f"no schema has the `$anchor` {pointer!r}. {hint}")
        if pointer == "/" and not (isinstance(node, dict) and "" in node):
            return start
        # Many writers leave a name's own % as it is.
        keys, literal_keys = keys_of(pointer), keys_of(fragment)
        for key, literal in zip(keys, literal_keys if len(keys) == len(literal_keys) else keys, strict=True):
            if isinstance(node, dict) and key not in node and literal not in node and "$ref" in node:
                node, location = self._pass_through(node, location)
            if isinstance(node, dict) and (key in node or literal in node):
                key = key if key in node else literal
                location, node = child(location, key), node[key]
            elif isinstance(node, list) and key.isdecimal() and len(key) < 10 and int(key) < len(node):
                location, node = child(location, int(key)), node[int(key)]
            else:
                raise _UnresolvedError(
                    f"{location.removesuffix('#') or TOP} has no {key!r}. {self._hint(key, node)}"
                )
        return location, node

    def _pass_through(self, node: object, at: str) -> tuple[object, str]:
        """Follow a reference in the middle of a pointer, as when that part was moved to its own file."""
        if at in self._passing:
            return node, at
        self._passing.add(at)
        try:
            return self.follow(node, at)
        except DocumentError as error:
            raise _UnresolvedError(f"it leads through {at or TOP}. {error.issue.message}") from None
        finally:
            self._passing.remove(at)

    def _hint(self, key: str, node: object) -> str:
        self._suggestions += 1
        affordable = self._suggestions <= limits.SUGGESTIONS
        if affordable and isinstance(node, dict) and len(node) <= limits.SUGGESTION_CANDIDATES:
            from difflib import get_close_matches

            if nearest := get_close_matches(key, node, n=1):
                return f"Did you mean {nearest[0]!r}?"
        return "What needs it is left out."

    def _resolve_by_id(self, ref: str, file: str, at: str) -> Target | None:
        """Return the target that `ref` names by `$id` or anchor, if there is one."""
        if self._identified is None:
            self._identified = self._index()
        if not self._identified:
            return None
        address, _, fragment = ref.strip().partition("#")
        for base in (self._base_at(file, at), file):
            name = join(base, address)
            if anchored := self._identified.get(f"{name}#{percent_decoded(fragment)}"):
                return anchored
            if name in self._identified:
                try:
                    return self._descend(self._identified[name], fragment)
                except _UnresolvedError:
                    continue
        return None

    def _base_at(self, file: str, at: str) -> str:
        prefix, node = self._open(file)
        base = rebased(self_address(file, node), node)
        for key in keys_of(at.removeprefix(prefix)):
            node = _step(node, key)
            base = rebased(base, node)
        return base

    def _index(self) -> dict[str, Target]:
        """Return every schema that has an `$id` or an anchor, by its full address."""
        found: dict[str, Target] = {}
        for name in sorted(self._sources.files):
            if not mentions(self._contents[name], "$id", "$anchor", "$dynamicAnchor"):
                continue
            try:
                prefix, root = self._open(name)
            except _UnresolvedError:
                continue
            for node, at, base in objects(root, prefix, name):
                anchors = [node.get("$anchor"), node.get("$dynamicAnchor")]
                if isinstance(identifier := node.get("$id"), str):
                    address, _, anchor = identifier.partition("#")
                    anchors.append(anchor)
                    if address:
                        found.setdefault(base, (at, node))
                for each in anchors:
                    if each and isinstance(each, str):
                        found.setdefault(f"{base}#{each}", (at, node))
                        found.setdefault(f"{name}#{each}", (at, node))
        return found


def _step(node: object, key: str) -> object:
    if isinstance(node, list):
        return node[int(key)] if key.isdecimal() and int(key) < len(node) else None
    return node.get(key) if isinstance(node, dict) else None
