"""An extension's manifest."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from retinue.core.settings.mcp import ServerSettings
from retinue.core.settings.providers import ProviderSettings

MANIFEST_FILE = "extension.toml"
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
OWN_FILE_PREFIX = "./"
"""The prefix of a word that names one of the extension's own files."""


class ExtensionCommand(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[commands.NAME]` table of a manifest."""

    program: str
    description: str = ""


class ExtensionHook(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[hooks.NAME]` table of a manifest."""

    program: str
    events: Annotated[tuple[str, ...], Meta(min_length=1)]
    env: tuple[str, ...] = ()
    """The names of the variables to pass to the hook."""


class ExtensionManifest(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The content of `extension.toml`."""

    name: str
    version: str = ""
    description: str = ""
    api: Literal[1] = 1
    """The version of `retinue api` that the extension uses."""
    programs: str = ""
    """The folder of the extension's companion programs."""
    skills: tuple[str, ...] = ()
    commands: dict[str, ExtensionCommand] = {}
    hooks: dict[str, ExtensionHook] = {}
    mcp: dict[str, ServerSettings] = {}
    providers: dict[str, ProviderSettings] = {}

    @property
    def parts(self) -> list[tuple[str, str]]:
        """The kind and name of each part whose name must be unique among extensions."""
        skills = [path.rstrip("/").rpartition("/")[2] for path in self.skills]
        kinds = {"command": self.commands, "skill": skills, "server": self.mcp, "provider": self.providers}
        return [(kind, name) for kind, names in kinds.items() for name in names]
