"""The lists of pages: one for people, and `llms.txt` for language models."""

from retinue.codegen.authoring import Api, Projection, Scheme, Snippet
from retinue.codegen.generators.docs.layout import FOLDER, HOME, INFO, LANGUAGE, MODELS, NOTICE
from retinue.codegen.generators.docs.markdown import blocks, code, line, link, table, text
from retinue.codegen.generators.docs.operations import GroupPage, OperationSection, client_page

_PLACES = {"header": "header", "query": "query parameter", "cookie": "cookie"}


class _Listing(Projection[Api]):
    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "index"

    def title(self) -> str:
        return f"# {text(self.document.title) or 'API'}"

    def summary(self) -> str:
        version = text(self.document.version)
        kind = "GraphQL" if self.document.is_graphql else "HTTP"
        return f"The reference for {f'version {version} of ' if version else ''}this {kind} API."

    def lists(self) -> list[str]:
        """Return the sections that link to the pages, in the form that `llms.txt` prescribes."""
        groups = []
        for tag in self.subject.tags:
            page = GroupPage.export_path(tag).removeprefix(f"{FOLDER}/")
            names = ", ".join(text(OperationSection.identifier(one)) for one in tag.operations)
            groups.append(f"- {link(text(self.require(GroupPage, tag)), page)}: {names}")
        clients = [
            f"- {link(text(one.generator), client_page(one.generator))}: {', '.join(map(text, one.sections))}"
            for one in self.client_guides(self.options.imports)
        ]
        models = [f"- {link('Models', MODELS)}: A page for each type that the operations take and give"]
        sections = {"Clients": clients, "Operations": groups, "Types": models}
        return [blocks(f"## {heading}", "\n".join(items)) for heading, items in sections.items() if items]


class IndexPage(_Listing):
    """The first page. It also adds each client's page."""

    @staticmethod
    def export_path(subject: Api) -> str:
        return f"{FOLDER}/index.md"

    def render(self, subject: Api) -> Snippet:
        for guide in self.client_guides(self.options.imports):
            sections = [f"## {heading}\n\n{words.strip()}" for heading, words in guide.sections.items()]
            page = blocks(f"# {text(guide.generator)}", HOME, *sections)
            self.publish(f"{FOLDER}/{client_page(guide.generator)}", f"{NOTICE}{page}\n")
        servers = [(code(one.default_url), line(one.description)) for one in self.document.servers]
        schemes = [(code(one.key), _sent_as(one), line(one.description)) for one in self.document.schemes]
        return blocks(
            self.title(),
            self.summary(),
            table(("Server", "Description"), servers),
            table(("Credential", "Sent as", "Description"), schemes),
            *self.lists(),
        )


class LlmsText(_Listing):
    """The file `llms.txt`, as llmstxt.org describes it."""

    @staticmethod
    def export_path(subject: Api) -> str:
        return f"{FOLDER}/llms.txt"

    def render(self, subject: Api) -> Snippet:
        overview = f"## Overview\n\n- {link('Index', 'index.md')}: Servers and credentials"
        return blocks(self.title(), f"> {self.summary()}", overview, *self.lists())


def _sent_as(scheme: Scheme) -> str:
    if scheme.kind == "key":
        return f"The {_PLACES[scheme.place]} {code(scheme.parameter)}"
    if scheme.kind == "other":
        return text(scheme.protocol)
    source = f", with a token from {code(scheme.token_url)}" if scheme.token_url else ""
    return f"`Authorization: {scheme.kind.title()}`{source}"
