"""Python's readers and writers of sequences, fed in chunks."""

import random

import pytest

from retinue.codegen.generators.python_http.runtime.sequences import Framing

VALUES = [{"a": "é\u2028😀\n"}, [1, 2**63], "x", 0, None]
EVENTS = [{"event": "note", "id": "1", "data": "é\n😀"}, {"retry": 5, "data": {"a": 1}}]


def decode(framing, chunks, most_bytes=1000):
    decoder = framing.decoder("text/plain", most_bytes)
    return [item for chunk in chunks for item in decoder.feed(chunk)] + list(decoder.finish())


@pytest.mark.parametrize("kind", ["lines", "records", "events", "data"])
def test_items_are_the_same_however_the_bytes_are_cut(kind):
    framing, chance = Framing(kind, ["message"]), random.Random(kind)
    items = EVENTS if kind == "events" else VALUES
    clean = b"".join(map(framing.encoder("text/plain").item, items))
    endings = [b"\n", b"\r\n", b"\r"] if kind in ("events", "data") else [b"\n", b"\r\n"]
    for _ in range(200):
        content = chance.choice([b"", b"\xef\xbb\xbf"]) + clean.replace(b"\n", chance.choice(endings))
        cuts = sorted(chance.choices(range(len(content)), k=chance.randrange(60)))
        chunks = [content[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert decode(framing, chunks) == items


@pytest.mark.parametrize("kind", ["lines", "records", "data"])
def test_an_item_is_given_before_the_next_one_starts(kind):
    decoder, encoder = Framing(kind).decoder("", 100), Framing(kind).encoder("")
    assert [list(decoder.feed(encoder.item(item))) for item in VALUES] == [[item] for item in VALUES]


def test_a_record_may_span_lines():
    assert decode(Framing("records"), [b"\x1e{\n", b'"a": 1\n', b"}\n", b"\x1e2\n"]) == [{"a": 1}, 2]


def test_done_ends_the_data_of_events():
    chunks = [b": ping\n\ndata:\n\ndata: 1\n\ndata: [DONE]\n\ndata: 2\n\n", b"data: 3\n\n"]
    assert decode(Framing("data"), chunks) == [1]


@pytest.mark.parametrize("ending", [b"\n", b"\r", b"\r\n", b"", b"\n\n: pi", b"\n\ndata: [DONE]"])
def test_the_last_event_needs_no_empty_line(ending):
    assert decode(Framing("data"), [b'data: {"a": 1}', ending]) == [{"a": 1}]


@pytest.mark.parametrize("kind", ["events", "data"])
@pytest.mark.parametrize("rest", [b'data: {"a"', b"data: 12", b"da", b"event: err"])
def test_a_body_that_ends_within_an_event_is_an_error(kind, rest):
    with pytest.raises(ValueError, match="ends within an event"):
        decode(Framing(kind), [b"data: 1\n\n", rest])


@pytest.mark.parametrize(("kind", "chunk"), [("lines", b"1"), ("records", b"[\n"), ("events", b"data: 1\n")])
def test_one_item_is_bounded(kind, chunk):
    with pytest.raises(ValueError, match="more than 1000 bytes"):
        decode(Framing(kind), [chunk] * 2000)
