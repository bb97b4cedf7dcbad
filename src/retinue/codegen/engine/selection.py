"""Which items a generator is called for."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from retinue.codegen.document.model import Model, Operation
from retinue.codegen.engine.settings import Filter, Settings


def is_selected(settings: Settings, generator: str, item: Model | Operation) -> bool:
    if not (settings.include or settings.skip):
        return True
    include = [one for one in settings.include if _fits(one.generators, [generator])]
    skip = [one for one in settings.skip if _fits(one.generators, [generator])]
    return (not include or any(_selects(one, item) for one in include)) and not any(
        _selects(one, item) for one in skip
    )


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
