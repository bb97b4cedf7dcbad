"""What holds in every wire format."""

import asyncio
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.core.ports.models import Completion, ModelFailure, ModelRequest, ModelSettings
from retinue.core.runs.transcript import ModelReply, Prompt, ToolCall, ToolResult
from retinue.core.runs.usage import Tokens
from retinue.models.registry import open_model
from tests.support.model_client import (
    GO,
    answer,
    closing,
    complete,
    failure,
    request_of,
    results_for,
    sent_back,
)
from tests.support.model_server import WIRES, ModelServer, call, dropped, error, say, turn


def test_text_is_streamed_and_counted(server, wire):
    shown = []
    text = "Grüße, 世界 😀\u2028 and a longer tail."
    completion = answer(server, wire, turn(text, usage=(120, 7), cached=100), on_text=shown.append)
    assert completion == Completion(ModelReply(text), Tokens(120, 7, cache_read=100))
    assert "".join(shown) == text
    [request] = server.requests
    assert (request.wire, request.system, request.prompts, request.tools) == (
        wire,
        "Be brief.",
        ["Go."],
        ["read"],
    )


def test_parallel_calls_and_their_results_make_a_round_trip(server, wire):
    server.script = [turn("Looking.", [("read", {"path": "a/long/name.py"}), ("list", {})]), say("Done.")]
    reply = complete(server, wire).reply
    assert (reply.text, reply.echo) == ("Looking.", None)
    assert [(c.name, c.arguments) for c in reply.calls] == [
        ("read", '{"path": "a/long/name.py"}'),
        ("list", "{}"),
    ]
    assert complete(server, wire, GO, reply, *results_for(reply)).reply == ModelReply("Done.")
    assert server.requests[-1].results == ["result of read", "result of list"]


@pytest.mark.parametrize("finish", ["length", "refusal"])
def test_the_reason_for_stopping_is_reported(server, wire, finish):
    assert answer(server, wire, say("I can", finish=finish)).reply == ModelReply("I can", finish=finish)


def test_missing_usage_is_unknown(server, wire):
    assert answer(server, wire, say("Hi", usage=None)).tokens is None
    assert answer(server, wire, say("Hi", usage=(0, 0))).tokens is None


def test_a_complete_call_without_arguments_takes_none(server, wire):
    assert answer(server, wire, turn(calls=[("list", "")])).reply.calls[0].arguments == "{}"


@pytest.mark.parametrize("cut", ["", '{"path": "a'])
def test_a_cut_call_does_not_look_complete_and_spoils_no_later_request(server, wire, cut):
    reply = answer(server, wire, turn(calls=[("list", ""), ("read", cut)], finish="length")).reply
    assert ([c.arguments for c in reply.calls], reply.finish) == (["{}", cut], "length")
    sent_back(server, wire, reply)


@pytest.mark.parametrize("broken", ["[1]", "nonsense", '{"a": "\\ud83d"}', '{"a":' * 5000 + "1" + "}" * 5000])
def test_broken_arguments_come_as_written_and_go_back_as_none(server, wire, broken):
    reply = ModelReply(calls=(ToolCall("a", "read", broken),))
    assert broken not in json.dumps(sent_back(server, wire, reply)).replace('\\"', '"').replace("\\\\", "\\")
    if len(broken) < 100:
        assert answer(server, wire, turn(calls=[("read", broken)])).reply.calls[0].arguments == broken


def test_a_reply_that_is_not_streamed_is_the_same(server, wire):
    step = turn("Looking.", [("read", '{"path":"a"}'), ("read", '{"path":"b"}')], thinking="Hm.", cached=5)
    shown = []
    assert answer(server, wire, step, options={"stream": False}, on_text=shown.append) == answer(
        server, wire, step
    )
    assert shown == ["Looking."]


def test_lone_surrogates_are_replaced_and_split_pairs_are_joined(server, wire):
    shown = []
    text = "12345678901\ud83d\ude00 and \udc00 and \ud83d"  # The server cuts after twelve characters.
    step = turn(text, [("read", '{"path": "\ud800"}')])
    reply = answer(server, wire, step, Prompt("caf\udce9"), on_text=shown.append).reply
    assert reply.text == "".join(shown) == "12345678901😀 and \ufffd and \ufffd"
    assert reply.calls[0].arguments == '{"path": "\ufffd"}'
    assert server.requests[0].prompts == ["caf\ufffd"]


def test_reasoning_survives_storage_and_goes_back_only_to_its_model(server, wire):
    reply = answer(server, wire, turn(calls=[("read", {})], thinking="Let me think it over.")).reply
    stored = msgspec.json.decode(msgspec.json.encode(reply), type=ModelReply)
    bare = msgspec.structs.replace(reply, echo=None)
    assert sent_back(server, wire, stored) == sent_back(server, wire, reply) != sent_back(server, wire, bare)
    assert sent_back(server, wire, reply, name="other") == sent_back(server, wire, bare, name="other")
    for other in set(WIRES) - {wire}:
        assert sent_back(server, other, reply) == sent_back(server, other, bare)


def test_reasoning_that_led_to_nothing_is_not_sent_back(server, wire):
    reply = answer(server, wire, turn(thinking="On and on", finish="length")).reply
    assert sent_back(server, wire, reply) == sent_back(server, wire, ModelReply())


@pytest.mark.parametrize(
    ("wire", "refusal"),
    [
        ("anthropic", error(400, "messages.1.content.0: Invalid `signature` in `thinking` block.")),
        ("openai", error(400, "It could not be verified.", code="invalid_encrypted_content")),
    ],
)
def test_reasoning_that_the_server_disowns_is_left_out_of_the_next_attempt(server, wire, refusal):
    reply = answer(server, wire, turn(calls=[("read", {})], thinking="Hm.")).reply
    request = request_of(GO, reply, *results_for(reply))
    server.script = lambda request: refusal

    async def attempts():
        async with closing(open_model(ModelSettings(f"{wire}:m"), server.environ)) as model:
            for expected in (("transient", 0), ("rejected", None)):
                with pytest.raises(ModelFailure) as raised:
                    await model.complete(request, print)
                assert (raised.value.kind, raised.value.retry_after) == expected

    asyncio.run(attempts())
    second = server.requests[-1].body
    assert second == sent_back(server, wire, msgspec.structs.replace(reply, echo=None))


def test_a_dropped_stream_is_worth_another_attempt(server, wire):
    assert failure(server, wire, dropped(call("read", path="a" * 100))).kind == "transient"


def test_preview_needs_no_key_and_is_exactly_what_is_sent(server, wire):
    chosen = {"max_output_tokens": 77, "options": {"temperature": 0.5}}
    preview = open_model(ModelSettings(f"{wire}:m", **chosen), {}).preview(request_of())
    answer(server, wire, say("Hi"), **chosen)
    assert preview == server.requests[0].raw
    limit = {"anthropic": "max_tokens", "openai": "max_output_tokens", "openai-chat": "max_completion_tokens"}
    assert (json.loads(preview)[limit[wire]], json.loads(preview)["temperature"]) == (77, 0.5)


def test_no_tools_and_no_system_prompt_are_left_out(wire):
    body = json.loads(open_model(ModelSettings(f"{wire}:m"), {}).preview(ModelRequest("", [], [GO])))
    assert not {"tools", "system", "instructions"} & body.keys()
    assert len(body.get("messages") or body["input"]) == 1


def test_a_listeners_error_is_not_blamed_on_the_server(server, wire):
    def closed_pipe(text):
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        answer(server, wire, say("Hi"), on_text=closed_pipe)


@st.composite
def exchanges(draw):
    """Stretches of a conversation, in each of which every call has its result."""
    texts = st.sampled_from(["", " \n", "words", 'a "quote" ]}, é'])
    ids = iter(draw(st.permutations(["a.b", "a:b", "a_b", "é", "x" * 70, "x" * 71, *"ABCDEFGHIJKL"])))
    stretches = [[Prompt(draw(texts))]]
    for _ in range(draw(st.integers(0, 6))):
        names = draw(st.lists(st.sampled_from(["read", "functions.read", ""]), max_size=3))
        calls = tuple(ToolCall(next(ids), name, draw(st.sampled_from(["{}", '{"a', ""]))) for name in names)
        results = [ToolResult(c.id, draw(texts), draw(st.sampled_from([None, "failed"]))) for c in calls]
        prompts = [Prompt(text) for text in draw(st.lists(texts, min_size=not calls, max_size=2))]
        stretches.append([ModelReply(draw(texts), calls), *results, *prompts])
    return stretches


def test_any_conversation_is_accepted_whatever_was_sent_before(wire):
    with ModelServer(lambda request: say("Fine.")) as server:
        seasoned = open_model(ModelSettings(f"{wire}:m"), {})

        @settings(max_examples=40)
        @given(exchanges(), st.integers(1, 6), st.integers(0, 3))
        def check(stretches, start, lost):
            for kept in (stretches, stretches[:start] + stretches[start + lost :]):
                messages = [message for stretch in kept for message in stretch]
                complete(server, wire, *messages)
                assert server.requests[-1].turn == len(kept) - 1
                assert server.requests[-1].raw == seasoned.preview(request_of(*messages))

        check()
