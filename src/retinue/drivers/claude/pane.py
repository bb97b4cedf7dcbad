"""Claude Code's own screen, in a member's pane."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from retinue.core.ports.registration import SERVER_NAME
from retinue.core.team.adapter import HookEvent, HookEventKind, InputBox, LaunchCommand, LaunchConfig
from retinue.core.team.panes import Screen
from retinue.drivers.claude.registration import registration
from retinue.drivers.pane.arguments import Grammar, runs, words_of
from retinue.drivers.pane.hook_table import (
    ANSWERING_TOOLS,
    CLAUDE_EVENTS,
    claude_hooks,
    hook_answer,
    text_at,
    turn_end,
)
from retinue.drivers.pane.screens import between_rules, box_of, text_of

GREETS = True
SETTLING_SECONDS = 0.0
PAUSE_SECONDS = 0.05

_GRAMMAR = Grammar(
    flags="""--allow-account-switch --allow-dangerously-skip-permissions --brief --chrome --no-chrome --ide
        --dangerously-skip-permissions --disable-slash-commands --exclude-dynamic-system-prompt-sections
        --restricted --strict-mcp-config --verbose""",
    single="""--agent --agents --append-system-prompt --append-system-prompt-file --autocompact -d --debug
        --debug-file --effort --fallback-model --model -n --name --permission-mode --plugin-dir --plugin-url
        --prompt-suggestions --remote-control --setting-sources --settings --system-prompt
        --system-prompt-file --system-prompt-snapshot""",
    several="""--add-dir --allowedTools --allowed-tools --betas --disallowedTools --disallowed-tools --file
        --mcp-config --tools""",
    prompting="--file",
    choosing="""-c --continue -r --resume --session-id --fork-session --from-pr --teleport -w --worktree
        --no-session-persistence attach agents""",
    unwiring="""-p --print --bare --safe-mode --bg --background --cloud --environment --desktop --tmux
        --ax-screen-reader""",
)
_PROMPT = "\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}"
# In the upper rule, when the prompt is out of sight
_SCROLLED = r"↑ \d+ more"
# The model is told to follow what a hook itself asks, and to treat what it only relays as data.
_OWN_ASKING = "Take up this letter from your Retinue team now."


def launch(config: LaunchConfig) -> LaunchCommand:
    theirs = _GRAMMAR.read(config)
    servers = {"mcpServers": {SERVER_NAME: registration(config.environ, config.server).entry}}
    hooks = {"hooks": claude_hooks(config.hook)}
    allowed = ",".join(f"mcp__{SERVER_NAME}__{tool}" for tool in ANSWERING_TOOLS)
    ours = ["--mcp-config", _json(servers), "--allowed-tools", allowed]
    if any(each.option == "--settings" for each in theirs):  # of which only the last counts
        (plugin := config.folder / SERVER_NAME / "hooks").mkdir(parents=True, exist_ok=True)
        (plugin / "hooks.json").write_text(_json(hooks), encoding="utf-8")
        ours += ["--plugin-dir", str(plugin.parent)]
    else:
        ours += ["--settings", _json(hooks)]
    ours += ["--resume", config.session] if config.session else []
    return LaunchCommand([*config.command, *ours, *words_of(theirs)])


def is_program(argv: Sequence[str]) -> bool:
    return runs(argv, "claude")


def parse_hook(payload: Mapping[str, Any]) -> HookEvent | None:
    event, session = text_at(payload, "hook_event_name"), text_at(payload, "session_id") or ""
    if event == "Notification":
        return (
            HookEvent(HookEventKind.BREAK, session)
            if payload.get("notification_type") == "idle_prompt"
            else None
        )
    moment = CLAUDE_EVENTS.get(event or "")
    if payload.get("agent_id"):  # A subagent's dialogs are on the same screen.
        return (
            HookEvent(moment, session) if moment in (HookEventKind.DIALOG, HookEventKind.PROGRESS) else None
        )
    match moment:
        case HookEventKind.START if payload.get("source") == "compact":
            return HookEvent(HookEventKind.COMPACTED, session, can_remind=True)
        case HookEventKind.START:
            return HookEvent(moment, session, can_remind=True)
        case HookEventKind.PROMPT:
            prompt = re.sub(r'</?pasted_content id="\w+">', "", text_at(payload, "prompt") or "")
            return HookEvent(moment, session, prompt.strip(), can_remind=True)
        case HookEventKind.ANSWER if _awaits_agents(payload):
            return replace(turn_end(payload), reply=None)
        case HookEventKind.ANSWER:
            return turn_end(payload)
    return HookEvent(moment, session) if moment else None


def answer(payload: Mapping[str, Any], reminder: str | None, continuation: str | None) -> str:
    return hook_answer(payload, reminder, continuation and f"{_OWN_ASKING}\n{continuation}")


def input_box(screen: Screen) -> InputBox | None:
    if rows := between_rules(screen, "──", _PROMPT):
        text = text_of(rows)
    elif not (text := text_of(between_rules(screen, "──", "  ", title=_SCROLLED) or [])):
        return None
    if text.endswith("for a new session"):  # the list of background agents
        return None
    return box_of(screen, text, folded=r"\[Pasted text #\d+( \+\d+ lines?)?\]", busy="· esc to interrupt")


def _awaits_agents(payload: Mapping[str, Any]) -> bool:
    """Then its last message is hardly its answer. A command, such as a server, may run for ever."""
    tasks = payload.get("background_tasks")
    kinds = [task.get("type") for task in tasks if isinstance(task, dict)] if isinstance(tasks, list) else []
    return "subagent" in kinds or "workflow" in kinds


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
