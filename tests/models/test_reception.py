"""How the bytes of a response are framed makes no difference, and nonsense gets a clear failure."""

import json
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.core.ports.models import ModelFailure
from retinue.models.framing import ServerEvents
from retinue.models.limits import EVENT_BYTES, REPLY_CHARACTERS, REPLY_PARTS
from tests.drivers.mutations import places
from tests.support.model_client import answer, failure
from tests.support.model_replies import reply_to
from tests.support.model_server import Received, events, hang, raw, say, turn

STEP = turn(
    "Grüße 😀\u2028\x85 line\r\nend", [("read", '{"path":"é"}'), ("list", "{}")], thinking="Hm, 世界."
)


def written(wire, step=STEP):
    return reply_to(
        Received(wire, "", {}, b"", {"model": "m", "stream_options": {"include_usage": True}}), step
    )


def stream_of(payloads, *, indent=None):
    texts = (p if isinstance(p, str) else json.dumps(p, ensure_ascii=False, indent=indent) for p in payloads)
    return "".join(": waiting\n\ndata: " + text.replace("\n", "\ndata:") + "\n\n" for text in texts)


def test_any_chunking_and_any_line_ending_give_the_same_completion(server, wire):
    expected = answer(server, wire, STEP)

    @settings(max_examples=40)
    @given(
        st.data(), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", "\ufeff", "\n"]), st.booleans()
    )
    def check(data, ending, start, spread):
        content = (
            (start + stream_of(written(wire)[1], indent=0 if spread else None)).replace("\n", ending).encode()
        )
        cuts = sorted(data.draw(st.sets(st.integers(0, len(content)), max_size=60)) | {0, len(content)})
        shown = []
        chunks = (content[a:b] for a, b in pairwise(cuts))
        assert answer(server, wire, raw(*chunks), on_text=shown.append) == expected
        assert "".join(shown) == STEP.text

    check()


def test_a_byte_at_a_time_gives_the_same_completion(server, wire):
    content = ("\ufeff" + stream_of(written(wire)[1], indent=0)).replace("\n", "\r\n").encode()
    assert answer(server, wire, raw(*(bytes([byte]) for byte in content))) == answer(server, wire, STEP)


def test_the_content_decides_whether_it_is_a_stream(server, wire):
    whole, payloads = written(wire)
    expected = answer(server, wire, STEP)
    assert answer(server, wire, raw(json.dumps(whole, indent=2), content_type="application/json")) == expected
    assert answer(server, wire, raw("\ufeff" + json.dumps(whole))) == expected
    assert answer(server, wire, raw(stream_of(payloads).rstrip(), content_type="text/plain")) == expected


def test_a_stream_that_ends_early_is_never_taken_for_a_reply(server, wire):
    payloads = written(wire)[1]
    content = stream_of(payloads[:-2] if wire == "openai-chat" else payloads).rstrip().encode()
    for length in [*range(20, len(content), 211), 0, len(content) - 1]:
        assert failure(server, wire, raw(content[:length])).kind == "transient"


def test_a_server_that_lingers_after_the_last_event_is_not_waited_for(server):
    assert (
        answer(server, "openai-chat", hang(events(*written("openai-chat", say("Hi"))[1]))).reply.text == "Hi"
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<!DOCTYPE html>\n<html><title>Sign in</title></html>", "an HTML page titled Sign in"),
        (b"\x1b[2J\x00\xff\xfe", "not a JSON object"),
        ("data: nonsense\n\n", "not a JSON object: nonsense"),
        ('{"status": "ok"}', "cannot be used"),
        ("[" * 100_000, "not a JSON object"),
    ],
    ids=["html", "binary", "event", "other json", "deep"],
)
def test_what_is_no_reply_gets_a_clear_failure(server, wire, content, cause):
    failed = failure(server, wire, raw(content))
    assert failed.kind == "rejected"
    assert cause in failed.message and "_BASE_URL" in failed.message
    assert failed.message.isprintable() and len(failed.message) < 800


def test_replies_are_bounded(server):
    assert (
        "larger than 16 MiB" in failure(server, "openai", hang(raw(b"data: " + b"x" * EVENT_BYTES))).message
    )
    assert "longer than" in failure(server, "anthropic", say("x" * (REPLY_CHARACTERS + 1))).message
    assert "parts" in failure(server, "openai-chat", turn(calls=[("a", "")] * (REPLY_PARTS + 1))).message


def test_a_reply_may_reach_each_limit(server):
    assert answer(server, "anthropic", raw('{"content": []}'.ljust(EVENT_BYTES))).reply.finish == "done"
    assert ServerEvents().feed(b"data: 1".ljust(EVENT_BYTES) + b"\n\ndata: 2\n\n") == [b"1", b"2"]
    message = {"tool_calls": [{"function": {"name": "a"}}] * REPLY_PARTS}
    reply = answer(server, "openai-chat", raw(json.dumps({"choices": [{"message": message}]}))).reply
    assert len(reply.calls) == REPLY_PARTS


def test_a_number_that_json_lacks_is_kept_as_null(server):
    body = '{"choices": [{"message": {"content": "Hi", "extra_content": {"a": NaN}}}]}'
    assert "{'a': None}" in str(answer(server, "openai-chat", raw(body)).reply.echo)


def test_reasoning_counts_once_towards_a_replys_size(server):
    thinking = "x" * (REPLY_CHARACTERS * 3 // 4)
    block = {"type": "thinking", "thinking": thinking, "signature": "s"}
    assert thinking in str(answer(server, "anthropic", raw(json.dumps({"content": [block]}))).reply.echo)


def test_a_field_of_the_wrong_type_gives_a_failure_or_a_reply_that_can_be_stored(server, wire):
    @settings(max_examples=150)
    @given(
        st.data(),
        st.booleans(),
        st.sampled_from([None, -1, 1.5, True, "", "\ud800", [], [None], {}, {"a": 1}]),
    )
    def check(data, streamed, odd):
        whole, payloads = json.loads(json.dumps(written(wire)))
        found = list(places(payloads if streamed else whole))
        holder, key = found[data.draw(st.integers(0, len(found) - 1))]
        holder[key] = odd
        stream = "".join(f"data: {p if p == '[DONE]' else json.dumps(p)}\n\n" for p in payloads)
        try:
            completion = answer(server, wire, raw(stream if streamed else json.dumps(whole)))
        except ModelFailure as failed:
            assert failed.message.isprintable()
        else:
            assert msgspec.json.decode(msgspec.json.encode(completion), type=type(completion)) == completion

    check()
