"""Uploads, downloads and raw responses."""

import hashlib
import io
import os
import tracemalloc
from email import message_from_bytes, policy
from importlib import import_module

import httpx2
import pytest

from tests.codegen.python_client.depot import OK, Answer

BUSY = Answer(status=503)


@pytest.fixture
def FilePart(folder):
    return import_module("depot_sdk.files").FilePart


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "a.png").write_bytes(b"\x89PNG")
    return tmp_path / "a.png"


def parts_of(request):
    head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
    parts = message_from_bytes(head + request.body, policy=policy.HTTP).iter_parts()
    return [(one.get_filename(), one["content-type"], one.get_payload(decode=True)) for one in parts]


def test_a_body_is_bytes_a_path_an_open_file_or_a_part(user, server, photo, FilePart):
    with photo.open("rb") as file:
        file.seek(1)
        for body in (b"\x89PNG", photo, file, FilePart(b"\x89PNG", "b", "image/gif")):
            server.answers = [BUSY, OK]
            user.wait(user.api().put_photo(body))
        assert not file.closed
    expected = [("application/octet-stream", b"\x89PNG"), ("image/png", b"\x89PNG"), ("image/png", b"PNG")]
    seen = [(one.headers["content-type"], one.body) for one in server.seen]
    assert seen[::2] == seen[1::2] == [*expected, ("image/gif", b"\x89PNG")]
    assert all(one.headers["content-length"] == str(one.size) for one in server.seen)


def test_a_form_takes_each_kind_of_file(user, server, photo, FilePart, models):
    more = (io.BytesIO(b"b"), b"c", FilePart(photo, "d.txt"), FilePart.read(photo))
    user.wait(user.api().put_form({"file": photo, "more": more, "title": photo}))
    user.wait(user.api().put_form(models.Form(file=FilePart(photo))))
    png, unknown = ("a.png", "image/png", b"\x89PNG"), "application/octet-stream"
    others = [("file", unknown, b"b"), ("file", unknown, b"c"), ("d.txt", "text/plain", b"\x89PNG"), png]
    assert parts_of(server.seen[0]) == [png, *others, (None, None, bytes(photo))]
    assert parts_of(server.seen[1]) == [png]


def test_a_part_gives_its_content_however_it_was_made(photo, FilePart):
    read, opened = FilePart.read(photo), FilePart(io.BytesIO(b"a"))
    assert FilePart(photo) == read == FilePart(b"\x89PNG", "a.png", "image/png")
    photo.unlink()
    assert (read.content, opened.content, opened.content) == (b"\x89PNG", b"a", b"a")


def test_a_file_that_cannot_be_sent_is_refused_first(user, server, photo):
    with pytest.raises(FileNotFoundError):
        user.wait(user.api().put_photo(photo.with_name("absent")))
    with photo.open() as text, pytest.raises(ValueError, match="binary mode"):
        user.wait(user.api().put_photo(text))
    with pytest.raises(ValueError, match="must be bytes or a file, not str"):
        user.wait(user.api().put_photo(str(photo)))
    assert not server.seen


def test_what_cannot_be_rewound_is_sent_once(sdk, user, server):
    reading, writing = os.pipe()
    os.write(writing, b"abc")
    os.close(writing)
    server.answers = [BUSY]
    with open(reading, "rb") as pipe, pytest.raises(sdk.InternalServerError):
        user.wait(user.api().put_photo(pipe))
    with pytest.raises(sdk.InternalServerError):
        user.wait(user.api().put_lines({"gate": gate} for gate in (1, 2)))
    assert [one.body for one in server.seen] == [b"abc", b'{"gate":1}\n{"gate":2}\n']


def test_a_sequence_is_any_iterable(user, server, models):
    async def scans():
        yield models.Scan(gate=1)

    server.answers = [BUSY, OK]
    user.wait(user.api().put_lines([models.Scan(gate=1)]))
    user.wait(user.api().put_lines(scans() if user.is_async else iter([{"gate": 1}])))
    assert [one.body for one in server.seen] == [b'{"gate":1}\n'] * 3
    for single in (models.Scan(gate=1), io.BytesIO(b"{}\n")):
        with pytest.raises(ValueError, match="must be an iterable of items"):
            user.wait(user.api().put_lines(single))


def test_large_files_go_both_ways_in_little_memory(sdk, user, server, models, tmp_path, FilePart):
    block, path, api = os.urandom(2**16), tmp_path / "large", user.api(max_response_bytes=1000)
    server.answers = [OK, Answer(lambda _: [block] * 512, media_type="image/png"), OK]
    user.wait(api.put_form(models.Form(file=FilePart(io.BytesIO()))))  # to import all that is needed
    tracemalloc.start()
    try:
        user.wait(sdk.download(api.get_photo, path)())
        for call in (lambda: api.put_photo(path), lambda: api.put_form(models.Form(file=FilePart(path)))):
            user.wait(call())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2**22 < 2**25 == server.seen[-2].size < server.seen[-1].size
    assert server.seen[-2].hash.digest() == hashlib.sha256(block * 512).digest()


def test_a_failed_download_leaves_the_old_file(sdk, user, server, photo):
    def chunks(handler):
        yield b"half"
        raise OSError

    photo.chmod(0o600)
    save = sdk.download(user.api().get_photo, photo)
    for answer, error in [(Answer(chunks), httpx2.TransportError), (Answer(status=404), sdk.NotFoundError)]:
        server.answers = [answer]
        with pytest.raises(error):
            user.wait(save())
        assert [(one, one.read_bytes()) for one in photo.parent.iterdir()] == [(photo, b"\x89PNG")]
    server.answers = [Answer(b"new")]
    assert user.wait(save()).status_code == 200
    assert (photo.read_bytes(), photo.stat().st_mode & 0o777) == (b"new", 0o600)
    user.wait(sdk.download(user.api().get_photo, file := io.BytesIO())())
    assert file.getvalue() == b"new"


def test_any_call_gives_its_response_read_or_unread(sdk, user, server):
    server.answers, api = [Answer(b"not JSON")], user.api()
    assert user.wait(sdk.raw_response(api.get_scan)()).content == b"not JSON"
    opened = sdk.open_response(api.get_scan)()

    async def unread():
        async with opened as response:
            return response.is_closed, await response.aread()

    if user.is_async:
        assert user.wait(unread()) == (False, b"not JSON")
    else:
        with opened as response:
            assert (response.is_closed, response.read()) == (False, b"not JSON")


@pytest.mark.parametrize(
    ("method", "content", "media_type", "result"),
    [
        ("fetch_file", b'{"a": 1}\n{"a": 2}\n', "application/octet-stream", None),
        ("fetch_file", b'{"a": 1}', "application/json", None),
        ("fetch_file", b'"a"', "application/json", "a"),
        ("get_note", b"ID3", "audio/mpeg", None),
        ("get_note", b"\xff\xfb", "application/octet-stream", None),
        ("get_note", b"words", "application/octet-stream", "words"),
    ],
)
def test_bytes_stay_bytes_where_the_document_says_string(sdk, server, method, content, media_type, result):
    server.answers = [Answer(content, media_type=media_type)]
    with sdk.Client(server.address) as client:
        assert getattr(client.depot, method)() == (result or content)
