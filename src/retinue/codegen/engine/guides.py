"""Asking the clients that are being generated how they are used."""

from collections.abc import Mapping

from retinue.codegen.engine.distribution import HasImportNames
from retinue.codegen.engine.generation import BuildQueue
from retinue.codegen.engine.packaging import HasPackages
from retinue.codegen.engine.projection import ClientGuide, Generator, Projection


def guides_of(generation: BuildQueue, imports: Mapping[str, str]) -> list[ClientGuide]:
    guides = []
    for client in generation.involved:
        name = client.info.name
        if not (client.on_readme and client.on_examples and name in generation.apis):
            continue
        module = imports.get(name) or _module(generation, client)
        if (name, module) not in generation.guides:
            projection = Projection(generation, generation.apis[name])
            sections, examples = client.on_readme(projection, module), client.on_examples(projection)
            generation.guides[name, module] = ClientGuide(name, sections, examples)
        guides.append(generation.guides[name, module])
    return guides


def _module(generation: BuildQueue, client: Generator) -> str:
    """Return the name by which users import a client, or an empty string if the settings give none."""
    package, layout = generation.settings.package, generation.settings.layout
    own = layout.outputs.get(client.info.name) if layout else None
    if own and own.name and isinstance(client.language, HasImportNames):
        # Where a folder is no package, it is imported through its index.
        return own.name if client.language.package_marker else f"{own.name}/{client.folders[0]}/index.js"
    if package and isinstance(client.language, HasPackages):
        return client.language.packager(package).module
    return ""
