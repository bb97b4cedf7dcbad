import json

import pytest

from retinue.core.runs.transcript import ModelReply, ToolCall
from retinue.core.runs.usage import Tokens
from tests.support.model_client import answer, failure, sent_back
from tests.support.model_requests import signature_of
from tests.support.model_server import error, events, raw, say, turn

CALL = {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "read", "arguments": "{}"}


def response(*output, **rest):
    return raw(json.dumps({"status": "completed", "output": output, **rest}))


def test_nothing_is_stored_and_reasoning_goes_back_encrypted_with_what_followed_it(server):
    reply = answer(server, "openai", turn("Looking.", [("read", {})], thinking="Hm.")).reply
    body = sent_back(server, "openai", reply)
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert body["tools"][0]["strict"] is False
    text = {"type": "output_text", "text": "Looking.", "annotations": []}
    assert body["input"][1:] == [
        {"type": "reasoning", "id": "rs_0", "summary": [], "encrypted_content": signature_of("Hm.")},
        {"type": "message", "id": "msg_0", "role": "assistant", "status": "completed", "content": [text]},
        CALL | {"id": "fc_0_0", "call_id": "call_0_0"},
        {"type": "function_call_output", "call_id": "call_0_0", "output": "result of read"},
    ]


def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning(server):
    answer(server, "openai", say("Hi"), name="gpt-4.1")
    assert "include" not in server.requests[0].body


def test_reasoning_that_only_the_server_could_look_up_is_not_kept(server):
    step = response({"type": "reasoning", "id": "rs_1", "summary": []}, CALL)
    assert answer(server, "openai", step).reply == ModelReply(calls=(ToolCall("a", "read", "{}"),))


def test_a_messages_phase_goes_back(server):
    item = {"type": "message", "phase": "commentary", "content": [{"type": "output_text", "text": "Wait."}]}
    reply = answer(server, "openai", response(item, CALL)).reply
    expected = {"role": "assistant", "content": "Wait.", "phase": "commentary"}
    assert sent_back(server, "openai", reply)["input"][1] == expected


def test_output_that_comes_only_with_the_last_event_is_used(server):
    details = {"cached_tokens": 4, "cache_write_tokens": 2}
    usage = {"input_tokens": 9, "output_tokens": 3, "input_tokens_details": details}
    last = {"type": "response.completed", "response": {"output": [CALL], "usage": usage}}
    completion = answer(server, "openai", events(last))
    assert (completion.reply.calls, completion.tokens) == ((ToolCall("a", "read", "{}"),), Tokens(9, 3, 4, 2))


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("server_error", "transient"),
        ("rate_limit_exceeded", "quota"),
        ("insufficient_quota", "credit"),
        ("invalid_prompt", "rejected"),
        ("context_length_exceeded", "context"),
    ],
)
def test_an_error_in_the_stream_is_classified_by_its_code(server, code, kind):
    error = {"code": code, "message": "Sorry"}
    failed = {"type": "response.failed", "response": {"status": "failed", "error": error}}
    for event in (failed, {"type": "error", **error}, {"type": "error", "error": error}):
        assert failure(server, "openai", events(event)).kind == kind


def test_reasoning_is_not_asked_of_a_deployment_that_turns_out_to_have_none(server):
    refusal = error(400, "Encrypted content is not supported with this model.")
    completion = answer(server, "openai", lambda request: refusal if "include" in request.body else say("Hi"))
    assert (completion.reply.text, len(server.requests)) == ("Hi", 2)
