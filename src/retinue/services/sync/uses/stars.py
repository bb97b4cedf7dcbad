"""Finds the modules that a name comes from through `export *` and `import *`."""

from collections.abc import Iterator
from functools import cache

from retinue.services.sync.uses import syntax as s
from retinue.services.sync.uses.modules import Modules
from retinue.services.sync.uses.sources import SourceFiles

_FEW_STARS = 4
"""A module with more stars gets an index. One with fewer shares the indexes of the modules that it names."""
_ANY_NAME = "*"


class StarImports:
    def __init__(self, sources: SourceFiles, modules: Modules) -> None:
        self._sources = sources
        self._modules = modules
        self._stars = cache(self._find_stars)
        self._names = cache(self._find_names)
        self._index = cache(self._build_index)

    def origins(self, module: str, name: str) -> list[str]:
        """Return the modules from which a module's stars may bring in a name."""
        found: list[str] = []
        reached, seen = [module], {module}
        for one in reached:
            stars = self._stars(one)
            if one != module and not self._names(one).isdisjoint((name, _ANY_NAME)):
                found.append(one)
            elif len(stars) > _FEW_STARS:
                index = self._index(one)
                found += [*index.get(name, ()), *index.get(_ANY_NAME, ())]
            else:
                reached += [star for star in stars if star not in seen]
                seen.update(stars)
        return found

    def _build_index(self, module: str) -> dict[str, list[str]]:
        """Map each name to the first and the last module that exports it. The rest only pass it on."""
        index: dict[str, list[str]] = {}
        reached, seen = [module], {module}
        for one in reached:
            reached += [star for star in self._stars(one) if star not in seen]
            seen.update(self._stars(one))
        for one in reached[1:]:
            for name in self._names(one):
                origins = index.setdefault(name, [])
                if name != _ANY_NAME:
                    del origins[1:]
                origins.append(one)
        return index

    def _find_stars(self, module: str) -> list[str]:
        found = (
            self._modules.resolve(path, node.module)
            for path in self._modules.files.get(module, ())
            for node in _top_level(self._sources.program(path).body)
            if isinstance(node, s.ImportAll)
        )
        return list(dict.fromkeys(filter(None, found)))

    def _find_names(self, module: str) -> set[str]:
        is_generated = module in self._modules.generated or module in self._modules.generated_packages
        names = {_ANY_NAME} if is_generated else set()
        for program in map(self._sources.program, self._modules.files.get(module, ())):
            exported = program.body if program.exports is None else program.exports
            names.update(node.name for node in _top_level(exported) if isinstance(node, s.Bind))
        return names


def _top_level(body: s.Node) -> Iterator[s.Node]:
    pending = [body]
    while pending:
        node = pending.pop()
        if isinstance(node, s.Block | s.Branches):
            pending += reversed(node.parts)
        else:
            yield node
