"""Choosing the items that a generator is called for."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.items import Model, Operation
from retinue.codegen.document.model.names import pascal
from retinue.codegen.engine.settings import EngineSettings, Filter


class Unread(Struct, frozen=True, kw_only=True):
    """What filters can know of an item that was not read: a model's name, or an operation's route."""

    name: str = ""
    method: str = ""
    """The method in lower case, or empty if the whole path item is broken."""
    path: str = ""
    tags: tuple[str, ...] | None = None
    """The tags, or None if they are unknown."""

    @property
    def label(self) -> str:
        """The item's key in the manifest's results."""
        return self.name or f"{self.method.upper()} {self.path}".removeprefix(" ")


def is_selected(settings: EngineSettings, generator: str, item: Model | Operation | Unread) -> bool:
    if not (settings.include or settings.skip):
        return True
    include = [one for one in settings.include if _matches(one.generators, [generator])]
    skip = [one for one in settings.skip if _matches(one.generators, [generator])]
    if isinstance(item, Unread) and not item.name and item.tags is None:
        # It may have any tag and method.
        loose = [one for one in include if one.tags or one.methods]
        include += [replace(one, tags=(), methods=(), paths=one.paths or ("*",)) for one in loose]
    is_included = not include or any(_selects(one, item) for one in include)
    return is_included and not any(_selects(one, item) for one in skip)


def check_filters(settings: EngineSettings, document: Document) -> list[Issue]:
    """Return a warning for each filter that selects nothing. Raise if no `include` selects anything."""
    items: list[Model | Operation] = [*document.components, *document.operations]
    issues = []
    for key, filters in (("include", settings.include), ("skip", settings.skip)):
        unmatched = [one for one in filters if not any(_selects(one, item) for item in items)]
        messages = [f"`{key}` selects nothing with {_described(one, document)}" for one in unmatched]
        if key == "include" and unmatched and len(unmatched) == len(filters):
            raise DocumentError("", " ".join(messages))
        issues += [Issue("warning", "", message) for message in messages]
    return issues


def _described(item_filter: Filter, document: Document) -> str:
    from difflib import get_close_matches

    known = {
        "models": {model.item for model in document.components},
        "tags": {tag for operation in document.operations for tag in operation.tags},
        "paths": {operation.path or operation.item for operation in document.operations},
        "methods": {operation.method for operation in document.operations},
    }
    given = [(key, word) for key in known for word in getattr(item_filter, key)]
    near = (
        found
        for key, word in given
        if word not in known[key]
        for found in get_close_matches(word, known[key], 1)
    )
    hint = next((f" Did you mean `{found}`?" for found in near), "")
    return f"{', '.join(f'`{word}`' for _, word in given) or 'this document'}.{hint}"


def _selects(item_filter: Filter, item: Model | Operation | Unread) -> bool:
    """Return whether the filter selects the item.

    `models` applies to models, and `tags`, `paths` and `methods` to operations. A filter with none of them
    selects everything.
    """
    of_operations = bool(item_filter.tags or item_filter.paths or item_filter.methods)
    if isinstance(item, Model) or (isinstance(item, Unread) and item.name):
        names = [item.item, item.name.pascal] if isinstance(item, Model) else [item.name, pascal(item.name)]
        return _matches(item_filter.models, names) if item_filter.models else not of_operations
    if not of_operations:
        return not item_filter.models
    methods = tuple(method.lower() for method in item_filter.methods)
    return (
        _matches(item_filter.tags, item.tags or ())
        and _matches(item_filter.paths, [item.path or (item.item if isinstance(item, Operation) else "")])
        and _matches(methods, [item.method])
    )


def _matches(patterns: tuple[str, ...], names: Iterable[str]) -> bool:
    return not patterns or any(name == one or fnmatchcase(name, one) for name in names for one in patterns)
