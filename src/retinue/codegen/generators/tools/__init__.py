"""A catalog from which agents call the API, with a line of JSON for each operation."""

import re
from collections.abc import Mapping, Sequence

from msgspec.json import encode

from retinue.codegen.authoring import Api, Generator, Imports, Operation, Projection, Snippet
from retinue.codegen.generators.tools.entry import Enrichment, Entry
from retinue.codegen.generators.tools.limits import DESCRIPTION_CHARACTERS
from retinue.codegen.generators.tools.words import shortened

__all__ = ["GENERATOR", "Catalog"]

_NAME = re.compile('"name":"([^"]+)"')


class JsonLines:
    separator = "\n"

    def header(self, path: str, imports: Imports, first: Snippet) -> str:
        return ""

    def index(self, folder: str, exports: Mapping[str, Sequence[str]]) -> dict[str, str]:
        return {}


class Catalog(Projection[Api]):
    generator = Entry.generator
    language = JsonLines()

    @staticmethod
    def identifier(subject: Api) -> str:
        return "catalog"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "tools/catalog.jsonl"

    def render(self, subject: Api) -> Snippet:
        title, servers = shortened(self.document.title, DESCRIPTION_CHARACTERS), self.document.servers
        heading = {"format": 1, "title": title, "server": servers[0].default_url if servers else ""}
        lines, named = [encode(heading).decode()], dict[str, Operation]()
        for operation in subject.operations:
            lines.append(self.embed(Entry, operation))
            name = next(_NAME.finditer(lines[-1]))[1]
            if (rival := named.setdefault(name, operation)) is not operation:
                both = f"`{rival.item}` and `{operation.item}`"
                raise ValueError(f"{both} would both be the tool `{name}`. Give one of them another `name`.")
        return "\n".join(lines)


GENERATOR = Generator(
    info=Catalog.generator,
    language=Catalog.language,
    folders=("tools",),
    on_operation=lambda insert, operation, _: insert(Entry, operation),
    on_api=lambda insert, api: insert(Catalog, api),
    operation_enrichment=Enrichment,
)
