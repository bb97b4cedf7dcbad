"""Claude Code's private settings, and the restrictions in a repository's."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from retinue.core.errors import UsageError
from retinue.core.permissions.hosts import Destination
from retinue.core.secrets import pasted_keys
from retinue.drivers.claude.registration import registration, user_folder
from retinue.drivers.external import limits
from retinue.drivers.external.settings import SECRET_NAME, Settings, load_settings, table_of, texts_of
from retinue.drivers.external.setup import ProgramSetup
from retinue.models.kinds import KINDS

_URL, _HEADERS = "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"
_LOGIN = "CLAUDE_CODE_OAUTH_TOKEN"
_KEYS = KINDS["anthropic"].key_variables
_SHARED = "CLAUDE.md *.md rules skills commands agents output-styles hooks plugins"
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
    background_hosts = ("*.anthropic.com", "*.claude.ai", "claude.ai", "*.datadoghq.com")

    def build(self) -> None:
        real = user_folder(self.environ)
        settings, state = load_settings(real / "settings.json"), self._state()
        own = {name: str(value) for name, value in table_of(settings, "env").items()}
        environ = {**self.environ, **own}
        if key := self._stored_key(settings.pop("apiKeyHelper", None), state.pop("primaryApiKey", None)):
            environ.setdefault(_KEYS[0], key)
        secret = {name for name, value in own.items() if SECRET_NAME.search(name) or pasted_keys(value)}
        withheld = {_URL, _HEADERS, *_KEYS, *secret.difference(self.profile.settings.env)}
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

    def _state(self) -> Settings:
        """Return `.claude.json`, with nothing about other projects."""
        state = load_settings(registration(self.environ, [""]).path)
        project = table_of(state, "projects", str(self.request.workspace or self.request.root))
        state.pop("githubRepoPaths", None)
        return state | {"projects": {str(self.request.cwd): project} if project else {}}

    def _connect(self, environ: Mapping[str, str], login: Path) -> None:
        for switch, (prefixes, hosts) in _CLOUDS.items():
            if environ.get(switch, "") not in ("", "0", "false"):
                self.variables |= {
                    name: value for name, value in environ.items() if name.startswith(prefixes)
                }
                urls = (
                    value
                    for name, value in environ.items()
                    if name.startswith("ANTHROPIC_") and "URL" in name
                )
                self.hosts += [*hosts, *map(str, filter(None, map(Destination.of_url, urls)))]
                return
        stored = load_settings(login)
        has_key = any(map(environ.get, _KEYS))
        if has_key:  # The logins of its MCP servers are in the same file.
            stored.pop("claudeAiOauth", None)
        else:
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


def restrictions(environ: Mapping[str, str], project_files: Sequence[Path]) -> list[str]:
    """Return the deny rules in a repository's settings."""
    files = (path / name for path in project_files for name in ("settings.json", "settings.local.json"))
    return [
        rule for file in files for rule in texts_of(table_of(load_settings(file), "permissions").get("deny"))
    ]
