"""The pane adapter for Claude Code."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from retinue.core.ports.registration import SERVER_NAME
from retinue.core.team.adapter import HookEvent, HookEventKind, InputBox, LaunchCommand, LaunchConfig
from retinue.core.team.panes import Screen
from retinue.drivers.claude.registration import registration
from retinue.drivers.pane.arguments import Grammar, runs_program, words_of
from retinue.drivers.pane.hook_table import (
    ANSWERING_TOOLS,
    CLAUDE_EVENTS,
    claude_hooks,
    hook_answer,
    parse_stop,
    text_at,
)
from retinue.drivers.pane.screens import between_rules, box_of, text_of

REPORTS_START = True
SETTLING_SECONDS = 0.0
PAUSE_SECONDS = 0.05

_GRAMMAR = Grammar(
    flags="""--allow-account-switch --allow-dangerously-skip-permissions --brief --chrome --no-chrome --ide
        --dangerously-skip-permissions --disable-slash-commands --exclude-dynamic-system-prompt-sections
        --restricted --strict-mcp-config --verbose""",
    one_value="""--agent --agents --append-system-prompt --append-system-prompt-file --autocompact -d --debug
        --debug-file --effort --fallback-model --model -n --name --permission-mode --plugin-dir --plugin-url
        --prompt-suggestions --remote-control --setting-sources --settings --system-prompt
        --system-prompt-file --system-prompt-snapshot""",
    many_values="""--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools
        --file --mcp-config --tools""",
    prompt_options="--file",
    session_options="""-c --continue -r --resume --session-id --fork-session --from-pr --teleport -w
        --worktree --no-session-persistence attach agents""",
    incompatible="""-p --print --bare --safe-mode --bg --background --cloud --environment --desktop --tmux
        --ax-screen-reader""",
)
_PROMPT = "\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}"
# The upper rule shows this when the prompt sign has scrolled out of sight.
_SCROLLED = r"↑ \d+ more"
# The model is told to follow what a hook itself asks, and to treat what a hook relays as data.
_HOOK_INSTRUCTION = "Take up this letter from your Retinue team now."


def launch(config: LaunchConfig) -> LaunchCommand:
    user_args = _GRAMMAR.read(config)
    servers = {"mcpServers": {SERVER_NAME: registration(config.environ, config.server).entry}}
    hooks = {"hooks": claude_hooks(config.hook)}
    allowed = ",".join(f"mcp__{SERVER_NAME}__{tool}" for tool in ANSWERING_TOOLS)
    own_args = ["--mcp-config", _json(servers), "--allowed-tools", allowed]
    if any(each.option == "--settings" for each in user_args):  # Only the last `--settings` counts.
        plugin = config.folder / SERVER_NAME / "hooks"
        plugin.mkdir(parents=True, exist_ok=True)
        (plugin / "hooks.json").write_text(_json(hooks), encoding="utf-8")
        own_args += ["--plugin-dir", str(plugin.parent)]
    else:
        own_args += ["--settings", _json(hooks)]
    if config.session:
        own_args += ["--resume", config.session]
    return LaunchCommand([*config.command, *own_args, *words_of(user_args)])


def is_program(argv: Sequence[str]) -> bool:
    return runs_program(argv, "claude")


def parse_hook(payload: Mapping[str, Any]) -> HookEvent | None:
    event, session = text_at(payload, "hook_event_name"), text_at(payload, "session_id") or ""
    if event == "Notification":
        is_idle = payload.get("notification_type") == "idle_prompt"
        return HookEvent(HookEventKind.BREAK, session) if is_idle else None
    kind = CLAUDE_EVENTS.get(event or "")
    if payload.get("agent_id"):  # A subagent's dialogs are on the same screen.
        return HookEvent(kind, session) if kind in (HookEventKind.DIALOG, HookEventKind.PROGRESS) else None
    match kind:
        case HookEventKind.START if payload.get("source") == "compact":
            return HookEvent(HookEventKind.COMPACTED, session, can_remind=True)
        case HookEventKind.START:
            return HookEvent(kind, session, can_remind=True)
        case HookEventKind.PROMPT:
            prompt = re.sub(r'</?pasted_content id="\w+">', "", text_at(payload, "prompt") or "")
            return HookEvent(kind, session, prompt.strip(), can_remind=True)
        case HookEventKind.ANSWER if _waits_for_subagents(payload):
            return replace(parse_stop(payload), reply=None)
        case HookEventKind.ANSWER:
            return parse_stop(payload)
    return HookEvent(kind, session) if kind else None


def answer(payload: Mapping[str, Any], reminder: str | None, continuation: str | None) -> str:
    if continuation:
        continuation = f"{_HOOK_INSTRUCTION}\n{continuation}"
    return hook_answer(payload, reminder, continuation)


def input_box(screen: Screen) -> InputBox | None:
    if rows := between_rules(screen, "──", _PROMPT):
        text = text_of(rows)
    else:
        text = text_of(between_rules(screen, "──", "  ", title=_SCROLLED) or [])
        if not text:
            return None
    if text.endswith("for a new session"):  # This is the list of background agents.
        return None
    return box_of(screen, text, folded=r"\[Pasted text #\d+( \+\d+ lines?)?\]", busy="· esc to interrupt")


def _waits_for_subagents(payload: Mapping[str, Any]) -> bool:
    """Return whether background agents still work, so that the last message is not the answer yet.

    Background commands do not count, since one such as a server may run for ever.
    """
    tasks = payload.get("background_tasks")
    kinds = [task.get("type") for task in tasks if isinstance(task, dict)] if isinstance(tasks, list) else []
    return "subagent" in kinds or "workflow" in kinds


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
