"""The scripted server must refuse what real ones refuse, or the tests that rest on it prove little."""

import httpx2
import pytest

from tests.support.model_server import say

USER = {"role": "user", "content": "Go."}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]}
RESULT = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}
ITEM = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": ""}
CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}
TOOL = {"role": "tool", "tool_call_id": "a", "content": ""}


def post(server, path, *messages):
    body = {"model": "m", "max_tokens": 9, "input" if path == "responses" else "messages": messages}
    headers = {"anthropic-version": "2023-06-01"}
    return httpx2.post(f"{server.url}/v1/{path}", json=body, headers=headers, trust_env=False, verify=False)


@pytest.mark.parametrize(
    ("path", "call", "result"),
    [("messages", USE, RESULT), ("responses", ITEM, OUTPUT), ("chat/completions", CALL, TOOL)],
)
def test_each_call_needs_its_own_id_and_one_result(server, path, call, result):
    server.script = [say("Hi")] * 3
    assert post(server, path, USER, call, result).status_code == 200
    assert "no result found" in post(server, path, USER, call, USER).text
    assert "no tool call found" in post(server, path, USER, result).text
    assert "must be unique" in post(server, path, USER, call, result, call, result).text


def test_blank_text_and_unsigned_thinking_are_refused(server):
    assert "non-whitespace" in post(server, "messages", {"role": "user", "content": " "}).text
    thought = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": ""}]}
    assert "Invalid `signature`" in post(server, "messages", USER, thought, USER).text


def test_the_step_is_chosen_by_the_requests_content(server):
    server.script = [lambda request: say(request.prompts[0].upper())]
    assert ["GO." in post(server, "messages", USER).text for _ in range(2)] == [True, True]
    assert "no step for turn 1" in post(server, "messages", USER, USE, RESULT).text
