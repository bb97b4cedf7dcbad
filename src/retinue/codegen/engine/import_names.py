"""The names by which users import generated code, as far as the settings give any."""

from collections.abc import Sequence

from retinue.codegen.engine.distribution import HasImportNames
from retinue.codegen.engine.packaging import HasPackages
from retinue.codegen.engine.projection import Generator
from retinue.codegen.engine.settings import EngineSettings


def import_names(settings: EngineSettings, generators: Sequence[Generator]) -> dict[str, str]:
    """Return the name of each client, by generator."""
    names = {}
    for client in (one for one in generators if one.on_examples):
        name, language = client.info.name, client.language
        own = settings.layout.outputs.get(name) if settings.layout else None
        if own and own.name and isinstance(language, HasImportNames):
            # Where a folder is no package, it is imported through its index.
            names[name] = own.name if language.package_marker else f"{own.name}/{client.folders[0]}/index.js"
        elif settings.package and isinstance(language, HasPackages):
            names[name] = language.packager(settings.package).module
    return names
