"""An extension's `extension.toml`."""

import os
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import get_args

from retinue.config.source import Keys, Source
from retinue.config.user import check_providers, check_servers
from retinue.core.errors import suggest
from retinue.core.runs.events import Fact
from retinue.core.settings.extensions import NAME, OWN_FILE_PREFIX, ExtensionManifest

_NAME_RULE = "a name is up to 40 lowercase letters, digits, `-` and `_`, and starts with a letter or digit."


def read_manifest(source: Source, commands: Collection[str], providers: Collection[str]) -> ExtensionManifest:
    """Parse and check a manifest. `commands` and `providers` are the built-in names, which it may not use."""
    manifest = source.toml(ExtensionManifest)
    if not NAME.fullmatch(manifest.name):
        raise source.error(["name"], _NAME_RULE)
    for table, names in (("commands", manifest.commands), ("hooks", manifest.hooks)):
        for name in names:
            if not NAME.fullmatch(name):
                raise source.error([table, name], _NAME_RULE)
    for name in manifest.commands:
        if name in commands or name.startswith("host-"):
            raise source.error(["commands", name], "Retinue uses this name itself.", "Choose another.")
    check_servers(source, manifest.mcp)
    check_providers(source, manifest.providers)
    for name, provider in manifest.providers.items():
        if name in providers:
            raise source.error(["providers", name], "Retinue uses this name itself.", "Choose another.")
        if not (provider.command and provider.protocol):
            raise source.error(["providers", name], "a provider needs `command` and `protocol`.")
    _check_hooks(source, manifest)
    _check_files(source, manifest)
    return manifest


def own_programs(manifest: ExtensionManifest) -> Iterator[tuple[Keys, str]]:
    """Yield each file of the extension that Retinue starts, after the keys that name it in the manifest."""
    for name, command in manifest.commands.items():
        yield ["commands", name, "program"], command.program
    for name, hook in manifest.hooks.items():
        yield ["hooks", name, "program"], hook.program
    for keys, words in _command_lines(manifest):
        if words and "/" in words[0] and not words[0].startswith(("/", "~")):
            yield keys, words[0]


def _command_lines(manifest: ExtensionManifest) -> Iterator[tuple[Keys, Sequence[str]]]:
    for name, server in manifest.mcp.items():
        yield ["mcp", name, "command"], server.command
    for name, provider in manifest.providers.items():
        yield ["providers", name, "command"], provider.command
        if provider.pane:
            yield ["providers", name, "pane", "command"], provider.pane.command


def _check_hooks(source: Source, manifest: ExtensionManifest) -> None:
    known = [event_type.__struct_config__.tag for event_type in get_args(Fact)]
    for name, hook in manifest.hooks.items():
        for event in hook.events:
            if event not in known:
                raise source.error(
                    ["hooks", name, "events"], f"`{event}` is not an event.", suggest(event, known)
                )
        if not all(map(str.isidentifier, hook.env)):
            raise source.error(["hooks", name, "env"], "this takes names of variables.")


def _check_files(source: Source, manifest: ExtensionManifest) -> None:
    for keys, word in own_programs(manifest):
        if not (program := _path_inside(source, keys, word)).is_file():
            raise source.error(keys, f"`{word}` is not a file.")
        with program.open("rb") as file:
            first = file.readline(1024)
        if first.startswith(BOM_UTF8 + b"#!") or (first.startswith(b"#!") and b"\r" in first):
            hint = "Save it with Unix line endings and no byte order mark."
            raise source.error(keys, f"the system could not read the `#!` line of `{word}`.", hint)
    for keys, words in _command_lines(manifest):
        for word in words:
            if word.startswith(OWN_FILE_PREFIX):
                _path_inside(source, keys, word)
    for word in manifest.skills:
        skill = _path_inside(source, ["skills"], word)
        if not ((skill / "SKILL.md").is_file() and NAME.fullmatch(word.rstrip("/").rpartition("/")[2])):
            hint = "A skill has a folder of its own, named as the skill is."
            raise source.error(["skills"], f"`{word}` is not a skill's folder with a SKILL.md.", hint)
    if manifest.programs and not _path_inside(source, ["programs"], manifest.programs).is_dir():
        raise source.error(["programs"], f"`{manifest.programs}` is not a folder.")


def _path_inside(source: Source, keys: Keys, word: str) -> Path:
    """Return the path that `word` names, which must exist inside the extension."""
    if not word.startswith(OWN_FILE_PREFIX) or ".." in word.split("/") or "\0" in word:
        hint = f"Begin it with `{OWN_FILE_PREFIX}`, and use no `..`."
        raise source.error(keys, f"`{word}` is not a path inside the extension.", hint)
    if not os.path.exists(path := source.path.parent / word):
        raise source.error(keys, f"the extension has no `{word}`.")
    return path
