"""A repository's own settings: `retinue.toml` and `AGENTS.md`."""

import os
import re
import shlex
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field, msgpack
from msgspec.structs import replace

from retinue.codegen.document.model.settings import Names, OwnTypes
from retinue.codegen.engine.settings import GRAPHQL, EngineSettings, Filter, GeneratorOutput, Layout, Package
from retinue.codegen.runner.catalog import GeneratorCatalog
from retinue.codegen.runner.inputs import COMMAND
from retinue.codegen.runner.limits import COMMAND_SECONDS
from retinue.codegen.runner.places import is_url, is_within
from retinue.config.source import Source, misnamed, refuse_misnamed, retyping_hint
from retinue.config.workspace import SETTINGS_FILE, Workspace
from retinue.core.limits import GUIDANCE_BYTES
from retinue.core.permissions.origins import is_base_url
from retinue.core.permissions.policy import PolicySettings

GUIDANCE_FILE = "AGENTS.md"
TOOLS = "tools"
"""The generator of the tools that agents call. An API may have settings for it without listing it."""
_CHECK_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_:-]{0,63}")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.S)


class SourceCommand(Struct, frozen=True, forbid_unknown_fields=True):
    """A command that prints an API's schema. It runs without a shell."""

    command: str
    seconds: Annotated[float, Meta(gt=0, le=3600)] = COMMAND_SECONDS


class ApiSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """An `[apis.NAME]` table. Its paths are relative to the workspace's root."""

    source: str | SourceCommand
    generators: tuple[str, ...]
    output: str
    include: Filter | tuple[Filter, ...] = ()
    skip: Filter | tuple[Filter, ...] = ()
    enrichments: dict[str, dict[str, dict[str, Any]]] = {}
    options: dict[str, dict[str, Any]] = {}
    names: Names = field(default_factory=Names)
    types: OwnTypes = field(default_factory=OwnTypes)
    base_url: str | None = None
    """The address at which agents call the API, in place of the document's server."""
    seconds: Annotated[float, Meta(gt=0, le=3600)] | None = None
    """How long an agent's call may take."""
    overlays: tuple[str, ...] = ()
    documents: str | tuple[str, ...] = ()
    """Patterns for the files with the user's GraphQL operations."""
    package: Package | None = None
    outputs: dict[str, GeneratorOutput] = {}
    """The generators that do not write to `output`, or that give it a name."""

    @property
    def layout(self) -> Layout | None:
        if not self.outputs:
            return None
        outputs = {
            name: replace(one, folder=os.path.normpath(one.folder)) for name, one in self.outputs.items()
        }
        return Layout(os.path.normpath(self.output), outputs)

    @property
    def folders(self) -> list[str]:
        """Every folder that is written to, beginning with `output`."""
        own = {os.path.normpath(one.folder) for one in self.outputs.values()}
        return [self.output, *sorted(own - {os.path.normpath(self.output)})]

    @property
    def location(self) -> str:
        """The schema's path or URL, or the name that stands for a command's output."""
        return self.source if isinstance(self.source, str) else COMMAND

    @property
    def document_patterns(self) -> tuple[str, ...]:
        return (self.documents,) if isinstance(self.documents, str) else self.documents

    @property
    def needs_trust(self) -> str | None:
        """What makes the API unreadable in an untrusted workspace, if anything does."""
        if isinstance(self.source, SourceCommand):
            return "a command"
        return "a URL" if any(map(is_url, (self.source, *self.overlays))) else None

    def settings(self, *, maps: bool = False) -> EngineSettings:
        include, skip = ((each,) if isinstance(each, Filter) else each for each in (self.include, self.skip))
        unused = () if TOOLS in self.generators else (TOOLS,)
        enrichments, options = (
            {name: table for name, table in tables.items() if name not in unused}
            for tables in (self.enrichments, self.options)
        )
        return EngineSettings(
            include=include,
            skip=skip,
            enrichments=enrichments,
            options=options,
            names=self.names,
            types=self.types,
            package=self.package,
            maps=maps,
            layout=self.layout,
        )

    def for_agents(self) -> "ApiSettings":
        """Return these settings reduced to what generates the agents' tools."""
        enrichments, options = (
            {name: table for name, table in tables.items() if name in (TOOLS, GRAPHQL)}
            for tables in (self.enrichments, self.options)
        )
        return replace(
            self,
            generators=(TOOLS,),
            enrichments=enrichments,
            options=options,
            package=None,
            documents=(),
            outputs={},
        )


class WorktreeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[worktree]` table."""

    setup: str | tuple[str, ...] = ()
    """The command lines that prepare a new worktree. With any, no folder of the user's is shared with it."""
    copy: tuple[str, ...] = ()
    """The ignored files that a new worktree gets a copy of, written as in `.gitignore`."""

    @property
    def commands(self) -> tuple[str, ...]:
        return (self.setup,) if isinstance(self.setup, str) else self.setup


class RepositoryConfig(Struct, frozen=True, forbid_unknown_fields=True):
    policy: PolicySettings = PolicySettings()
    apis: dict[str, ApiSettings] = {}
    checks: dict[str, str] = {}
    """The command line of each check, by name. It runs without a shell, and exits 0 if all is well."""
    worktree: WorktreeSettings = WorktreeSettings()

    @classmethod
    def load(cls, workspace: Workspace) -> "RepositoryConfig":
        source = _read_settings(workspace)
        config = source.toml(cls)
        check_narrowing(source, config.policy)
        _check_commands(source, config)
        return config


def load_apis(workspace: Workspace, catalog: GeneratorCatalog) -> dict[str, ApiSettings]:
    """Return the `[apis.*]` tables, after checking their generator names and paths."""
    source = _read_settings(workspace)
    config = source.toml(RepositoryConfig)
    _check_commands(source, config)
    outputs: dict[str, str] = {}
    for name, api in config.apis.items():
        _check_generators(source, name, api, catalog)
        for key in ("enrichments", "options"):
            try:
                msgpack.encode(getattr(api, key))
            except OverflowError as error:
                raise source.error(["apis", name, key], "an integer needs over 64 bits.") from error
        if api.base_url is not None and not is_base_url(api.base_url):
            problem = "this takes an http or https address with no login and no query."
            raise source.error(["apis", name, "base_url"], problem, "A secret belongs in your config.toml.")
        for key, path in (("source", api.location), *(("overlays", each) for each in api.overlays)):
            if not is_url(path):
                _check_path(source, ["apis", name, key], workspace, path)
        for pattern in api.document_patterns:
            _check_path(source, ["apis", name, "documents"], workspace, pattern.removeprefix("!"))
        for keys, folder in _check_folders(source, name, api, workspace):
            if (other := outputs.setdefault(folder, name)) != name:
                raise source.error(
                    keys, f"`apis.{other}` writes there too.", "Give each API a folder of its own."
                )
    return config.apis


def source_problem(workspace: Workspace, name: str, problem: str) -> str:
    """Return a message about an API's source, with its line in the settings."""
    source = replace(_read_settings(workspace), path=Path(SETTINGS_FILE))
    return source.error(["apis", name, "source"], problem).message


def _read_settings(workspace: Workspace) -> Source:
    refuse_misnamed(workspace.root / SETTINGS_FILE, ".yaml", ".yml")
    return Source.read(workspace.own_file(workspace.root / SETTINGS_FILE))


def _check_generators(source: Source, name: str, api: ApiSettings, catalog: GeneratorCatalog) -> None:
    if not api.generators:
        raise source.error(["apis", name, "generators"], "name at least one.", catalog.suggestion(""))
    for generator in api.generators:
        if not catalog.resolve(generator):
            problem = f"there is no generator `{generator}`."
            raise source.error(["apis", name, "generators"], problem, catalog.suggestion(generator))


def _check_folders(
    source: Source, name: str, api: ApiSettings, workspace: Workspace
) -> list[tuple[list[str], str]]:
    """Return the real path of each folder that an API writes to, with the keys that give it."""
    if api.outputs and api.package:
        problem = "`package` makes one package of the whole output, so this cannot divide it."
        raise source.error(["apis", name, "outputs"], problem, "Remove one of the two.")
    given = [(["apis", name, "output"], api.output)]
    given += [(["apis", name, "outputs", each, "folder"], one.folder) for each, one in api.outputs.items()]
    folders: list[tuple[list[str], str]] = []
    for keys, path in given:
        real = _check_path(source, keys, workspace, path)
        below = os.path.relpath(real, workspace.root)
        if ".retinue" in below.casefold().split(os.sep):
            raise source.error(keys, "generated code cannot go in a .retinue folder.")
        if api.outputs and (below != os.path.normpath(path) or "\\" in path or not path.isprintable()):
            raise source.error(keys, "with `outputs`, this is a path from the root, with `/` and no symlink.")
        for other_keys, other in folders:
            outer, inner = sorted([f"{real}/".casefold(), f"{other}/".casefold()], key=len)
            if real != other and inner.startswith(outer):
                problem = f"this and `{'.'.join(other_keys)}` lie one inside the other."
                raise source.error(keys, problem, "Give them the same folder, or separate ones.")
        folders.append((keys, real))
    return folders


def _check_commands(source: Source, config: RepositoryConfig) -> None:
    for name, command in config.checks.items():
        if not _CHECK_NAME.fullmatch(name):
            raise source.error(
                ["checks", name], "a check's name is 1 to 64 letters, digits, `-`, `_` and `:`."
            )
        example = """For example: test = "pytest -q". For a shell: test = "sh -c 'cd web && npm test'"."""
        _check_command(source, ["checks", name], command, example)
    for name, api in config.apis.items():
        if isinstance(api.source, SourceCommand):
            example = """For a shell: command = "sh -c 'cd server && python schema.py'"."""
            _check_command(source, ["apis", name, "source"], api.source.command, example)
    for command in config.worktree.commands:
        example = """For example: setup = ["uv sync", "sh -c 'cd web && npm ci'"]."""
        _check_command(source, ["worktree", "setup"], command, example)
    for pattern in config.worktree.copy:
        if (hint := retyping_hint(pattern)) or not pattern.isprintable() or ".." in pattern.split("/"):
            problem = f"{pattern!r} is not a pattern for files in the workspace."
            raise source.error(["worktree", "copy"], problem, hint or """For example: copy = [".env"].""")


def _check_command(source: Source, keys: list[str], command: str, example: str) -> None:
    if hint := retyping_hint(_QUOTED.sub("x", command)):
        raise source.error(keys, "this would not be split as it seems to be.", hint)
    try:
        check_argv(command)
    except ValueError as error:
        raise source.error(keys, f"{error}.", example) from error


def check_argv(command: str) -> list[str]:
    """Split a check into words, with a shell's quoting. Raises `ValueError` with the reason."""
    try:
        words = shlex.split(command)
    except ValueError:
        raise ValueError("a quotation is not closed") from None
    if not words or not words[0] or "\0" in command:
        raise ValueError("this is not a command")
    unquoted = _QUOTED.sub("x", command.strip())
    if found := re.search(r"[|&;<>`\n]+|\$[({\w]|^\w+=", unquoted):
        raise ValueError(f"no shell reads this command, so {found[0]!r} would not work")
    return words


def _check_path(source: Source, keys: list[str], workspace: Workspace, path: str) -> str:
    """Return the real path of `path`, which must be inside the workspace."""
    if not path or "\0" in path or not is_within(str(workspace.root), str(workspace.root / path)):
        raise source.error(keys, "this must be a path inside the workspace, and outside .git.")
    return os.path.realpath(workspace.root / path)


def check_narrowing(source: Source, policy: PolicySettings) -> None:
    """Refuse a policy that has allow rules or malformed deny rules."""
    if policy.allow:
        hint = "Allow rules belong in your own config.toml."
        raise source.error(["policy", "allow"], "this file can only narrow the policy.", hint)
    source.check_rules(["policy", "deny"], policy.deny)


def read_guidance(workspace: Workspace, name: str = GUIDANCE_FILE) -> str:
    """Return the repository's instructions for agents, cut to `GUIDANCE_BYTES`."""
    path = misnamed(workspace.root / name, ".markdown") or workspace.root / name
    text = Source.read(workspace.own_file(path)).text.strip()
    if len(encoded := text.encode()) > GUIDANCE_BYTES:
        return encoded[:GUIDANCE_BYTES].decode(errors="ignore") + f"\n\n[Read {path.name} for the rest.]"
    return text
