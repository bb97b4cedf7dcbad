"""A catalog from which agents call the API, with a line of JSON for each operation."""

import re
from collections.abc import Mapping, Sequence

from msgspec.json import encode

from retinue.codegen.authoring import Api, Generator, Imports, Operation, Projection, Snippet
from retinue.codegen.generators.tools.entry import ToolEnrichment, ToolEntry
from retinue.codegen.generators.tools.limits import DESCRIPTION_CHARACTERS
from retinue.codegen.generators.tools.words import shorten

__all__ = ["GENERATOR", "Catalog"]

_NAME = re.compile('"name":"([^"]+)"')


class JsonLines:
    """The language of the catalog, which has no header and no index."""

    separator = "\n"

    def header(self, path: str, imports: Imports, first: Snippet) -> str:
        return ""

    def index(self, folder: str, exports: Mapping[str, Sequence[str]]) -> dict[str, str]:
        return {}


class Catalog(Projection[Api]):
    """The catalog's file: a heading line, and then a line for each operation."""

    generator = ToolEntry.generator
    language = JsonLines()

    @staticmethod
    def identifier(subject: Api) -> str:
        return "catalog"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "tools/catalog.jsonl"

    def render(self, subject: Api) -> Snippet:
        title = shorten(self.document.title, DESCRIPTION_CHARACTERS)
        servers = self.document.servers
        heading = {"format": 1, "title": title, "server": servers[0].default_url if servers else ""}
        lines = [encode(heading).decode()]
        named: dict[str, Operation] = {}
        for operation in subject.operations:
            lines.append(self.embed(ToolEntry, operation))
            name = next(_NAME.finditer(lines[-1]))[1]
            other = named.setdefault(name, operation)
            if other is not operation:
                both = f"`{other.item}` and `{operation.item}`"
                raise ValueError(f"{both} would both be the tool `{name}`. Give one of them another `name`.")
        return "\n".join(lines)


GENERATOR = Generator(
    info=Catalog.generator,
    language=Catalog.language,
    folders=("tools",),
    on_operation=lambda insert, operation, _: insert(ToolEntry, operation),
    on_api=lambda insert, api: insert(Catalog, api),
    operation_enrichment=ToolEnrichment,
)
