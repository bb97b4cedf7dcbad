"""opencode's private settings, and the restrictions in the user's and a repository's."""

import json
import os
import re
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

from retinue.drivers.external.settings import (
    SECRET_NAME,
    Settings,
    load_settings,
    parse_settings,
    table_of,
    texts_of,
)
from retinue.drivers.external.setup import Credentials, ProgramSetup
from retinue.drivers.opencode.registration import user_folder
from retinue.drivers.opencode.settings import SETTINGS_VARIABLE
from retinue.models.kinds import KINDS
from retinue.sandbox.files.redaction import read_settings
from retinue.sandbox.network.connections import loopback_listener

_CONFIG, _DATA = "config/opencode", "data/opencode"
_SETTINGS_FILES = ("config.json", "opencode.json", "opencode.jsonc")
_SHARED = (
    "*.md agent* command* mode* plugin* skill* tool* prompt* node_modules package.json package-lock.json"
)
# The providers whose address is built into their SDK, so that opencode's catalogue does not give it
_KNOWN = {
    "anthropic": ("https://api.anthropic.com/v1", ("ANTHROPIC_API_KEY",)),
    "google": (
        "https://generativelanguage.googleapis.com/v1beta",
        ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    "mistral": ("https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
    "cerebras": ("https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",)),
    "togetherai": ("https://api.together.xyz/v1", ("TOGETHER_API_KEY",)),
    **{
        name: (KINDS[name].url, KINDS[name].key_variables)
        for name in ("openai", "openrouter", "groq", "deepseek", "xai")
    },
}
_LOGIN_HOSTS = {
    "openai": ("chatgpt.com", "auth.openai.com"),
    "anthropic": ("api.anthropic.com", "console.anthropic.com"),
    "github-copilot": ("*.githubcopilot.com",),
}
_OWN, _OWN_HOST = "opencode", "opencode.ai"
_PLAIN_SDK = "@ai-sdk/openai-compatible"
_REFERENCE = re.compile(r"\{(env|file):([^}]+)\}")


class OpencodeSetup(ProgramSetup):
    own_variables = r"OPENCODE_.*|npm_config_offline"
    conversation_files = (f"{_DATA}/opencode*.db*", f"{_DATA}/tool-output")
    background_hosts = ("*.opencode.ai", "models.dev", "*.npmjs.org")

    def credentials(self) -> Credentials:
        """Return those of the model's provider. If no model is named, opencode prefers its own."""
        settings, logins = user_settings(self.environ), load_settings(self._data / "auth.json")
        model = str(self.request.model or settings.get("model") or "")
        names = texts_of(settings.get("enabled_providers")) or [_OWN]
        if model or (_OWN in names and _OWN not in texts_of(settings.get("disabled_providers"))):
            names = [model.partition("/")[0] or _OWN]
        else:
            names = sorted(self._providers(settings, logins))
        found = [
            self._credentials_for(name, table_of(settings, "provider", name), table_of(logins, name))
            for name in names
        ]
        payers = {each.chosen for each in found}
        return Credentials(
            " ".join(each.key for each in found).strip(),
            " ".join(each.login for each in found) if all(each.login for each in found) else "",
            payers.pop() if len(payers) == 1 else "key",
        )

    def build(self) -> None:
        real = user_folder(self.environ)
        settings, logins = user_settings(self.environ), load_settings(self._data / "auth.json")
        providers = settings["provider"] = table_of(settings, "provider")
        enabled = texts_of(settings.get("enabled_providers"))
        if self.profile.settings.auth == "key":
            logins = {name: each for name, each in logins.items() if table_of(each).get("type") != "oauth"}
        for name in self._providers(settings, logins):
            self._route(name, providers, table_of(logins, name))
        for login in map(table_of, logins.values()):
            login |= (
                {"key": self.gateway.placeholder(str(login["key"]))} if login.get("type") == "api" else {}
            )
        if not enabled or _OWN in enabled:  # Its own models include free ones.
            self.hosts.append(_OWN_HOST)
        for name in (SETTINGS_VARIABLE, "OPENCODE_CONFIG", "OPENCODE_DB", "OPENCODE_AUTH_CONTENT"):
            self.variables.pop(name, None)
        self.readable += [Path(folder) for folder in self.passed(["OPENCODE_CONFIG_DIR"]).values()]
        self.write(f"{_CONFIG}/opencode.json", settings)
        self.write_login(self._data / "auth.json", f"{_DATA}/auth.json", logins)
        self._mount(real)
        with loopback_listener() as free:  # It talks to itself over HTTP.
            self.listens.append(free.getsockname()[1])
        self.arguments += ["--port", str(self.listens[0])]
        self.take_in(settings, settings.get("mcp"))

    def import_conversation(self, session: str) -> None:
        """Copy the database with no other session in it, and no account."""
        (self.folder / _DATA).mkdir(parents=True, exist_ok=True)
        for file in self._data.glob("opencode*.db"):
            with closing(sqlite3.connect(self.folder / _DATA / file.name, isolation_level=None)) as copy:
                copy.execute("ATTACH ? AS old", [str(file)])
                schema = copy.execute(
                    "SELECT type, name, sql FROM old.sqlite_master WHERE name NOT LIKE 'sqlite%'"
                )
                for kind, name, sql in schema.fetchall():
                    copy.execute(sql)
                    if kind == "table" and (rows := _rows_to_copy(copy, name)):
                        copy.execute(
                            f'INSERT INTO main."{name}" SELECT * FROM old."{name}" WHERE {rows}',
                            {"id": session},
                        )

    @property
    def _data(self) -> Path:
        return Path(self.environ.get("XDG_DATA_HOME") or self.home / ".local/share") / "opencode"

    @cached_property
    def _catalogue(self) -> Settings:
        return load_settings(
            Path(self.environ.get("XDG_CACHE_HOME") or self.home / ".cache") / "opencode/models.json"
        )

    def _mount(self, real: Path) -> None:
        """Put the private folders in opencode's way. Moving the XDG folders would move its commands' too."""
        (self.folder / _DATA).mkdir(parents=True, exist_ok=True)
        if self.request.is_confined:
            self.mapped[str(self._data)] = str(self.folder / _DATA)
            self.readable += [path for pattern in _SHARED.split() for path in real.glob(pattern)]
            self.variables["OPENCODE_CONFIG"] = str(self.folder / _CONFIG / "opencode.json")
        else:
            self.link(real, _SHARED, _CONFIG)
            self.variables |= {
                "XDG_CONFIG_HOME": str(self.folder / "config"),
                "XDG_DATA_HOME": str(self.folder / "data"),
            }

    def _providers(self, settings: Settings, logins: Settings) -> set[str]:
        """Return the providers that opencode may use, apart from its own free models."""
        with_variables = (
            name for name in {*_KNOWN, *self._catalogue} if self.passed(self._described(name)[1])
        )
        enabled = texts_of(settings.get("enabled_providers"))
        return set(enabled or [*table_of(settings, "provider"), *logins, *with_variables])

    def _credentials_for(self, name: str, provider: Settings, login: Settings) -> Credentials:
        options, variables = table_of(provider, "options"), self._described(name)[1]
        fields = {**options, **table_of(options, "headers")}
        keys = [value for field, value in fields.items() if SECRET_NAME.search(field)]
        variables = ["OPENCODE_API_KEY"] if name == _OWN else variables
        keys += [login.get("key"), *self.passed([*variables, *texts_of(provider.get("env"))]).values()]
        key = next(filter(None, texts_of(keys)), "")
        if login.get("type") == "oauth":
            return Credentials(key, f"{name} {login.get('accountId') or self._data}", "login")
        # A cloud signs its requests by other means than a key.
        is_free = not key and (provider.get("npm") == _PLAIN_SDK or name in (_OWN, "lmstudio"))
        return Credentials(key, chosen="free" if is_free else "key")

    def _described(self, name: str) -> tuple[str, Sequence[str]]:
        """Return a provider's usual address, and the variables that may hold its key."""
        entry = table_of(self._catalogue, name)
        names = [each for each in texts_of(entry.get("env")) if each.endswith("API_KEY")]
        return _KNOWN.get(name, (str(entry.get("api") or ""), names))

    def _route(self, name: str, providers: Settings, login: Settings) -> None:
        provider = table_of(providers, name)
        options = table_of(provider, "options")
        usual_url, names = self._described(name)
        if login.get("type") == "oauth":
            self.hosts += _LOGIN_HOSTS.get(name, ())
            return
        keys = [str(login.get("key") or "")]
        for variable, key in self.passed([*names, *texts_of(provider.get("env"))]).items():
            self.variables[variable] = self.gateway.placeholder(key)
            keys.append(key)
        for table in (options, table_of(options, "headers")):
            for field, value in table.items():
                if SECRET_NAME.search(field) and isinstance(value, str) and value:
                    table[field] = self.gateway.placeholder(value)
                    keys.append(value)
        if upstream := options.get("baseURL") or provider.get("api") or usual_url:
            providers[name] = provider | {
                "options": options | {"baseURL": self.gateway.route(str(upstream), *keys)}
            }


def user_settings(environ: Mapping[str, str]) -> Settings:
    """Return the user's settings, merged, with the variables and files that they refer to filled in."""
    folder, settings = user_folder(environ), Settings()
    files = [
        *(folder / name for name in _SETTINGS_FILES),
        *map(Path, filter(None, [environ.get("OPENCODE_CONFIG")])),
    ]
    for file in files:
        settings = _merged(settings, _filled(load_settings(file), file.parent, environ))
    return _merged(
        settings,
        _filled(parse_settings(environ.get(SETTINGS_VARIABLE, ""), Path(SETTINGS_VARIABLE)), folder, environ),
    )


def restrictions(environ: Mapping[str, str], project_files: Sequence[Path]) -> list[str]:
    """Return each denial, and each exception to one, as JSON: a tool, a pattern, and `deny` or `ask`."""
    files = [
        file for path in project_files for file in (path.glob("opencode.json*") if path.is_dir() else [path])
    ]
    found = []
    for settings in (*map(load_settings, files), user_settings(environ)):
        permission = settings.get("permission")
        for tool, rules in ({"*": permission} if permission == "deny" else table_of(permission)).items():
            is_denying = False
            for pattern, action in (table_of(rules) or {"*": rules}).items():
                if is_denying := is_denying or action == "deny":
                    found.append(json.dumps([tool, pattern, "deny" if action == "deny" else "ask"]))
    return found


def _filled(value: Settings, folder: Path, environ: Mapping[str, str]) -> Settings:
    def content(found: re.Match[str]) -> str:
        if found[1] == "env":
            return json.dumps(environ.get(found[2], ""))[1:-1]
        path = re.sub("^~", lambda _: environ.get("HOME", "~"), found[2])
        return json.dumps((read_settings(os.path.join(folder, path)) or "").strip())[1:-1]

    filled: Settings = json.loads(_REFERENCE.sub(content, json.dumps(value)))
    return filled


def _merged(base: Settings, over: Settings) -> Settings:
    both = {
        name: _merged(base[name], over[name])
        for name in over
        if table_of(base, name) and table_of(over, name)
    }
    return base | over | both


def _rows_to_copy(database: sqlite3.Connection, table: str) -> str | None:
    """Return the condition for a table's rows that belong to the session `:id`."""
    columns = {row[1] for row in database.execute(f'PRAGMA old.table_info("{table}")')}
    if column := next((each for each in ("session_id", "aggregate_id") if each in columns), None):
        return f"{column} = :id" if table != "session_share" else None
    of_project = "id IN (SELECT project_id FROM old.session WHERE id = :id)"
    return {"session": "id = :id", "project": of_project}.get(table, "1" if "migration" in table else None)
