"""Claude Code's private settings, and the restrictions in a repository's."""

import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from retinue.core.errors import UsageError
from retinue.core.permissions.hosts import Destination
from retinue.core.ports.models import Price
from retinue.core.secrets import pasted_keys
from retinue.drivers.claude.registration import registration, user_folder
from retinue.drivers.external import limits
from retinue.drivers.external.settings import SECRET_NAME, Settings, load_settings, table_of, texts_of
from retinue.drivers.external.setup import Credentials, ProgramSetup
from retinue.models.kinds import KINDS

_URL, _HEADERS = "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"
_LOGIN = "CLAUDE_CODE_OAUTH_TOKEN"
_KEYS = KINDS["anthropic"].key_variables
_SHARED = "CLAUDE.md *.md rules skills commands agents output-styles hooks plugins"
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_PROJECT_FILES = ("settings.json", "settings.local.json")
_LOGIN_HOSTS = ("platform.claude.com", "console.anthropic.com")
# For each cloud: the prefixes of the variables that it signs in with, and its hosts
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": (("AWS_",), ("bedrock*.amazonaws.com", "sts*.amazonaws.com")),
    "CLAUDE_CODE_USE_VERTEX": (
        ("GOOGLE_", "CLOUD_ML_"),
        ("*aiplatform.googleapis.com", "oauth2.googleapis.com"),
    ),
    "CLAUDE_CODE_USE_FOUNDRY": (("ANTHROPIC_FOUNDRY_", "AZURE_"), ("*.services.ai.azure.com",)),
}


class ClaudeSetup(ProgramSetup):
    own_variables = (
        r"(CLAUDE|ANTHROPIC|DISABLE|ENABLE|MCP|VERTEX_REGION|BASH_DEFAULT|BASH_MAX)_.*"
        r"|MAX_THINKING_TOKENS|MAX_MCP_OUTPUT_TOKENS|API_TIMEOUT_MS|USE_BUILTIN_RIPGREP|DO_NOT_TRACK"
    )
    conversation_files = ("projects", "todos", "tasks")
    assumed_price = Price(5, 25, 0.5, 6.25)
    background_hosts = ("*.anthropic.com", "*.claude.ai", "claude.ai", "*.datadoghq.com")

    def credentials(self) -> Credentials:
        environ, sources = self._environ, self._all_settings
        helpers = [each.get(name) for each in sources for name in ("apiKeyHelper", "primaryApiKey")]
        own = texts_of([*helpers, *(table_of(each, "env").get(name) for each in sources for name in _KEYS)])
        key = next(filter(None, [*map(environ.get, _KEYS), *own]), "")
        if cloud := _cloud(environ):
            return Credentials(cloud, self._login(), "key")
        is_named = not set(_KEYS).isdisjoint(self.profile.settings.env)
        is_chosen = key and (any(own) or is_named or self._has_own_server())
        return Credentials(key, self._login(), "key" if is_chosen else None)

    def displacing_variables(self) -> Iterable[str]:
        return _KEYS

    def build(self) -> None:
        real = user_folder(self.environ)
        settings, state = load_settings(real / "settings.json"), self._state()
        own = {name: str(value) for name, value in table_of(settings, "env").items()}
        environ = {**self.environ, **own}
        stored = settings.pop("apiKeyHelper", None), state.pop("primaryApiKey", None)
        unused = self._unused_variables()
        for table in (environ, self.variables):
            for name in unused:
                table.pop(name, None)
        if self.payer == "key" and (key := self._stored_key(*stored)):
            environ.setdefault(_KEYS[0], key)
        secret = {name for name, value in own.items() if SECRET_NAME.search(name) or pasted_keys(value)}
        withheld = {_URL, _HEADERS, *_KEYS, *unused, *secret.difference(self.profile.settings.env)}
        settings["env"] = {name: value for name, value in own.items() if name not in withheld}
        self.variables["CLAUDE_CONFIG_DIR"] = str(self.folder)
        self._connect(environ, real / ".credentials.json")
        self.write("settings.json", settings)
        self.write(".claude.json", state)
        self.link(real, _SHARED)
        servers = [table_of(each, "mcpServers") for each in (state, *state["projects"].values())]
        self.take_in({"settings": settings, "servers": servers}, servers)

    def filters_model_requests(self) -> bool:
        return bool(self.gateway.ports)

    def import_conversation(self, session: str) -> None:
        self.copy(user_folder(self.environ), [f"projects/*/{session}.jsonl", f"projects/*/{session}"])

    @cached_property
    def _all_settings(self) -> list[Settings]:
        """Every file that can give Claude Code a key or a server, with the one that prevails last."""
        files = [registration(self.environ, [""]).path, user_folder(self.environ) / "settings.json"]
        return [*map(load_settings, files), *self._fixed_settings]

    @cached_property
    def _fixed_settings(self) -> list[Settings]:
        """The repository's and the machine's settings, of which there is no private copy."""
        project = (self.request.workspace or self.request.root) / ".claude"
        files = [project / name for name in _PROJECT_FILES if self.request.trusted]
        files += [
            file for folder in _MANAGED for file in sorted(Path(folder).glob("managed-settings.*/*.json"))
        ]
        return list(
            map(load_settings, [*files, *(Path(folder, "managed-settings.json") for folder in _MANAGED)])
        )

    @cached_property
    def _environ(self) -> dict[str, str]:
        own = {
            name: str(value) for each in self._all_settings for name, value in table_of(each, "env").items()
        }
        return {**self.environ, **own}

    def _has_own_server(self) -> bool:
        return self._environ.get(_URL, "").strip().rstrip("/") not in ("", KINDS["anthropic"].url)

    def _login(self) -> str:
        """Return the account of a login that Claude Code can use."""
        if token := self._environ.get(_LOGIN):
            return token
        file = user_folder(self.environ) / ".credentials.json"
        account = table_of(self._all_settings[0], "oauthAccount")
        is_in_keychain = account and sys.platform == "darwin" and not self.request.is_confined
        if not (is_in_keychain or table_of(load_settings(file), "claudeAiOauth").get("accessToken")):
            return ""
        return f"{account.get('accountUuid') or file} {account.get('organizationUuid')}"

    def _unused_variables(self) -> tuple[str, ...]:
        """Return the variables of the other way to pay, with any server that is set for a key."""
        if self.payer != "login":
            return (_LOGIN,)
        if self.credentials().chosen != "key":
            return _KEYS
        unused = (*_KEYS, _URL, _HEADERS, *_CLOUDS)
        for settings in self._fixed_settings:
            if settings.get("apiKeyHelper") or any(map(table_of(settings, "env").get, unused)):
                message = "The repository's or this machine's settings give Claude Code a key or a server."
                raise UsageError("bad_settings", message, 'Remove them, or auth = "login" from config.toml.')
        return unused

    def _state(self) -> Settings:
        """Return `.claude.json`, with nothing about other projects."""
        state = load_settings(registration(self.environ, [""]).path)
        project = table_of(state, "projects", str(self.request.workspace or self.request.root))
        state.pop("githubRepoPaths", None)
        return state | {"projects": {str(self.request.cwd): project} if project else {}}

    def _connect(self, environ: Mapping[str, str], login: Path) -> None:
        if cloud := _cloud(environ):
            prefixes, hosts = _CLOUDS[cloud]
            self.variables |= {name: value for name, value in environ.items() if name.startswith(prefixes)}
            urls = (
                value for name, value in environ.items() if name.startswith("ANTHROPIC_") and "URL" in name
            )
            self.hosts += [*hosts, *map(str, filter(None, map(Destination.of_url, urls)))]
            return
        stored = load_settings(login)
        has_key = any(map(environ.get, _KEYS))
        if self.payer == "key":  # The logins of its MCP servers are in the same file.
            stored.pop("claudeAiOauth", None)
        if not has_key:
            self.variables |= {_LOGIN: environ[_LOGIN]} if environ.get(_LOGIN) else {}
            self.hosts += ["api.anthropic.com", *_LOGIN_HOSTS]
        self.write_login(login, ".credentials.json", stored)
        # A login's requests are passed on only where secrets must be taken out of them.
        if has_key or environ.get(_URL) or self.request.policy.allows_secret_file():
            self._route(environ)

    def _route(self, environ: Mapping[str, str]) -> None:
        keys = {name: environ[name] for name in _KEYS if environ.get(name)}
        headers = dict(
            line.partition(":")[::2] for line in environ.get(_HEADERS, "").splitlines() if ":" in line
        )
        secret = {name: value for name, value in headers.items() if SECRET_NAME.search(name.strip())}
        upstream = environ.get(_URL) or KINDS["anthropic"].url
        self.variables[_URL] = self.gateway.route(upstream, *keys.values(), *secret.values())
        self.variables |= {name: self.gateway.placeholder(key) for name, key in keys.items()}
        if headers:
            headers |= {name: f" {self.gateway.placeholder(value)}" for name, value in secret.items()}
            self.variables[_HEADERS] = "\n".join(map(":".join, headers.items()))
        if not environ.get(_URL):  # It would otherwise switch off what only Anthropic's own server supports.
            self.variables["_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"] = "1"
            if keys:
                self._cache_organization_policy()

    def _cache_organization_policy(self) -> None:
        """Give it the restrictions that it last fetched, or it spends five seconds on fetching them.

        It cannot fetch them here, since it has neither the real key nor a route to that host.
        """
        real = user_folder(self.environ)
        self.write("policy-limits.json", {"restrictions": {}} | load_settings(real / "policy-limits.json"))
        permissions = table_of(load_settings(real / "remote-settings.json"), "permissions")
        self.write("remote-settings.json", {"permissions": {"deny": permissions.get("deny", [])}})

    def _stored_key(self, helper: object, saved: object) -> str | None:
        """Return the key from the user's helper, which runs outside, or else the one that a login saved."""
        if not isinstance(helper, str):
            return saved if isinstance(saved, str) else None
        try:
            return subprocess.check_output(
                ["/bin/sh", "-c", helper],
                cwd=self.home,
                env=self.environ,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                text=True,
                timeout=limits.KEY_HELPER_SECONDS,
            )
        except (OSError, ValueError, subprocess.SubprocessError):
            raise UsageError(
                "bad_settings", "Claude Code's `apiKeyHelper` gave no key.", "Run it by itself."
            ) from None


def _cloud(environ: Mapping[str, str]) -> str | None:
    """Return the variable that switches Claude Code to a cloud, if one does."""
    return next((name for name in _CLOUDS if environ.get(name, "") not in ("", "0", "false")), None)


def restrictions(environ: Mapping[str, str], project_files: Sequence[Path]) -> list[str]:
    """Return the deny rules in a repository's settings."""
    files = (path / name for path in project_files for name in _PROJECT_FILES)
    return [
        rule for file in files for rule in texts_of(table_of(load_settings(file), "permissions").get("deny"))
    ]
