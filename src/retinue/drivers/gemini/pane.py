"""Gemini CLI's own screen, in a member's pane."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from retinue.core.errors import UsageError
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.team.adapter import HookEvent, HookEventKind, InputBox, LaunchCommand, LaunchConfig
from retinue.core.team.panes import Screen
from retinue.drivers.gemini.registration import registration
from retinue.drivers.gemini.transcript import ending_of, was_compressed_since_reminder
from retinue.drivers.pane.arguments import Grammar, runs, unwiring, words_of
from retinue.drivers.pane.hook_table import GEMINI_EVENTS, gemini_hooks, hook_answer, text_at
from retinue.drivers.pane.screens import between_rules, box_of, text_of

GREETS = True
# It drops keys while it loads a conversation, and at first its screen still shows the input box.
SETTLING_SECONDS = 3.0
# An Enter that comes sooner counts as a line of the paste.
PAUSE_SECONDS = 0.5

_GRAMMAR = Grammar(
    flags="-d --debug --skip-trust -y --yolo --raw-output --accept-raw-output-risk",
    single="""-m --model -i --prompt-interactive --approval-mode --policy --admin-policy -e --extensions
        --allowed-mcp-server-names --allowed-tools --include-directories""",
    several="",
    prompting="-i --prompt-interactive",
    choosing="-r --resume --session-file --session-id -w --worktree",
    unwiring="-p --prompt --acp --experimental-acp -s --sandbox --screen-reader",
)
_CHOICES = (("-e", "--extensions"), ("--allowed-mcp-server-names",))
_TRUSTED = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
_PLACEHOLDERS = ("Type your message or @path/to/file", "Press 'Esc' for NORMAL mode.")


def launch(config: LaunchConfig) -> LaunchCommand:
    from retinue.drivers.gemini.home import furnish

    theirs = _GRAMMAR.read(config)
    ours = ["--resume", config.session] if config.session else []
    for options in _CHOICES:
        if chosen := [value for each in theirs if each.option in options for value in each.values]:
            if "none" in chosen:
                raise unwiring(f"{options[0]} none")
            ours.append(f"{options[-1]}={SERVER_NAME}")
    known = registration(config.environ, config.server)
    server = known.entry | {"env": known.entry["env"] | {name: f"${{{name}}}" for name in config.variables}}
    extension = {
        "gemini-extension.json": {"name": SERVER_NAME, "version": "1", "mcpServers": {SERVER_NAME: server}},
        "hooks/hooks.json": {"hooks": gemini_hooks(config.hook)},
    }
    home, folder = config.folder / "gemini", known.path.parent.absolute()
    try:
        furnish(home, folder.parent, SERVER_NAME, extension)
    except OSError as error:
        message = f"Gemini CLI's home could not be made at {error.filename}: {error.strerror}."
        raise UsageError("cannot_write", message, "Mend that, and launch again.") from None
    trusted = config.environ.get(_TRUSTED) or str(folder / "trustedFolders.json")
    return LaunchCommand(
        [*config.command, *ours, *words_of(theirs)], {"GEMINI_CLI_HOME": str(home), _TRUSTED: trusted}
    )


def is_program(argv: Sequence[str]) -> bool:
    return runs(argv, "gemini")


def parse_hook(payload: Mapping[str, Any]) -> HookEvent | None:
    session = text_at(payload, "session_id") or ""
    match moment := GEMINI_EVENTS.get(text_at(payload, "hook_event_name") or ""):
        case HookEventKind.PROMPT | HookEventKind.PROGRESS:
            return HookEvent(moment, session, text_at(payload, "prompt"), can_remind=True)
        case HookEventKind.COMPACTED if payload.get("trigger") != "manual":
            # No hook follows an automatic compression, but a request does.
            return HookEvent(moment, session) if was_compressed_since_reminder(_transcript(payload)) else None
        case HookEventKind.ANSWER:
            return _turn_end(payload, session)
    return HookEvent(moment, session) if moment else None


def answer(payload: Mapping[str, Any], reminder: str | None, continuation: str | None) -> str:
    return hook_answer(payload, reminder, continuation)


def input_box(screen: Screen) -> InputBox | None:
    if not (rows := between_rules(screen, "──|▄▄|▀▀", " ?[>*]")):
        return None
    text = text_of(rows)
    if text in _PLACEHOLDERS and rows[0].text.startswith("   "):  # The cursor is before it.
        text = ""
    return box_of(screen, text, folded=r"\[Pasted Text: \d+ \w+( #\d+)?\]", busy=r"\(esc to cancel, ")


def _turn_end(payload: Mapping[str, Any], session: str) -> HookEvent:
    """The hook's own text joins all of a turn's messages, with a space wherever the stream was cut.

    It cannot continue, since the screen would show the next letter as a failure.
    """
    if not (transcript := _transcript(payload)):
        return HookEvent(HookEventKind.ANSWER, session)
    if (ending := ending_of(transcript)).has_failed:
        return HookEvent(HookEventKind.BREAK, session)
    heard = "".join((text_at(payload, "prompt_response") or "").split())
    agrees = ending.text and heard.endswith("".join(ending.text.split()))
    return HookEvent(HookEventKind.ANSWER, session, reply=ending.text if agrees else None, usage=ending.usage)


def _transcript(payload: Mapping[str, Any]) -> bytes:
    try:
        return Path(text_at(payload, "transcript_path") or "").read_bytes()
    except (OSError, ValueError):
        return b""
