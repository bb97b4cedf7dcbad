"""The user's `config.toml`."""

import errno
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import unquote

from msgspec import Meta, Struct
from msgspec.structs import replace

from retinue.config.source import Source, refuse_misnamed
from retinue.config.workspace import Workspace
from retinue.core.errors import UsageError
from retinue.core.limits import GRANTED_PORTS
from retinue.core.permissions.origins import origin_of
from retinue.core.permissions.policy import PolicySettings, SandboxSettings
from retinue.core.ports.models import ModelSettings
from retinue.core.runs.budget import UserBudget
from retinue.core.settings.access import VARIABLE_NAME, SandboxAccess
from retinue.core.settings.apis import Credential
from retinue.core.settings.cluster import ClusterSettings, covers, is_git_url
from retinue.core.settings.mcp import SERVER_NAME, ServerSettings
from retinue.core.settings.providers import PROVIDER_ID, ProviderSettings
from retinue.system.files import write_atomically
from retinue.system.folders import CONFIG_FILE

_Cap = Annotated[int, Meta(ge=16, le=2**31 - 1)]


class SandboxTable(SandboxAccess, frozen=True, kw_only=True):
    """The sandbox's keys, which the top of the file and a workspace's table both take."""

    memory_mb: _Cap | None = None
    temporary_mb: _Cap | None = None
    processes: _Cap | None = None


class Grants(SandboxTable, frozen=True, forbid_unknown_fields=True):
    """A `[workspaces."PATH"]` table, or a worker's `[workspaces."URL"]`."""

    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """The extra environment variables that commands may see."""
    ports: Annotated[tuple[Annotated[int, Meta(ge=1, le=65535)], ...], Meta(max_length=GRANTED_PORTS)] = ()


class UserConfig(SandboxTable, Struct, frozen=True, forbid_unknown_fields=True):
    default_model: str | None = None
    ledger: str | None = None
    cluster: ClusterSettings | None = None
    policy: PolicySettings = PolicySettings()
    budget: UserBudget = UserBudget()
    workspaces: dict[str, Grants] = {}
    models: dict[str, ModelSettings] = {}
    providers: dict[str, ProviderSettings] = {}
    notify: tuple[str, ...] = ()
    """A command to run when a run ends or starts to wait."""
    mcp: dict[str, ServerSettings] = {}
    credentials: dict[str, Credential] = {}
    formatters: dict[str, tuple[str, ...]] = {}
    """The formatter command for each file extension. The generated files' paths are appended."""

    @classmethod
    def load(cls, folder: Path) -> "UserConfig":
        refuse_misnamed(folder / CONFIG_FILE, ".yaml", ".yml", ".json", ".ini", ".txt")
        source = Source.read(folder / CONFIG_FILE)
        config = source.toml(cls)
        source.check_rules(["policy", "allow"], config.policy.allow)
        source.check_rules(["policy", "deny"], config.policy.deny)
        for key, problem in config.access_problems():
            raise source.error([key], problem)
        for path, grants in config.workspaces.items():
            if not (os.path.isabs(os.path.expanduser(path)) or is_git_url(path)) or "\0" in path:
                raise source.error(
                    ["workspaces", path], "a workspace is named by its absolute path or git URL."
                )
            source.check_rules(["workspaces", path, "allow"], grants.allow)
            source.check_rules(["workspaces", path, "deny"], grants.deny)
            for key, problem in grants.access_problems():
                raise source.error(["workspaces", path, key], problem)
        if any("\0" in word for word in config.notify):
            raise source.error(["notify"], "this is not a command.")
        if config.cluster and not config.ledger:
            hint = 'Put `ledger = "postgresql://..."` at the top of the file.'
            raise source.error(["cluster"], "a cluster needs a ledger that its hosts share.", hint)
        if config.cluster:
            for key, problem in config.cluster.problems():
                raise source.error(["cluster", key], problem)
        check_providers(source, config.providers)
        check_servers(source, config.mcp)
        _check_credentials(source, config.credentials)
        for extension, argv in config.formatters.items():
            if os.path.splitext(f"file{extension}")[1] != extension or not (extension and argv and all(argv)):
                hint = 'For example: ".py" = ["ruff", "format"]'
                raise source.error(["formatters", extension], "this takes an extension and a command.", hint)
        return config

    def grants(self, workspace: Workspace) -> Grants:
        """Return the rules and variables of all tables for a workspace, combined."""
        tables = self._tables(workspace)
        return Grants(
            sum((table.allow for table in tables), ()),
            sum((table.deny for table in tables), ()),
            sum((table.env for table in tables), ()),
        )

    def confinement(self, workspace: Workspace) -> SandboxSettings:
        """Return a workspace's sandbox settings. If its tables disagree, it is confined."""
        tables = self._tables(workspace)
        switches = [table.confine for table in tables if table.confine is not None]
        layers: list[SandboxTable] = [*tables, self]
        return SandboxSettings(
            enabled=any(switches or [self.confine is not False]),
            readable=sum((table.readable for table in layers), ()),
            writable=sum((table.writable for table in layers), ()),
            hosts=sum((table.hosts for table in layers), ()),
            ports=tuple(sorted({port for table in tables for port in table.ports})),
            memory_mb=next(filter(None, (table.memory_mb for table in layers)), None),
            temporary_mb=next(filter(None, (table.temporary_mb for table in layers)), None),
            processes=next(filter(None, (table.processes for table in layers)), None),
        )

    @property
    def own_secrets(self) -> set[str]:
        """The variables that hold secrets which only Retinue itself may send."""
        names = {credential.env for credential in self.credentials.values()}
        if self.ledger:
            names.add("PGPASSWORD")
        if self.cluster:
            names.add(self.cluster.api_key_env)
        return names

    @property
    def ledger_passwords(self) -> list[str]:
        """The passwords in the ledger's address, both as written and percent-decoded."""
        found = re.findall(r"://[^:/@]*:([^@]+)@|[?&]password=([^&]+)", self.ledger or "")
        return [form(word) for pair in found for word in pair if word for form in (str, unquote)]

    @property
    def repositories(self) -> list[str]:
        """The git URL patterns of the repositories that this host's worker fetches and trusts."""
        return list(filter(is_git_url, self.workspaces))

    def serves(self, url: str) -> bool:
        """Return whether this host's worker may fetch a repository.

        A URL that matches a pattern only in another letter case is refused, since it might be the same
        repository without the rules of that table.
        """
        alike = [pattern for pattern in self.repositories if covers(pattern.lower(), url.lower())]
        return is_git_url(url) and bool(alike) and all(covers(pattern, url) for pattern in alike)

    def _tables(self, workspace: Workspace) -> list[Grants]:
        if workspace.url:
            return [self.workspaces[name] for name in self.repositories if covers(name, workspace.url)]
        return [grants for folder, grants in self._folders() if folder == workspace.root]

    def _folders(self) -> list[tuple[Path, Grants]]:
        return [(_folder(path), grants) for path, grants in self.workspaces.items() if not is_git_url(path)]

    def denials_above(self, workspace: Workspace) -> tuple[tuple[str, str], ...]:
        """Return the deny rules of enclosing workspaces, each with this workspace's path inside that one.

        A repository thus cannot escape a deny rule by making a folder into a workspace of its own.
        """
        if workspace.prefix:
            rules = (*self.policy.deny, *self.grants(workspace).deny)
            return tuple((workspace.prefix.rstrip("/"), rule) for rule in rules)
        return tuple(
            (workspace.root.relative_to(folder).as_posix(), rule)
            for folder, grants in self._folders()
            if folder in workspace.root.parents
            for rule in grants.deny
        )


def check_providers(source: Source, providers: dict[str, ProviderSettings]) -> None:
    for name, provider in providers.items():
        if not re.match(PROVIDER_ID, name):
            raise source.error(["providers", name], "a provider's id is 1 to 64 of a-z, 0-9 and `-`.")
        if provider.command[:1] == ("",) or any("\0" in word for word in provider.command):
            raise source.error(["providers", name, "command"], "this is not a command.")
        for key, problem in provider.access_problems():
            raise source.error(["providers", name, key], problem)
        if not all(map(VARIABLE_NAME.fullmatch, provider.env)):
            raise source.error(["providers", name, "env"], "this takes variables' names.")
        if provider.pane:
            for key, problem in provider.pane.problems():
                raise source.error(["providers", name, "pane", key], problem)


def check_servers(source: Source, servers: dict[str, ServerSettings]) -> None:
    for name, server in servers.items():
        if not SERVER_NAME.fullmatch(name):
            problem = "a server's name is a letter, then up to 31 letters, digits and single `-` or `_`."
            raise source.error(["mcp", name], problem)
        for key, problem in server.problems():
            raise source.error(["mcp", name, key], problem)


def _check_credentials(source: Source, credentials: dict[str, Credential]) -> None:
    places: dict[tuple[str | None, str, str], str] = {}
    for name, credential in credentials.items():
        for key, problem in credential.problems():
            raise source.error(["credentials", name, key], problem)
        place = (origin_of(credential.origin), credential.header.lower(), credential.query)
        if (other := places.setdefault(place, name)) != name:
            problem = f"`credentials.{other}` is for this origin too."
            raise source.error(["credentials", name], problem, "Give each a `header` or `query` of its own.")


def save_grants(
    folder: Path, workspace: Workspace, key: Literal["allow", "hosts"], values: Iterable[str]
) -> None:
    """Add to a list in one workspace's table, keeping the file's comments and order."""
    import tomlkit

    config = UserConfig.load(folder)
    name = next((name for name in config.workspaces if _folder(name) == workspace.root), str(workspace.root))
    grants = config.workspaces.get(name, Grants())
    if not (new := [value for value in values if value not in getattr(grants, key)]):
        return
    document = tomlkit.parse(Source.read(folder / CONFIG_FILE).text)
    tables = document.setdefault("workspaces", tomlkit.table(is_super_table=True))
    tables.setdefault(name, {}).setdefault(key, []).extend(new)
    # Editing can misplace a key among dotted ones.
    workspaces = config.workspaces | {name: replace(grants, **{key: (*getattr(grants, key), *new)})}
    what = "the rule" if key == "allow" else "the hosts"
    _save(folder, tomlkit.dumps(document), replace(config, workspaces=workspaces), what)


def save_default_model(folder: Path, model: str) -> None:
    """Save the default model, keeping the file's comments and order."""
    import tomlkit

    config, text = UserConfig.load(folder), Source.read(folder / CONFIG_FILE).text
    if config.default_model is None:  # At the top, it cannot separate a table from its comment.
        setting = tomlkit.dumps({"default_model": model})
        text = f"{setting}\n{text}" if text else setting
    else:
        document = tomlkit.parse(text)
        document["default_model"] = model
        text = tomlkit.dumps(document)
    _save(folder, text, replace(config, default_model=model), "the default model")


def _save(folder: Path, text: str, expected: UserConfig, what: str) -> None:
    path = (folder / CONFIG_FILE).resolve()
    if not _reads_as(text, expected):
        raise UsageError("bad_settings", f"Cannot add {what} to {path} as it is laid out. Add it by hand.")
    try:
        if path.exists() and not path.stat().st_mode & 0o222:
            raise PermissionError(errno.EACCES, "It is read-only")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, _encode_like(path, text), new_mode=0o600)
    except OSError as error:
        raise UsageError("bad_settings", f"Cannot save {what} in {path}: {error.strerror}.") from error


def _encode_like(path: Path, text: str) -> bytes:
    """Encode `text` with the byte order mark and the line ends that the file has now."""
    existing = path.read_bytes() if path.exists() else b""
    line_end = b"\r\n" if b"\r\n" in existing else b"\n"
    bom = BOM_UTF8 if existing.startswith(BOM_UTF8) else b""
    return bom + text.encode().replace(b"\n", line_end)


def _reads_as(text: str, expected: UserConfig) -> bool:
    try:
        return Source(Path(CONFIG_FILE), text).toml(UserConfig) == expected
    except UsageError:
        return False


def _folder(path: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))
