"""Gemini CLI's private settings, and the restrictions in the user's and a repository's."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from retinue.core.ports.turns import DispatchRequest
from retinue.drivers.external.settings import Settings, load_settings, table_of, texts_of
from retinue.drivers.external.setup import Credentials, ProgramSetup
from retinue.drivers.gemini.registration import user_folder
from retinue.models.kinds import KINDS
from retinue.sandbox.files.redaction import read_settings

DENIALS = "denials.toml"
"""The file in the private folder with the rules that deny tools."""

_HOME = ".gemini"
_SHARED = "*.md commands skills agents extensions hooks"
_COPIED = ("google_accounts.json", "gemini-credentials.json", "installation_id", "trusted_hooks.json")
_KEYS = KINDS["gemini"].key_variables
_ROUTES = {
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
    "GOOGLE_VERTEX_BASE_URL": "https://aiplatform.googleapis.com",
}
_LOGIN = "oauth-personal"
_LOGIN_HOSTS = ("cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com")
_HOSTS = {
    "gemini-api-key": ("generativelanguage.googleapis.com",),
    "vertex-ai": ("*aiplatform.googleapis.com", "oauth2.googleapis.com"),
}
_DOTENV_LINE = re.compile(r"""^\s*(?:export\s+)?(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s#]*))""", re.M)
_HIGHEST_PRIORITY = 999


class GeminiSetup(ProgramSetup):
    own_variables = r"GEMINI_.*|GOOGLE_(CLOUD|GENAI|GEMINI|VERTEX)_.*|GOOGLE_APPLICATION_CREDENTIALS"
    conversation_files = (f"{_HOME}/tmp", f"{_HOME}/history", f"{_HOME}/projects.json")
    background_hosts = ("play.googleapis.com",)

    def credentials(self) -> Credentials:
        real = user_folder(self.environ)
        environ, login = self._environ(real), ""
        method = self._own_method(load_settings(real / "settings.json"), environ)
        if method == _LOGIN or any((real / name).exists() for name in ("oauth_creds.json", _COPIED[1])):
            login = str(load_settings(real / _COPIED[0]).get("active") or real)
        key = next(filter(None, map(environ.get, _KEYS)), "" if method in (_LOGIN, None) else str(method))
        return Credentials(key, login, "login" if method == _LOGIN else "key")

    def needs_folder(self) -> bool:
        request = self.request
        return bool(request.restrictions) or (not request.trusted and is_found_upward(request, ".env"))

    def build(self) -> None:
        real = user_folder(self.environ)
        settings, environ = load_settings(real / "settings.json"), self._environ(real)
        self.variables |= {name: value for name, value in environ.items() if self.is_own_variable(name)}
        self.variables["GEMINI_CLI_HOME"] = str(self.folder)
        method = _LOGIN if self.payer == "login" else self._own_method(settings, environ)
        if self.payer == "key" and method == _LOGIN:
            method = self._own_method({}, environ)
        security = table_of(settings, "security")
        auth = table_of(security, "auth") | ({"selectedType": method} if method else {})
        if any(map(environ.get, _KEYS)) and method in (*_HOSTS, "gateway"):
            variable = "GOOGLE_VERTEX_BASE_URL" if method == "vertex-ai" else "GOOGLE_GEMINI_BASE_URL"
            self.route_variables(environ, variable, _ROUTES[variable], _KEYS)
        else:
            self.hosts += _HOSTS.get(str(method), _LOGIN_HOSTS)
            login = real / "oauth_creds.json"
            self.write_login(login, f"{_HOME}/{login.name}", load_settings(login))
            self.copy(real, _COPIED[:2], _HOME)
        # Nobody types into its commands, and without namespaces the sandbox has no terminal to give them.
        shell = table_of(settings, "tools", "shell") | {"enableInteractiveShell": False}
        tools = table_of(settings, "tools") | {"shell": shell}
        if not self.request.trusted:  # A `.env` could say where its key is sent.
            settings["advanced"] = table_of(settings, "advanced") | {"ignoreLocalEnv": True}
        self.write(
            f"{_HOME}/settings.json", settings | {"security": security | {"auth": auth}, "tools": tools}
        )
        if self.request.restrictions:
            self.write(DENIALS, "".join(self.request.restrictions))
        self.copy(real, _COPIED[2:], _HOME)
        self.link(real, _SHARED, _HOME)
        self.take_in(settings, settings.get("mcpServers"))

    def import_conversation(self, session: str) -> None:
        real = user_folder(self.environ)
        projects = {chat.parent.parent.name for chat in real.glob(f"tmp/*/chats/session-*{session[:8]}*")}
        for name in projects:
            self.copy(real, [f"tmp/{name}/.project_root", f"tmp/{name}/chats/session-*{session[:8]}*"], _HOME)
        known = table_of(load_settings(real / "projects.json"), "projects")
        self.write(
            f"{_HOME}/projects.json",
            {"projects": {at: name for at, name in known.items() if name in projects}},
        )

    def _own_method(self, settings: Settings, environ: Mapping[str, str]) -> str | None:
        """Return the way of signing in that the settings select, or else that the environment implies."""
        if selected := table_of(settings, "security", "auth").get("selectedType"):
            return str(selected)
        if environ.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
            return "vertex-ai"
        return "gemini-api-key" if any(map(environ.get, _KEYS)) else None

    def _environ(self, real: Path) -> dict[str, str]:
        """Return the environment with what Gemini CLI would load from the masked `.env` files."""
        environ = _dotenv(self.home / ".env") | _dotenv(real / ".env")
        if self.request.trusted:  # A repository may supply a key, and never say where one is sent.
            root = self.request.workspace or self.request.root
            own = _dotenv(root / ".env") | _dotenv(root / _HOME / ".env")
            environ |= {
                name: value for name, value in own.items() if name in (*_KEYS, "GOOGLE_CLOUD_PROJECT")
            }
        return {**environ, **self.environ}


def is_found_upward(request: DispatchRequest, name: str) -> bool:
    """Return whether Gemini CLI would find this file in or above its folder, apart from the user's own."""
    folders = {request.root, *request.root.parents, *request.cwd.parents} - {Path.home()}
    return any((folder / name).exists() for folder in folders)


def restrictions(environ: Mapping[str, str], project_files: Sequence[Path]) -> list[str]:
    """Return each denial as a rule for Retinue's admin policy, which would otherwise outrank it."""
    rules = (rule for folder in (user_folder(environ), *project_files) for rule in _denials(folder))
    ranked = (rule | {"decision": "deny", "priority": _HIGHEST_PRIORITY} for rule in rules)
    return [
        "[[rule]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in rule.items())
        for rule in ranked
    ]


def _denials(folder: Path) -> Iterator[Settings]:
    for tool in texts_of(table_of(load_settings(folder / "settings.json"), "tools").get("exclude")):
        name, _, prefix = tool.removesuffix(")").partition("(")
        yield {"toolName": "run_shell_command", "commandPrefix": prefix} if prefix else {"toolName": name}
    for file in sorted(folder.glob("policies/*.toml")):
        rules = load_settings(file).get("rule")
        for rule in map(table_of, rules if isinstance(rules, list) else ()):
            if rule.get("decision") == "deny":
                yield {
                    key: value
                    for key, value in rule.items()
                    if key.isidentifier() and isinstance(value, str | list)
                }


def _dotenv(path: Path) -> dict[str, str]:
    return {name: "".join(values) for name, *values in _DOTENV_LINE.findall(read_settings(str(path)) or "")}
