"""What a repository says: `retinue.toml` and `AGENTS.md`."""

import os
from typing import Any

from msgspec import Struct, msgpack

from retinue.codegen.engine.settings import Filter, Settings
from retinue.codegen.generators.registry import STOCK
from retinue.codegen.runner.places import is_url, is_within
from retinue.config.source import Source
from retinue.config.workspace import SETTINGS_FILE, Workspace
from retinue.core.errors import suggest
from retinue.core.limits import GUIDANCE_BYTES
from retinue.core.policy import PolicySettings

GUIDANCE_FILE = "AGENTS.md"


class Api(Struct, frozen=True, forbid_unknown_fields=True):
    """An `[apis.NAME]` table. Its paths start at the workspace's root."""

    source: str
    generators: tuple[str, ...]
    output: str
    include: Filter | tuple[Filter, ...] = ()
    skip: Filter | tuple[Filter, ...] = ()
    enrichments: dict[str, dict[str, dict[str, Any]]] = {}
    options: dict[str, dict[str, Any]] = {}

    def settings(self, *, maps: bool = False) -> Settings:
        include, skip = ((each,) if isinstance(each, Filter) else each for each in (self.include, self.skip))
        return Settings(
            include=include, skip=skip, enrichments=self.enrichments, options=self.options, maps=maps
        )


class RepositoryConfig(Struct, frozen=True, forbid_unknown_fields=True):
    policy: PolicySettings = PolicySettings()
    apis: dict[str, Api] = {}

    @classmethod
    def load(cls, workspace: Workspace) -> "RepositoryConfig":
        source = Source.read(workspace.own_file(workspace.root / SETTINGS_FILE))
        config = source.toml(cls)
        check_narrowing(source, config.policy)
        return config


def load_apis(workspace: Workspace) -> dict[str, Api]:
    """The `[apis.*]` tables, with their names and paths checked against what is there now."""
    source = Source.read(workspace.own_file(workspace.root / SETTINGS_FILE))
    apis = source.toml(RepositoryConfig).apis
    outputs: dict[str, str] = {}
    for name, api in apis.items():
        _check_generators(source, name, api)
        try:
            msgpack.encode(api.enrichments)
        except OverflowError as error:
            raise source.error(["apis", name, "enrichments"], "an integer needs over 64 bits.") from error
        if not is_url(api.source):
            _check_path(source, ["apis", name, "source"], workspace, api.source)
        output = _check_path(source, ["apis", name, "output"], workspace, api.output)
        if ".retinue" in os.path.relpath(output, workspace.root).casefold().split(os.sep):
            raise source.error(["apis", name, "output"], "a .retinue folder is no place for generated code.")
        if (other := outputs.setdefault(output, name)) != name:
            problem = f"`apis.{other}` writes there too."
            raise source.error(["apis", name, "output"], problem, "Give each API a folder of its own.")
    return apis


def _check_generators(source: Source, name: str, api: Api) -> None:
    if not api.generators:
        raise source.error(["apis", name, "generators"], "name at least one.", suggest("", STOCK))
    for generator in api.generators:
        if generator not in STOCK:
            problem = f"there is no generator `{generator}`."
            raise source.error(["apis", name, "generators"], problem, suggest(generator, STOCK))


def _check_path(source: Source, keys: list[str], workspace: Workspace, path: str) -> str:
    if not path or "\0" in path or not is_within(str(workspace.root), str(workspace.root / path)):
        raise source.error(keys, "this must be a path inside the workspace, and outside .git.")
    return os.path.realpath(workspace.root / path)


def check_narrowing(source: Source, policy: PolicySettings) -> None:
    if policy.allow:
        hint = "Allow rules belong in your own config.toml."
        raise source.error(["policy", "allow"], "this file can only narrow the policy.", hint)
    source.check_rules(["policy", "deny"], policy.deny)


def read_guidance(workspace: Workspace, name: str = GUIDANCE_FILE) -> str:
    text = Source.read(workspace.own_file(workspace.root / name)).text.strip()
    if len(encoded := text.encode()) > GUIDANCE_BYTES:
        return encoded[:GUIDANCE_BYTES].decode(errors="ignore") + f"\n\n[Read {name} for the rest.]"
    return text
