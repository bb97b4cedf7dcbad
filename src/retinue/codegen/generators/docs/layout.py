"""Where the pages are, and the list of the models that have one."""

from collections.abc import Mapping, Sequence

from retinue.codegen.authoring import BANNER, GeneratorInfo, Imports, Snippet
from retinue.codegen.generators.docs.markdown import blocks, link, text

INFO = GeneratorInfo("docs")
FOLDER = "docs"
MODELS = "models.md"
NOTICE = f"<!-- {BANNER} -->\n\n"
HOME = link("Index", "../index.md")
"""The link from a page to the index. Every page that has it is one folder down."""


class Markdown:
    separator = "\n\n"

    def header(self, path: str, imports: Imports, first: Snippet) -> str:
        return NOTICE if path.endswith(".md") else ""

    def index(self, folder: str, exports: Mapping[str, Sequence[str]]) -> dict[str, str]:
        pages = [(names[0], path) for path, names in exports.items() if path.startswith(f"{folder}/models/")]
        pages.sort(key=lambda page: page[0].casefold())
        items = "\n".join(f"- {link(text(name), path.removeprefix(f'{folder}/'))}" for name, path in pages)
        page = blocks("# Models", link("Index", "index.md"), items or "The API has no named models.")
        return {f"{folder}/{MODELS}": f"{NOTICE}{page}\n"}


LANGUAGE = Markdown()
