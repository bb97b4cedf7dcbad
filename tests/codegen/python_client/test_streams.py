"""Responses whose items are handed over as they arrive."""

import asyncio
import json
import threading

import httpx2
import pytest

from tests.codegen.python_client.depot import EVENTS, LINES, OK, Answer

DELTAS = Answer(b'data: {"text": "a"}\n\ndata: {"text": "b"}\n\ndata: [DONE]\n\n', media_type=EVENTS)


def endless(first, media_type):
    """An answer that sends one chunk and stays open, and an event that is set when the client hangs up."""
    closed = threading.Event()

    def chunks(handler):
        yield first
        handler.rfile.read()
        closed.set()

    return Answer(chunks, media_type=media_type), closed


@pytest.mark.parametrize(
    ("method", "chunk", "media_type"),
    [("watch_lines", b'{"gate": 4}\n', LINES), ("watch_events", b'data: {"gate": 4}\n\n', EVENTS)],
)
def test_the_first_item_comes_while_the_stream_is_open_and_leaving_closes_it(
    user, server, models, method, chunk, media_type
):
    answer, closed = endless(chunk, media_type)
    server.answers = [answer]
    stream = user.wait(getattr(user.api(), method)())

    async def first():
        async for item in stream:
            return item
        return None

    item = user.wait(first()) if user.is_async else next(iter(stream))
    assert getattr(item, "data", item) == models.Scan(gate=4)
    if user.is_async:
        user.wait(asyncio.to_thread(closed.wait, 20))
    assert closed.wait(20) and stream.response.status_code == 200
    with pytest.raises(httpx2.StreamClosed):
        list(user.each(stream))


def test_done_ends_a_stream_that_the_server_leaves_open(user, server):
    answer, closed = endless(DELTAS.body, EVENTS)
    server.answers = [answer]
    assert [one.text for one in user.each(user.api().chat({}, stream=True))] == ["a", "b"]
    assert closed.wait(20)


def test_the_keyword_or_a_dict_asks_for_the_stream(user, server, models):
    server.answers, api, body = [DELTAS], user.api(), {"text": "hi"}
    for call in (
        lambda: api.chat(body, stream=True),
        lambda: api.chat(body | {"stream": True}),
        lambda: api.chat(models.Ask(text="hi"), stream=True),
    ):
        assert list(user.each(call())) == [models.Delta(text="a"), models.Delta(text="b")]
    assert [json.loads(one.body) for one in server.seen] == [{"text": "hi", "stream": True}] * 3
    assert server.seen[0].headers["accept"].startswith(EVENTS) and body == {"text": "hi"}


def test_a_stream_that_the_type_does_not_show_is_refused_before_it_is_sent(user, server, models):
    api = user.api()
    for call in (
        lambda: api.chat(models.Ask(stream=True)),
        lambda: api.chat({"stream": True}, stream=False),
        lambda: api.chat({}, accept=EVENTS),
    ):
        with pytest.raises(ValueError, match="stream=True"):
            user.wait(call())
    assert not server.seen


def test_the_other_kind_of_answer_is_an_error(sdk, user, server):
    server.answers = [DELTAS, OK]
    with pytest.raises(sdk.InvalidResponseError, match="not asked for"):
        user.wait(user.api().chat({}))
    with pytest.raises(sdk.InvalidResponseError, match="not a stream"):
        user.wait(user.api().chat({}, stream=True))
    with pytest.raises(sdk.InvalidResponseError, match="it is not text/event-stream"):
        list(user.each(user.api().watch_events()))


def test_audio_is_bytes_unless_events_are_asked_for(user, server):
    server.answers = [Answer(b"\xff\xfb", media_type="audio/mpeg"), DELTAS]
    assert user.wait(user.api().speak({})) == b"\xff\xfb"
    assert len(list(user.each(user.api().speak({}, stream=True)))) == 2
    assert [one.body for one in server.seen] == [b"{}", b'{"stream_format":"sse"}']


def test_a_parameter_that_streams_by_default_is_turned_off(user, server):
    server.answers = [OK, Answer(b'{"gate": 2}', media_type=LINES)]
    assert user.wait(user.api().tail()).gate == 1
    assert user.gates(user.api().tail(stream=True)) == [2]
    assert [one.path for one in server.seen] == ["/tail?stream=false", "/tail?stream=true"]


def test_without_a_switch_accept_chooses(user, server):
    server.answers = [OK, Answer(b'{"gate": 2}\n{"gate": 3}\n', media_type=LINES)]
    assert user.wait(user.api().either()).gate == 1
    assert user.gates(user.api().either(accept=LINES)) == [2, 3]


def test_a_text_may_be_cut_inside_a_character(user, server):
    server.answers = [Answer(b'data: {"text": "\\ud83d"}\n\n', media_type=EVENTS)]
    assert [one.text for one in user.each(user.api().chat({}, stream=True))] == ["\ud83d"]


def test_a_refusal_is_raised_by_the_call(sdk, user, server):
    server.answers = [Answer({"detail": "No."}, 404)]
    with pytest.raises(sdk.NotFoundError, match="No") as raised:
        user.wait(user.api().watch_lines())
    assert raised.value.body.detail == "No."


@pytest.mark.parametrize("failure", [b'data: {"error": {"message": "Full"}}', b"event: error\ndata: Full"])
def test_an_error_in_a_stream_is_raised_after_the_items_before_it(sdk, user, server, failure):
    server.answers = [Answer(b'data: {"text": "a"}\n\n%s\n\n' % failure, media_type=EVENTS)]
    items = user.each(user.api().chat({}, stream=True))
    assert next(items).text == "a"
    with pytest.raises(sdk.StreamError, match="POST /chat failed: Full"):
        next(items)


def test_an_event_that_says_the_server_failed_is_raised_unless_it_is_declared(sdk, user, server):
    content = b'event: error\ndata: Disk low\n\nevent: error\ndata: {"error": {"message": "Full"}}\n\n'
    server.answers = [Answer(content, media_type=EVENTS)]
    assert len(list(user.each(user.api().watch_job()))) == 2
    items = user.each(user.api().watch_log())
    assert next(items).data == "Disk low"
    with pytest.raises(sdk.StreamError, match="failed: Full"):
        next(items)
    with pytest.raises(sdk.StreamError, match="failed: Disk low"):
        list(user.each(user.api().watch_events()))


def test_a_stream_that_is_cut_within_an_event_never_seems_complete(sdk, user, server):
    server.answers = [Answer(b'data: {"text": "a"}\n\ndata: {"te', media_type=EVENTS)]
    stream, take = user.wait(user.api().chat({}, stream=True)), anext if user.is_async else next
    assert user.wait(take(stream)).text == "a"
    for error in (sdk.InvalidResponseError, httpx2.StreamClosed):
        with pytest.raises(error):
            user.wait(take(stream))


def test_a_stream_that_breaks_off_is_not_sent_again(user, server):
    def chunks(handler):
        yield b'{"gate": 1}\n'
        raise OSError

    server.answers = [Answer(chunks, media_type=LINES)]
    with pytest.raises(httpx2.RemoteProtocolError):
        user.gates(user.api().watch_lines())
    assert len(server.seen) == 1


def test_the_limit_is_on_one_item_and_strict_on_each(sdk, user, server):
    server.answers = [Answer(b'{"gate": 1}\n' * 50, media_type=LINES), Answer(b"1" * 99, media_type=LINES)]
    api = user.api(max_response_bytes=50)
    assert user.gates(api.watch_lines()) == [1] * 50
    with pytest.raises(sdk.InvalidResponseError, match="more than 50 bytes"):
        user.gates(api.watch_lines())
    server.answers = [Answer(b"{}\n", media_type=LINES)]
    assert user.gates(api.watch_lines()) == [None]
    with pytest.raises(sdk.InvalidResponseError, match="does not fit"):
        user.gates(api.watch_lines(strict=True))
