"""The pane adapter for Gemini CLI."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from retinue.core.errors import UsageError
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.team.adapter import HookEvent, HookEventKind, InputBox, LaunchCommand, LaunchConfig
from retinue.core.team.panes import Screen
from retinue.drivers.gemini.registration import registration
from retinue.drivers.gemini.transcript import last_turn, was_compressed_since_reminder
from retinue.drivers.pane.arguments import Grammar, incompatible_error, runs_program, words_of
from retinue.drivers.pane.hook_table import GEMINI_EVENTS, gemini_hooks, hook_answer, text_at
from retinue.drivers.pane.screens import between_rules, box_of, text_of

REPORTS_START = True
# Gemini CLI drops keys while it loads a conversation, though its screen already shows the input box.
SETTLING_SECONDS = 3.0
# An Enter that comes sooner counts as a line of the paste.
PAUSE_SECONDS = 0.5

_GRAMMAR = Grammar(
    flags="-d --debug --skip-trust -y --yolo --raw-output --accept-raw-output-risk",
    one_value="""-m --model -i --prompt-interactive --approval-mode --policy --admin-policy -e --extensions
        --allowed-mcp-server-names --allowed-tools --include-directories""",
    many_values="",
    prompt_options="-i --prompt-interactive",
    session_options="-r --resume --session-file --session-id -w --worktree",
    incompatible="-p --prompt --acp --experimental-acp -s --sandbox --screen-reader",
)
_ALLOWLIST_OPTIONS = (("-e", "--extensions"), ("--allowed-mcp-server-names",))
_TRUSTED_FOLDERS_VARIABLE = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
_PLACEHOLDERS = ("Type your message or @path/to/file", "Press 'Esc' for NORMAL mode.")


def launch(config: LaunchConfig) -> LaunchCommand:
    from retinue.drivers.gemini.home import make_home

    user_args = _GRAMMAR.read(config)
    own_args = ["--resume", config.session] if config.session else []
    for options in _ALLOWLIST_OPTIONS:
        if chosen := [value for each in user_args if each.option in options for value in each.values]:
            if "none" in chosen:
                raise incompatible_error(f"{options[0]} none")
            own_args.append(f"{options[-1]}={SERVER_NAME}")
    known = registration(config.environ, config.server)
    server = known.entry | {"env": known.entry["env"] | {name: f"${{{name}}}" for name in config.variables}}
    extension = {
        "gemini-extension.json": {"name": SERVER_NAME, "version": "1", "mcpServers": {SERVER_NAME: server}},
        "hooks/hooks.json": {"hooks": gemini_hooks(config.hook)},
    }
    home = config.folder / "gemini"
    folder = known.path.parent.absolute()
    try:
        make_home(home, folder.parent, SERVER_NAME, extension)
    except OSError as error:
        message = f"Gemini CLI's home could not be made at {error.filename}: {error.strerror}."
        raise UsageError("cannot_write", message, "Fix that, and launch again.") from None
    trusted = config.environ.get(_TRUSTED_FOLDERS_VARIABLE) or str(folder / "trustedFolders.json")
    return LaunchCommand(
        [*config.command, *own_args, *words_of(user_args)],
        {"GEMINI_CLI_HOME": str(home), _TRUSTED_FOLDERS_VARIABLE: trusted},
    )


def is_program(argv: Sequence[str]) -> bool:
    return runs_program(argv, "gemini")


def parse_hook(payload: Mapping[str, Any]) -> HookEvent | None:
    session = text_at(payload, "session_id") or ""
    kind = GEMINI_EVENTS.get(text_at(payload, "hook_event_name") or "")
    match kind:
        case HookEventKind.PROMPT | HookEventKind.PROGRESS:
            return HookEvent(kind, session, text_at(payload, "prompt"), can_remind=True)
        case HookEventKind.COMPACTED if payload.get("trigger") != "manual":
            # No hook follows an automatic compression, but a request does.
            return HookEvent(kind, session) if was_compressed_since_reminder(_transcript(payload)) else None
        case HookEventKind.ANSWER:
            return _parse_turn_end(payload, session)
    return HookEvent(kind, session) if kind else None


def answer(payload: Mapping[str, Any], reminder: str | None, continuation: str | None) -> str:
    return hook_answer(payload, reminder, continuation)


def input_box(screen: Screen) -> InputBox | None:
    if not (rows := between_rules(screen, "──|▄▄|▀▀", " ?[>*]")):
        return None
    text = text_of(rows)
    if text in _PLACEHOLDERS and rows[0].text.startswith("   "):  # The cursor is before it.
        text = ""
    return box_of(screen, text, folded=r"\[Pasted Text: \d+ \w+( #\d+)?\]", busy=r"\(esc to cancel, ")


def _parse_turn_end(payload: Mapping[str, Any], session: str) -> HookEvent:
    """Return the event for a turn's end, with the reply from the transcript.

    The hook's own text joins all of a turn's messages, with a space wherever the stream was cut. The turn
    cannot be continued, since the screen would show the next message as a failure.
    """
    if not (transcript := _transcript(payload)):
        return HookEvent(HookEventKind.ANSWER, session)
    turn = last_turn(transcript)
    if turn.has_failed:
        return HookEvent(HookEventKind.BREAK, session)
    response = "".join((text_at(payload, "prompt_response") or "").split())
    matches = turn.text and response.endswith("".join(turn.text.split()))
    return HookEvent(HookEventKind.ANSWER, session, reply=turn.text if matches else None, usage=turn.usage)


def _transcript(payload: Mapping[str, Any]) -> bytes:
    try:
        return Path(text_at(payload, "transcript_path") or "").read_bytes()
    except (OSError, ValueError):
        return b""
