"""Which items a generator is called for."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.model.document import Document, Model, Operation
from retinue.codegen.engine.settings import EngineSettings, Filter


def is_selected(settings: EngineSettings, generator: str, item: Model | Operation) -> bool:
    if not (settings.include or settings.skip):
        return True
    include = [one for one in settings.include if _fits(one.generators, [generator])]
    skip = [one for one in settings.skip if _fits(one.generators, [generator])]
    return (not include or any(_selects(one, item) for one in include)) and not any(
        _selects(one, item) for one in skip
    )


def idle_filters(settings: EngineSettings, document: Document) -> list[Issue]:
    """Warns of each that selects nothing. Raises if that would empty the output."""
    items: list[Model | Operation] = [*document.components, *document.operations]
    issues = []
    for key, filters in (("include", settings.include), ("skip", settings.skip)):
        idle = [one for one in filters if not any(_selects(one, item) for item in items)]
        messages = [f"`{key}` selects nothing with {_described(one, document)}" for one in idle]
        if key == "include" and idle and len(idle) == len(filters):
            raise DocumentError("", " ".join(messages))
        issues += [Issue("warning", "", message) for message in messages]
    return issues


def _described(chosen: Filter, document: Document) -> str:
    from difflib import get_close_matches

    known = {
        "models": {model.item for model in document.components},
        "tags": {tag for operation in document.operations for tag in operation.tags},
        "paths": {operation.path for operation in document.operations},
        "methods": {operation.method for operation in document.operations},
    }
    given = [(key, word) for key in known for word in getattr(chosen, key)]
    near = (
        found
        for key, word in given
        if word not in known[key]
        for found in get_close_matches(word, known[key], 1)
    )
    hint = next((f" Did you mean `{found}`?" for found in near), "")
    return f"{', '.join(f'`{word}`' for _, word in given) or 'this document'}.{hint}"


def _selects(chosen: Filter, item: Model | Operation) -> bool:
    """`models` speaks of models, and the other keys of operations. With neither, a filter selects all."""
    of_operations = bool(chosen.tags or chosen.paths or chosen.methods)
    if isinstance(item, Model):
        return _fits(chosen.models, [item.item, item.name.pascal]) if chosen.models else not of_operations
    if not of_operations:
        return not chosen.models
    methods = tuple(method.lower() for method in chosen.methods)
    return (
        _fits(chosen.tags, item.tags) and _fits(chosen.paths, [item.path]) and _fits(methods, [item.method])
    )


def _fits(patterns: tuple[str, ...], names: Iterable[str]) -> bool:
    return not patterns or any(name == one or fnmatchcase(name, one) for name in names for one in patterns)
