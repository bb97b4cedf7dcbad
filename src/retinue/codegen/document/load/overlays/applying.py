"""Applying overlays' actions to a document's root file, in order."""

from typing import Any, NamedTuple

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathNode
from msgspec import json
from msgspec.structs import replace

from retinue.codegen.document import limits
from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.load.decoding import decode
from retinue.codegen.document.load.origins import Expanded
from retinue.codegen.document.load.overlays.places import OverlaidPlace
from retinue.codegen.document.load.overlays.reading import OverlayAction, read_actions
from retinue.codegen.document.load.text import TOO_DEEP
from retinue.codegen.document.sources import OverlaidRoot, Sources
from retinue.core.errors import suggest
from retinue.core.limits import MIB


class Overlaid(NamedTuple):
    sources: Sources
    places: OverlaidPlace
    issues: list[Issue]


class _JsonPath(JSONPathEnvironment):
    max_recursion_depth = limits.NESTING_LEVELS


def apply_overlays(sources: Sources) -> Overlaid:
    """Return the document as its overlays leave it, or raise `DocumentError` if any action fails."""
    issues: list[Issue] = []
    root = decode(sources.files[sources.root], "", issues)
    editor = _Editor(root, is_split=len(sources.files) > 1)
    has_aliases = isinstance(root, Expanded)
    try:
        for file, content in sources.overlays.items():
            for action in read_actions(file, content, issues):
                editor.apply(action)
        overlaid = OverlaidRoot(json.encode(root), has_aliases)
    except RecursionError:
        raise DocumentError("", TOO_DEEP) from None
    return Overlaid(replace(sources, overlaid=overlaid), editor.places, issues)


class _Editor:
    def __init__(self, root: Any, *, is_split: bool) -> None:
        self.places = OverlaidPlace("")
        self._root = root
        self._is_split = is_split
        self._jsonpath = _JsonPath()
        self._room = limits.OVERLAID_BYTES

    def apply(self, action: OverlayAction) -> None:
        targets = self._select(action, "target")
        if action.fields.get("remove"):
            self._remove(action, targets)
        elif "update" in action.fields:
            self._update(action, targets, action.fields["update"], OverlaidPlace(f"{action.at}/update"))
        elif "copy" in action.fields:
            source, *others = self._select(action, "copy")
            if others:
                raise action.error(f"`copy` must match one value, and matches {len(others) + 1:,}.")
            self._update(action, targets, source.value, self.places.reach(source.location).copy())

    def _select(self, action: OverlayAction, key: str) -> list[JSONPathNode]:
        written = action.fields[key].strip()
        try:
            query = self._jsonpath.compile(written)
            nodes = {node.location: node for node in query.finditer(self._root)}
        except JSONPathError as error:
            hint = "Put a name with punctuation in brackets, as in $.paths['/pets']."
            raise action.error(f"`{written}` is not a JSONPath: {error.args[0]}. {hint}") from None
        if not nodes:
            raise action.error(f"`{written}` matches nothing. {self._advice(query.segments)}")
        return list(nodes.values())

    def _advice(self, segments: tuple[Any, ...]) -> str:
        """Say where a query that matches nothing goes astray."""
        nodes = [JSONPathNode(value=self._root, location=(), parent=None, root=self._root)]
        for segment in segments:
            if not (further := list(segment.resolve(nodes))):
                break
            nodes = further
        last, name = nodes[0], getattr(segment.selectors[0], "name", None)
        if len(nodes) > 1 or name is None or not isinstance(last.value, dict):
            return "Correct the action, or delete it if the document no longer needs it."
        if "$ref" in last.value:
            advice = "Change what it refers to."
            if self._is_split and not str(last.value["$ref"]).startswith("#"):
                advice = "An overlay sees only the root file, so join the files with `retinue convert`."
            return f"{last.path()} is a `$ref`, which JSONPath does not follow. {advice}"
        hint = suggest(name, last.value) if 0 < len(last.value) <= limits.SUGGESTION_CANDIDATES else ""
        return f"{last.path()} has no `{name}`. {hint}".strip()

    def _remove(self, action: OverlayAction, targets: list[JSONPathNode]) -> None:
        # Every owner is found before any list shifts.
        owners: dict[int, tuple[Any, OverlaidPlace, set[str | int]]] = {}
        for node in targets:
            if node.parent is None:
                raise action.error("The whole document cannot be removed.")
            owner, place = node.parent.value, self.places.reach(node.location[:-1])
            owners.setdefault(id(owner), (owner, place, set()))[2].add(node.location[-1])
        for owner, place, keys in owners.values():
            if isinstance(owner, list):
                place.close_gaps(len(owner), keys)
                owner[:] = [item for index, item in enumerate(owner) if index not in keys]
            else:
                for key in keys:
                    del owner[key]

    def _update(
        self, action: OverlayAction, targets: list[JSONPathNode], value: object, origin: OverlaidPlace
    ) -> None:
        if len(kinds := sorted({_kind(node.value) for node in targets})) > 1:
            raise action.error(f"`target` matches {kinds[0]} and {kinds[1]}. Narrow it to one kind.")
        encoded = json.encode(value)
        self._room -= len(encoded) * len(targets)
        if self._room < 0:
            raise action.error(f"The overlays add more than {limits.OVERLAID_BYTES // MIB} MiB.")
        for node in targets:
            # Later steps tell nodes apart by identity, so each target gets a copy.
            new, place = json.decode(encoded), self.places.reach(node.location)
            if isinstance(node.value, list) and not isinstance(new, list):
                place[len(node.value)] = origin.copy()
                node.value.append(new)
            elif _kind(node.value) != _kind(new):
                raise _mismatch(action, node.path(), node.value, new)
            elif isinstance(new, dict | list):
                _merge(action, node.value, place, new, origin, node.path())
            elif node.parent:
                owner_place = self.places.reach(node.location[:-1])
                _set(node.parent.value, owner_place, node.location[-1], new, origin, action)


def _merge(
    action: OverlayAction, old: Any, place: OverlaidPlace, new: Any, origin: OverlaidPlace, path: str
) -> None:
    """Merge an object into an object, or add a list's items to a list."""
    if isinstance(new, list):
        for index, item in enumerate(new):
            place[len(old)] = origin[index].copy()
            old.append(item)
        return
    for key, value in new.items():
        present, inner_path = old.get(key), f"{path}[{key!r}]"
        if isinstance(present, dict | list) and _kind(present) == _kind(value):
            _merge(action, present, place.reach([key]), value, origin[key], inner_path)
        elif action.is_strict and present is not None and _kind(present) != _kind(value):
            raise _mismatch(action, inner_path, present, value)
        elif value is not None or not isinstance(present, dict | list):  # A bare `tags:` changes nothing.
            _set(old, place, key, value, origin[key], action)


def _set(
    owner: Any,
    place: OverlaidPlace,
    key: str | int,
    value: object,
    origin: OverlaidPlace,
    action: OverlayAction,
) -> None:
    owner[key] = value
    place[key] = origin.copy()
    is_keyword = isinstance(key, str) and not key.startswith("x-") and not isinstance(value, dict | list)
    if is_keyword:
        place.edited_at = origin.location if "update" in action.fields else action.at


def _kind(value: object) -> str:
    return (
        "an object" if isinstance(value, dict) else "a list" if isinstance(value, list) else "a plain value"
    )


def _mismatch(action: OverlayAction, path: str, old: object, new: object) -> DocumentError:
    problem = f"{path} is {_kind(old)}, so {_kind(new)} cannot be merged into it."
    return action.error(f"{problem} To replace it, remove it in an earlier action and update its parent.")
