"""The dialects of Chat Completions."""

import json

import pytest

from retinue.core.ports.models import ModelSettings, Price
from retinue.core.runs.transcript import ModelReply, ToolCall
from retinue.core.runs.usage import Tokens
from retinue.models.registry import open_model
from tests.support.model_client import GO, answer, complete, failure, request_of, results_for, sent_back
from tests.support.model_server import error, events, raw, turn

CHAT = "openai-chat"


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def piece(name=None, arguments=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


A, B = '{"path":"a"}', '{"path":"b"}'
DIALECTS = {
    "every index is 0": [piece("read", A, index=0, id="1"), piece("read", B, index=0, id="2")],
    "no index": [piece("read", A[:4], id="1"), piece(None, A[4:]), piece("read", B, id="2")],
    "no index and no id": [piece("read", A), piece("read", B)],
    "one id for both": [piece("read", A, index=0, id="1"), piece("read", B, index=1, id="1")],
    "objects": [piece("read", {"path": "a"}, index=0, id="1"), piece("read", {"path": "b"}, index=1, id="2")],
    "interleaved": [
        piece("read", A[:4], index=0, id="1"),
        piece("read", B[:4], index=1, id="2"),
        piece(None, A[4:], index=0),
        piece(None, B[4:], index=1),
    ],
    "the name in every piece": [
        *(piece("read", text, index=0, id="1") for text in (A[:4], A[4:], "")),
        piece("read", B, index=1, id="2"),
    ],
    "the id before the name": [
        piece("read", A, index=0, id="1"),
        piece(index=0, id="2"),
        piece("read", B, index=0),
    ],
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_two_calls_are_told_apart(server, dialect):
    reply = answer(server, CHAT, events(*DIALECTS[dialect], chunk("stop"), "[DONE]")).reply
    assert [(call.name, call.arguments) for call in reply.calls] == [("read", A), ("read", B)]
    assert (reply.finish, reply.echo) == ("done", None)


def test_a_cut_call_that_is_reported_as_complete_stays_cut(server):
    assert answer(server, CHAT, turn(calls=[("read", A[:-2])])).reply.calls[0].arguments == A[:-2]
    reply = answer(server, CHAT, turn(calls=[("read", "")], usage=(9, 64)), max_output_tokens=64).reply
    assert (reply.calls[0].arguments, reply.finish) == ("", "length")


@pytest.mark.parametrize(("code", "kind"), [(502, "transient"), (402, "credit"), (400, "rejected")])
def test_an_error_inside_a_successful_response_is_not_an_empty_answer(server, code, kind):
    body = f'{{"choices": [], "error": {{"code": {code}, "message": "Provider returned error"}}}}'
    assert failure(server, CHAT, raw(": OPENROUTER PROCESSING\n\n", f"data: {body}\n\n")).kind == kind
    assert failure(server, CHAT, raw(body, content_type="application/json")).kind == kind


def test_either_a_finish_reason_or_done_ends_a_reply(server):
    assert answer(server, CHAT, events(chunk(content="Hi"), "[DONE]")).reply == ModelReply("Hi")
    assert answer(server, CHAT, events(chunk("stop", content="Hi"))).reply == ModelReply("Hi")
    for unfinished in ([], [piece("read", "", id="1")], [chunk("error", content="Hi")]):
        assert failure(server, CHAT, events(*unfinished, "[DONE]")).kind == "transient"


def test_a_refusal_and_content_in_parts_are_text(server):
    assert answer(server, CHAT, events(chunk("stop", refusal="No."))).reply == ModelReply(
        "No.", finish="refusal"
    )
    assert answer(
        server, CHAT, events(chunk("stop", content=[{"type": "text", "text": "Hi"}]))
    ).reply == ModelReply("Hi")


def test_geminis_thought_signature_goes_back_and_another_models_call_is_excused(server):
    signed = {"google": {"thought_signature": "c2ln"}}
    gemini = {"base_url": f"{server.url}/v1"}
    step = events(piece("read", A, id="1", extra_content=signed), piece("read", B, id="2"), chunk("stop"))
    reply = answer(server, "gemini", step, **gemini).reply
    calls = sent_back(server, "gemini", reply, **gemini)["messages"][2]["tool_calls"]
    assert [call.get("extra_content") for call in calls] == [signed, None]

    foreign = ModelReply(calls=(ToolCall("1", "read", A),))
    [call] = sent_back(server, "gemini", foreign, **gemini)["messages"][2]["tool_calls"]
    assert call["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}


def test_reasoning_goes_back_under_the_name_that_it_came_with(server):
    for name in ("reasoning", "reasoning_content"):
        step = events(chunk(**{name: "Let me "}), chunk(**{name: "see."}), chunk("stop", content="Hi"))
        sent = sent_back(server, CHAT, answer(server, CHAT, step).reply)["messages"][2]
        assert sent == {"role": "assistant", "content": "Hi", name: "Let me see."}


def test_reasoning_details_go_back_whole(server):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "abc"}
    step = events(
        chunk(reasoning="Let me ", reasoning_details=[text | {"text": "Let me ", "signature": ""}]),
        chunk(reasoning="see.", reasoning_details=[text | {"text": "see."}]),
        chunk(reasoning_details=[text | {"signature": "sig"}, sealed]),
        chunk("stop", content="Hi"),
    )
    details = [text | {"text": "Let me see.", "signature": "sig"}, sealed]
    sent = sent_back(server, CHAT, answer(server, CHAT, step).reply)["messages"][2]
    assert sent == {"role": "assistant", "content": "Hi", "reasoning_details": details}


def test_reasoning_that_is_counted_only_in_the_total_is_output(server):
    usage = {"usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 112}}
    assert answer(server, CHAT, events(chunk("stop", content="Hi") | usage)).tokens == Tokens(10, 102)


@pytest.mark.parametrize(
    ("kind", "name", "sent", "expected"),
    [
        ("deepseek", "m", None, " "),
        ("deepseek", "m", "", " "),
        ("deepseek", "m", "Hm.", "Hm."),
        (CHAT, "DeepSeek-V4", None, " "),
        (CHAT, "m", "", " "),
        (CHAT, "m", None, None),
        ("groq", "deepseek-r1", None, None),
    ],
)
def test_a_call_goes_back_with_reasoning_where_the_server_requires_it(server, kind, name, sent, expected):
    own = {"base_url": f"{server.url}/v1", "name": name}
    step = events(chunk(reasoning_content=sent), piece("read", A, id="1"), chunk("tool_calls"))
    reply = answer(server, kind, step, **own).reply
    assert sent_back(server, kind, reply, **own)["messages"][2].get("reasoning_content") == expected


@pytest.mark.parametrize(
    ("name", "url", "is_asked"),
    [
        ("openrouter:anthropic/claude-sonnet-5.5", None, True),
        ("openrouter:~anthropic/claude-sonnet-latest", None, True),
        ("openai-chat:anthropic/claude-sonnet-5.5", "https://openrouter.ai/api/v1", True),
        ("openai-chat:anthropic/claude-sonnet-5.5", "https://gateway.test/v1", False),
        ("openrouter:openai/gpt-5.5", None, False),
    ],
)
def test_openrouter_is_asked_to_cache_for_claude(name, url, is_asked):
    body = json.loads(open_model(ModelSettings(name, base_url=url), {}).preview(request_of()))
    assert body.get("cache_control") == ({"type": "ephemeral"} if is_asked else None)


UPSTREAM = {"cost_details": {"upstream_inference_cost": 2}}


@pytest.mark.parametrize(
    ("kind", "billed", "settings", "cost"),
    [
        ("openrouter", {"cost": 1, **UPSTREAM}, {}, 1),
        ("openrouter", {"cost": 0.5, "is_byok": True, **UPSTREAM}, {}, 2.5),
        ("openrouter", {"cost": 0, "is_byok": True}, {}, None),
        ("openrouter", {"cost": 1}, {"price": Price(1, 1)}, None),
        ("xai", {"cost_in_usd_ticks": 5 * 10**9}, {}, 0.5),
        (CHAT, {"cost": {"credits": 7}}, {}, None),
    ],
)
def test_the_cost_is_the_vendors_own_figure_where_its_meaning_is_known(server, kind, billed, settings, cost):
    usage = {"usage": {"prompt_tokens": 10, "completion_tokens": 2, **billed}}
    step = events(chunk("stop", content="Hi") | usage)
    assert answer(server, kind, step, base_url=f"{server.url}/v1", **settings).cost == cost


def test_the_tier_that_served_a_request_is_reported(server):
    step = events(chunk("stop", content="Hi") | {"service_tier": "priority"})
    assert answer(server, CHAT, step).service_tier == "priority"
    step = events({"type": "response.completed", "response": {"service_tier": "flex", "output": []}})
    assert answer(server, "openai", step).service_tier == "flex"


NO_TOOLS_HERE = error(
    400,
    "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
)


def test_a_model_that_takes_tools_only_in_responses_is_asked_there_and_keeps_its_reasoning(server):
    step = turn(calls=[("read", A)], thinking="Hm.")
    server.script = lambda request: NO_TOOLS_HERE if request.wire == CHAT else step
    reply = complete(server, CHAT, options={"reasoning_effort": "high"}).reply
    assert server.requests[-1].body["reasoning"] == {"effort": "high"}

    complete(server, CHAT, GO, reply, *results_for(reply))
    refused, accepted = server.requests[2:]
    assert b"encrypted" not in refused.raw
    assert accepted.body["input"][1]["encrypted_content"]


def test_a_gateway_without_responses_leaves_it_to_the_user_to_give_up_reasoning(server):
    failed = failure(server, CHAT, lambda request: NO_TOOLS_HERE if request.wire == CHAT else error(404))
    assert (failed.kind, 'reasoning_effort = "none"' in failed.message) == ("rejected", True)
