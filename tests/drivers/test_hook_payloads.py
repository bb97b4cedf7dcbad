"""A hook's payload with odd values still gives a signal that can be stored, or none."""

import json

import msgspec
import pytest
from hypothesis import given, settings

from retinue.core.team.adapter import HookEvent, HookEventKind
from retinue.drivers.pane.adapters import PANE_PROVIDERS, built_in_adapter
from tests.drivers.mutations import mutated

_STOP = {"hook_event_name": "Stop", "session_id": "s", "last_assistant_message": "Done."}
_PROMPT = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "Go.", "agent_id": None}
_TOKENS = {"input": 9, "output": 5, "reasoning": 1, "cache": {"read": 2, "write": 0}}
_REPLY = {"summary": False, "failed": False, "finish": "stop", "text": "Done.", "calls": 0}
_RECORD = [
    {"id": "1", "type": "user", "content": [{"text": "Go."}]},
    {"id": "2", "type": "gemini", "content": "Done.", "tokens": {"input": 9, "output": 5}, "toolCalls": []},
]
# Each starts with the end of a turn.
PAYLOADS = {
    "claude": [_STOP | {"background_tasks": [{"type": "shell"}], "stop_hook_active": False}, _PROMPT],
    "codex": [_STOP, _PROMPT, {"type": "agent-turn-complete", "thread-id": "t", "input-messages": ["Go."]}],
    "gemini": [
        {"hook_event_name": "AfterAgent", "session_id": "s", "prompt_response": "Done.", "record": _RECORD},
        {"hook_event_name": "BeforeModel", "session_id": "s", "trigger": "auto", "record": _RECORD},
    ],
    "opencode": [
        {"event": "idle", "session": "s", "messages": [_REPLY | {"tokens": _TOKENS, "cost": 0.5}]},
        {"event": "prompt", "session": "s", "prompt": "Go."},
    ],
}


def parse_hook(provider, payload, folder):
    """`record` becomes the file in which Gemini CLI keeps the conversation."""
    if isinstance(record := payload.get("record"), list):
        (folder / "chat").write_text("\n".join(map(json.dumps, record)))
    return built_in_adapter(provider).parse_hook(payload | {"transcript_path": str(folder / "chat")})


def check_payloads(provider, payloads, folder):
    for payload in payloads:
        if isinstance(payload, dict) and (signal := parse_hook(provider, payload, folder)):
            assert msgspec.convert(json.loads(json.dumps(msgspec.to_builtins(signal))), HookEvent)
            amounts = msgspec.structs.astuple(signal.usage) if signal.usage else ()
            assert all(0 <= (amount or 0) < 2**60 for amount in amounts)


@pytest.mark.parametrize("provider", PANE_PROVIDERS)
def test_odd_values_give_a_signal_that_can_be_stored_or_none(provider, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    ending = parse_hook(provider, PAYLOADS[provider][0], tmp_path)
    assert (ending.kind, ending.reply) == (HookEventKind.ANSWER, "Done.")

    @settings(max_examples=100)
    @given(mutated(PAYLOADS[provider]))
    def check(payloads):
        check_payloads(provider, payloads, tmp_path)

    check()
