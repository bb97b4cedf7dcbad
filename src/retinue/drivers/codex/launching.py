"""The settings that Codex is started with, which override the user's own."""

import shlex
from collections.abc import Mapping

import msgspec

from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import Decision, Policy
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.turns import DispatchRequest
from retinue.drivers.external.session import ENDLESS_SECONDS
from retinue.system.jsonrpc import Message

HOOK = "hook"
# These features would keep working after the turn, or in threads of their own.
_FEATURES_OFF: tuple[str, ...] = ("multi_agent", "multi_agent_v2", "goals", "memories", "code_mode")
# What Codex types into a command's terminal passes no hook.
_FEATURES_OFF += ("unified_exec_tty",)
# In an outage the run waits, where Codex would hold its worker without end.
_FEATURES_OFF += ("unbounded_connection_retries",)
# No budget counts images, and a suggested plugin needs a person to install it.
_FEATURES_OFF += ("image_generation", "tool_suggest")


def arguments(request: DispatchRequest, environ: Mapping[str, str]) -> list[str]:
    settings: Message = {f"features.{name}": False for name in _FEATURES_OFF} | {"features.hooks": True}
    settings["agents.enabled"] = False  # Its newer models have subagents whatever the features say.
    has_network = request.policy.decisions[Capability.NETWORK] is Decision.ALLOW
    # When Codex is killed, its sandbox leaves an empty .git in each writable folder.
    excludes_tmp = bool(environ.get("TMPDIR"))
    settings["sandbox_workspace_write"] = {
        "network_access": has_network,
        "writable_roots": [],
        "exclude_slash_tmp": excludes_tmp,
    }
    if not has_network:
        # Searches run on the model's server, where they cannot be approved.
        settings["web_search"] = "disabled"
    if not request.trusted:
        # Codex also loads settings from the folders above the workspace.
        folders = (request.cwd, *request.cwd.parents)
        settings["projects"] = {str(folder): {"trust_level": "untrusted"} for folder in folders}
    if request.callback:
        hook = {"type": "command", "command": hook_command(request), "timeout": ENDLESS_SECONDS}
        settings["hooks.PreToolUse"] = [{"hooks": [hook]}]
    if request.callback and request.offered:
        program, *args = request.callback.command
        settings[f"mcp_servers.{SERVER_NAME}"] = {
            "command": program,
            "args": args,
            "enabled": True,
            "env_vars": list(request.callback.environment),
            "tool_timeout_sec": ENDLESS_SECONDS,
            "default_tools_approval_mode": "approve",
        }
    return ["app-server", *overrides(settings)]


def overrides(settings: Mapping[str, object]) -> list[str]:
    return [f"--config={key}={_toml(value)}" for key, value in settings.items()]


def toml_file(settings: Mapping[str, object]) -> str:
    return "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in settings.items())


def turn_sandbox(request: DispatchRequest) -> Message:
    """Return the field of a turn that tells Codex that it is sandboxed from outside. Its own cannot nest."""
    return (
        {"sandboxPolicy": {"type": "externalSandbox", "networkAccess": "enabled"}}
        if request.is_confined
        else {}
    )


def sandbox(policy: Policy) -> tuple[str, str]:
    """Return the mode of Codex's own sandbox, as a request spells it, and as Codex's response does."""
    is_read_only = Decision.DENY in (policy.decisions[Capability.WRITE], policy.decisions[Capability.EXEC])
    return ("read-only", "readOnly") if is_read_only else ("workspace-write", "workspaceWrite")


def hook_command(request: DispatchRequest) -> str:
    """Return the hook's shell command. If it cannot reach the run, status 2 blocks the call."""
    assert request.callback
    return f"{shlex.join([*request.callback.command, HOOK])} || exit 2"


def hook_states(request: DispatchRequest, hooks: list[Message]) -> Message:
    """Return settings for one thread that trust Retinue's hook and disable the user's permission hooks.

    Those could otherwise answer in the gate's place.
    """
    states = {hook["key"]: {"enabled": False} for hook in hooks if hook["eventName"] == "permissionRequest"}
    ours = (hook for hook in hooks if request.callback and hook.get("command") == hook_command(request))
    return states | {hook["key"]: {"trusted_hash": hook["currentHash"], "enabled": True} for hook in ours}


def _toml(value: object) -> str:
    match value:
        case dict():
            return f"{{{','.join(f'{_toml(key)}={_toml(each)}' for key, each in value.items())}}}"
        case list():
            return f"[{','.join(map(_toml, value))}]"
    return msgspec.json.encode(value).decode().replace("\x7f", "\\u007f")
