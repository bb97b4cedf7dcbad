"""Codex's private settings, and the restrictions in a repository's."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from retinue.core.permissions.hosts import Destination
from retinue.drivers.codex.launching import toml_file
from retinue.drivers.codex.registration import user_folder
from retinue.drivers.external.settings import SECRET_NAME, Settings, load_settings, table_of, texts_of
from retinue.drivers.external.setup import Credentials, ProgramSetup
from retinue.models.kinds import KINDS
from retinue.sandbox.files.redaction import read_settings

_SHARED = "*.md prompts skills rules hooks hooks.json agents plugins"
_LOGIN_HOSTS = ("chatgpt.com", "auth.openai.com")
_LOCAL_PROVIDERS = {"ollama": "localhost:11434", "lmstudio": "localhost:1234"}
_KEY = "OPENAI_API_KEY"
_SERVER_SETTINGS = ("model_provider", "openai_base_url", "forced_login_method")
_KEY_VARIABLES = ("CODEX_API_KEY", _KEY)
# The fields of a provider's table by which it may be sent a credential
_PAID_FIELDS = re.compile(r"env_key|\w*(token|headers|params)|auth|aws|gcp")


class CodexSetup(ProgramSetup):
    own_variables = r"CODEX_.*|OPENAI_(ORGANIZATION|PROJECT)"
    conversation_files = ("sessions", "archived_sessions", "*.sqlite*", "installation_id")
    background_hosts = ("github.com", "api.github.com", "chatgpt.com", "*.chatgpt.com", "*.oaistatic.com")

    def credentials(self) -> Credentials:
        config, stored = self._settings()
        tokens, key = table_of(stored, "tokens"), self._key(stored)
        is_in_keyring = config.get("cli_auth_credentials_store") in ("keyring", "auto") and not stored
        has_login = tokens or (is_in_keyring and not self.request.is_confined)
        login = str(tokens.get("account_id") or user_folder(self.environ)) if has_login else ""
        if not _signs_in(config):
            name = str(config["model_provider"])
            provider = table_of(config, "model_providers", name)
            if name in _LOCAL_PROVIDERS or (provider and not any(map(_PAID_FIELDS.fullmatch, provider))):
                return Credentials(login=login, chosen="free")
            return Credentials(self.environ.get(str(provider.get("env_key"))) or name, login, "key")
        is_chosen = stored.get("auth_mode") == "apikey" or config.get("forced_login_method") == "api"
        return Credentials(key, login, "key" if is_chosen else None)

    def displacing_variables(self) -> Iterable[str]:
        return _KEY_VARIABLES[:1]

    def needs_folder(self) -> bool:
        config, stored = self._settings()
        # Its app-server takes a key only from its own file.
        lacks_key = self.payer == "key" and self.identity and _signs_in(config) and not stored
        return bool(lacks_key or (self.request.restrictions and not self.request.trusted))

    def build(self) -> None:
        real = user_folder(self.environ)
        config, stored = self._settings()
        has_login = self.payer == "login"
        key = "" if has_login else self._key(stored)
        if has_login and self.credentials().chosen:  # A login never goes to a server that is set for a key.
            config = {name: value for name, value in config.items() if name not in _SERVER_SETTINGS}
        if has_login:
            self.hosts += _LOGIN_HOSTS
            self._open(config.get("openai_base_url"), config.get("chatgpt_base_url"))
        elif key:
            upstream = (
                config.get("openai_base_url") or self.environ.get("OPENAI_BASE_URL") or KINDS["openai"].url
            )
            config["openai_base_url"] = self.gateway.route(str(upstream), key)
        for provider in table_of(config, "model_providers").values():
            self._route(table_of(provider), key)
        self.hosts += filter(None, [_LOCAL_PROVIDERS.get(str(config.get("model_provider")))])
        # These would put its state where the sandbox keeps nothing, or name other projects.
        config = {
            name: value
            for name, value in config.items()
            if name not in ("sqlite_home", "log_dir", "projects")
        }
        if self.request.trusted:
            config["projects"] = {str(self.request.cwd): {"trust_level": "trusted"}}
        self.variables = {
            name: value for name, value in self.variables.items() if name != "CODEX_SQLITE_HOME"
        }
        self.variables["CODEX_HOME"] = str(self.folder)
        if key:
            config["cli_auth_credentials_store"] = "file"
            self.write("auth.json", {"auth_mode": "apikey", _KEY: self.gateway.placeholder(key)})
        elif has_login:
            self.write_login(
                real / "auth.json", "auth.json", stored and stored | {"auth_mode": "chatgpt", _KEY: None}
            )
        elif not stored.get("tokens"):  # It may be a cloud's.
            self.write_login(real / "auth.json", "auth.json", stored)
        self.write("config.toml", toml_file(config))
        for number, rules in enumerate(self.request.restrictions):
            self.write(f"rules/repository-{number}.rules", rules)
        self.link(real, _SHARED)
        self.readable += [self.home / ".agents/skills", *self.home.glob(".agents/skills/*")]
        self.readable += [Path(str(value)) for name, value in config.items() if name.endswith("_file")]
        self.take_in(config | {"hooks.json": load_settings(real / "hooks.json")}, config.get("mcp_servers"))

    def import_conversation(self, session: str) -> None:
        self.copy(user_folder(self.environ), [f"sessions/*/*/*/rollout-*{session}*"])

    def _settings(self) -> tuple[Settings, Settings]:
        """Return the user's settings, and what Codex has stored on signing in."""
        real = user_folder(self.environ)
        return load_settings(real / "config.toml"), load_settings(real / "auth.json")

    def _key(self, stored: Settings) -> str:
        return next(filter(None, texts_of([stored.get(_KEY), *map(self.environ.get, _KEY_VARIABLES)])), "")

    def _route(self, provider: Settings, own_key: str) -> None:
        """Send one provider's requests through the gateway. Codex is signed in with `own_key`."""
        names = texts_of([provider.get("env_key"), *table_of(provider, "env_http_headers").values()])
        keys = [own_key] if provider.get("requires_openai_auth") else []
        for name, key in self.passed(names).items():
            self.variables[name] = self.gateway.placeholder(key)
            keys.append(key)
        for table in (provider, table_of(provider, "http_headers"), table_of(provider, "query_params")):
            for name, value in table.items():
                if SECRET_NAME.search(name) and name != "env_key" and isinstance(value, str):
                    table[name] = self.gateway.placeholder(value)
                    keys.append(value)
        if upstream := provider.get("base_url") or (any(keys) and KINDS["openai"].url):
            provider["base_url"] = self.gateway.route(
                str(upstream), *keys, headers=table_of(provider, "env_http_headers")
            )

    def _open(self, *urls: object) -> None:
        self.hosts += map(str, filter(None, map(Destination.of_url, texts_of(list(urls)))))


def _signs_in(config: Settings) -> bool:
    """Return whether Codex's model is reached with OpenAI's key or login."""
    name = str(config.get("model_provider", "openai"))
    return name == "openai" or bool(table_of(config, "model_providers", name).get("requires_openai_auth"))


def restrictions(environ: Mapping[str, str], project_files: Sequence[Path]) -> list[str]:
    """Return the text of each of a repository's files of rules that forbids something.

    What such a file allows has no effect, since every call still comes to the gate.
    """
    texts = (
        read_settings(str(file)) or ""
        for path in project_files
        for file in sorted(path.glob("rules/*.rules"))
    )
    return [text.encode(errors="replace").decode() for text in texts if "forbidden" in text]
