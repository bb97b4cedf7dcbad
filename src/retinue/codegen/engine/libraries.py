"""Finding the libraries that the output needs, from what it imports."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol, runtime_checkable

from msgspec.structs import replace

from retinue.codegen.engine.manifest import Library
from retinue.codegen.engine.projection import Generator


@runtime_checkable
class HasLibraries(Protocol):
    """A language that knows the libraries which the stock generators import."""

    @property
    def libraries(self) -> Sequence[Library]: ...

    def imported_by(self, source: str) -> Iterable[str]:
        """Return the modules that a run-time file imports, apart from the output's own."""
        ...


def needed_libraries(
    imported: Mapping[type, Collection[str]], generators: Sequence[Generator]
) -> list[Library]:
    """Return the libraries for each language's imported modules. A generator's own versions win."""
    languages = {type(one.language): one.language for one in generators}
    known = [(kind, one.libraries) for kind, one in languages.items() if isinstance(one, HasLibraries)]
    declared = [(type(one.language), one.libraries) for one in generators]
    needed: dict[tuple[str, str], Library] = {}
    for language, libraries in (*known, *declared):
        for library in libraries:
            key = library.registry, library.name
            if earlier := needed.get(key):
                needed[key] = replace(library, modules=tuple(sorted({*earlier.modules, *library.modules})))
            elif not library.modules or any(map(library.provides, imported.get(language, ()))):
                needed[key] = library
    return [needed[key] for key in sorted(needed)]
