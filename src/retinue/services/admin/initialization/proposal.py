"""The `retinue.toml` that suits a repository's schemas and projects."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count
from pathlib import PurePosixPath

from retinue.codegen.document.model.names import snake
from retinue.codegen.document.model.settings import Names
from retinue.codegen.lang.text import quoted
from retinue.config.repository import ApiSettings
from retinue.services.admin.initialization.projects import Project
from retinue.services.admin.initialization.schemas import FoundSchema, shared_folder
from retinue.services.admin.initialization.tree import RepositoryFiles

_GRAPHQL_GENERATORS = ("pydantic", "python-client", "typescript", "zod", "valibot", "fetch", "tanstack-query")
_GENERIC_WORDS = frozenset(
    {"openapi", "swagger", "schema", "schemas", "spec", "specs", "api", "index", "src", "docs"}
)
_DEFAULT_PROJECT = Project(PurePosixPath(), "typescript", ("typescript", "fetch"), {})
_APIS = """\
# Retinue's settings for this repository. Paths start at this file's folder.

# `retinue generate` writes each API's code into its `output`. `retinue generators` lists the generators.
"""
_NO_APIS = """\
# No schema was found. `source` is an OpenAPI or GraphQL file, or a URL.
# [apis.shop]
# source = "openapi.yaml"
# generators = ["pydantic", "python-client"]
# output = "shop_api"
"""
_CHECKS = """
# Commands that exit 0 when the repository is sound. They run in this folder, without a shell.
[checks]
"""
_POLICY = """
# A repository can narrow what agents may do, and never widen it.
# [policy]
# network = "deny"
"""


def propose_apis(
    tree: RepositoryFiles, schemas: list[FoundSchema], projects: list[Project]
) -> dict[str, ApiSettings]:
    """Propose an `[apis.*]` for each schema and the nearest project of each language."""
    apis: dict[str, ApiSettings] = {}
    names: set[str] = set()
    for schema in schemas:
        name = next(each for each in _numbered(_name(schema)) if each not in names)
        names.add(name)
        chosen = [each for each in _nearest(schema, projects) if _generators(schema, each)]
        for project in chosen or [_DEFAULT_PROJECT]:
            outputs = (_output(tree, project, each) for each in _numbered(name))
            taken = {api.output for api in apis.values()}
            output = next(each for each in outputs if not tree.has(each) and str(each) not in taken)
            options = {"kotlin": {"package": f"generated.{name}_api"}} if project.language == "kotlin" else {}
            key = f"{name}-{project.language}" if len(chosen) > 1 else name
            apis[key] = ApiSettings(
                schema.source,
                _generators(schema, project),
                str(output),
                options=options,
                names=Names(operations=schema.renames),
            )
    return apis


def settings_text(apis: dict[str, ApiSettings], checks: dict[str, str]) -> str:
    tables = []
    for name, api in apis.items():
        lines = [f"[apis.{name}]", f"source = {quoted(api.location)}"]
        lines += [
            f"generators = [{', '.join(map(quoted, api.generators))}]",
            f"output = {quoted(api.output)}",
        ]
        for generator, options in api.options.items():
            lines += [f"options.{generator}.{key} = {quoted(value)}" for key, value in options.items()]
        lines += [f"names.operations.'{pattern}' = '{new}'" for pattern, new in api.names.operations.items()]
        tables.append("\n".join(lines) + "\n")
    commands = "".join(f"{name} = {quoted(command)}\n" for name, command in checks.items())
    return (
        _APIS + ("\n".join(tables) or _NO_APIS) + _CHECKS + (commands or '# test = "make test"\n') + _POLICY
    )


def _name(schema: FoundSchema) -> str:
    """Return a name for a schema's API that is also valid as a package's name."""
    path = PurePosixPath(schema.source)
    for text in (path.stem, schema.title, *reversed(path.parent.parts)):
        plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))  # Strip accents.
        words = [word for word in re.findall("[a-z0-9]+", snake(plain)) if word not in _GENERIC_WORDS]
        if words and words[0][0].isalpha() and not re.fullmatch("v[0-9]+", words[0]):
            return "_".join(words[:3])[:40]
    return "main"


def _numbered(name: str) -> Iterable[str]:
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def _nearest(schema: FoundSchema, projects: list[Project]) -> Iterable[Project]:
    def score(project: Project) -> tuple[int, int]:
        shared = shared_folder([PurePosixPath(schema.source), project.folder / "manifest"])
        return len(shared.parts), len(project.generators)

    for language in dict.fromkeys(project.language for project in projects):
        yield max((each for each in projects if each.language == language), key=score)


def _generators(schema: FoundSchema, project: Project) -> tuple[str, ...]:
    if schema.kind == "openapi":
        return project.generators
    clients = ("python-client" if name == "fastapi" else name for name in project.generators)
    return tuple(name for name in clients if name in _GRAPHQL_GENERATORS)


def _output(tree: RepositoryFiles, project: Project, name: str) -> PurePosixPath:
    if project.language == "kotlin":
        return project.folder / "src/main/kotlin/generated" / f"{name}_api"
    source = project.folder / "src"
    # Generated code is never written through a link.
    is_usable = (tree.root / source).is_dir() and not (tree.root / source).is_symlink()
    folder = source if is_usable else project.folder
    return folder / f"{name}_api" if project.language == "python" else folder / "generated" / name
