import json

from msgspec.structs import replace

from retinue.core.runs.transcript import ModelReply, Prompt, ToolCall, ToolResult
from retinue.core.runs.usage import Tokens
from tests.support.model_client import GO, answer, failure, sent_back
from tests.support.model_requests import signature_of
from tests.support.model_server import error, events, raw, say
from tests.support.project import MODELS

MARK = {"cache_control": {"type": "ephemeral"}}


def message(*blocks, stop="tool_use", **rest):
    return raw(json.dumps({"type": "message", "content": blocks, "stop_reason": stop, **rest}))


def thinking(text):
    return {"type": "thinking", "thinking": text, "signature": signature_of(text)}


def test_turns_are_merged_and_the_last_two_of_the_users_are_marked_for_the_cache(server):
    calls = (ToolCall("a", "read", '{"path": "x"}'), ToolCall("b", "read", "{}"))
    results = (ToolResult("a", "text"), ToolResult("b", "No such file.", "missing"))
    history = (GO, ModelReply("Hi."), Prompt("Read."), ModelReply(" ", calls), *results, Prompt("Hurry."))
    answer(server, "anthropic", say("Done."), *history)
    body = server.requests[0].body
    assert body["system"] == [{"type": "text", "text": "Be brief.", **MARK}]
    assert [(turn["role"], turn["content"]) for turn in body["messages"]] == [
        ("user", [{"type": "text", "text": "Go."}]),
        ("assistant", [{"type": "text", "text": "Hi."}]),
        ("user", [{"type": "text", "text": "Read.", **MARK}]),
        (
            "assistant",
            [
                {"type": "tool_use", "id": "a", "name": "read", "input": {"path": "x"}},
                {"type": "tool_use", "id": "b", "name": "read", "input": {}},
            ],
        ),
        (
            "user",
            [
                {"type": "tool_result", "tool_use_id": "a", "content": "text"},
                {"type": "tool_result", "tool_use_id": "b", "content": "No such file.", "is_error": True},
                {"type": "text", "text": "Hurry.", **MARK},
            ],
        ),
    ]


def test_thinking_goes_back_in_its_place_with_the_ids_that_the_loop_chose(server):
    use = {"type": "tool_use", "id": "", "name": "read", "input": {"path": "x"}}
    first, second = {"type": "text", "text": "First."}, {"type": "text", "text": "Second."}
    blocks = [thinking("One"), first, {"type": "redacted_thinking", "data": "abc"}, thinking(""), second]
    reply = answer(server, "anthropic", message(*blocks, use)).reply
    assert "First" not in str(reply.echo) and "path" not in str(reply.echo)
    reply = replace(reply, calls=(replace(reply.calls[0], id="mine"),))
    assert sent_back(server, "anthropic", reply)["messages"][1]["content"] == [*blocks, use | {"id": "mine"}]


def test_thinking_without_its_signature_is_not_kept(server):
    unsigned = {"type": "thinking", "thinking": "Cut sho"}
    assert answer(server, "anthropic", message(unsigned, stop="max_tokens")).reply == ModelReply(
        finish="length"
    )


def test_a_cut_call_in_a_whole_message_does_not_look_complete(server):
    use = {"type": "tool_use", "id": "a", "name": "write", "input": {"path": "x"}}
    assert answer(server, "anthropic", message(use, stop="max_tokens")).reply.calls[0].arguments == ""


def test_cached_tokens_are_part_of_the_input(server):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}
    assert answer(server, "anthropic", message(usage=usage | {"output_tokens": 3})).tokens == Tokens(
        125, 3, 100, 20
    )


def test_an_error_in_the_stream_is_a_failure(server):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 50, "output_tokens": 1}}}
    overloaded = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    failed = failure(server, "anthropic", events(start, {"type": "new_event"}, overloaded))
    assert failed.kind == "transient"
    assert "Overloaded" in failed.message


def test_a_reply_that_missed_its_schema_is_discarded_with_its_calls(server):
    use = {"type": "tool_use", "id": "a", "name": "write", "input": {"path": "x"}}
    ending = {"type": "message_delta", "delta": {"stop_reason": "schema_enforcement_failed"}}
    start = {"type": "content_block_start", "index": 0, "content_block": use}
    whole = message(use, stop="schema_enforcement_failed")
    for step in (whole, events(start, ending, {"type": "message_stop"})):
        assert failure(server, "anthropic", step).kind == "transient"


def test_a_paused_turn_is_no_whole_answer(server):
    paused = message({"type": "text", "text": "So far"}, stop="pause_turn")
    assert answer(server, "anthropic", paused).reply == ModelReply("So far", finish="length")


def test_the_output_limit_is_lowered_for_a_model_that_refuses_it_unless_the_user_set_it(server):
    def older(request):
        if (limit := request.body["max_tokens"]) > 32_000:
            return error(400, f"max_tokens: {limit} > 32000, which is the maximum allowed for m")
        return say("Hi")

    assert answer(server, "anthropic", older).reply.text == "Hi"
    assert [request.body["max_tokens"] for request in server.requests] == [64_000, 32_000]
    assert "50000 > 32000" in failure(server, "anthropic", older, max_output_tokens=50_000).message


def test_a_refused_run_gives_the_servers_reason(project):
    details = {"type": "refusal", "category": "cyber", "explanation": "It could enable malware."}
    end = {"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}}
    project.server.script = [events(end, {"type": "message_stop"})]
    run = project.json("ask", "scout", "Go.", "--model", MODELS["anthropic"], code=1)
    assert run["detail"] == "The model declined the request (cyber: It could enable malware)."
