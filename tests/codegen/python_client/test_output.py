"""The client's files, as type checkers and the oldest pydantic see them."""

from tests.codegen.python_client.depot import EVENTS, OK, SCAN, Answer, operation
from tests.codegen.python_client.test_guide import PROGRAM, SHOP
from tests.support.environments import python_of
from tests.support.generated import api, check_python, generate, record, run_python, write

TYPED = """\
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import assert_type

from httpx2 import Response

from depot_sdk import client as sdk
from depot_sdk.files import FilePart
from depot_sdk.models import Ask, Delta, Form, Scan


async def token() -> str:
    return "a"


def calls(flag: bool) -> None:
    api = sdk.Client(credentials={"oauth": {"client_id": "a", "client_secret": "b"}}).depot
    assert_type(api.chat({"text": "a"}), Scan)
    assert_type(api.chat(Ask(), stream=False), Scan)
    assert_type(api.chat(Ask(), stream=True), sdk.Stream[Delta])
    assert_type(api.chat({"text": "a", "stream": True}), sdk.Stream[Delta])
    assert_type(api.chat({"text": "a"}, stream=flag), Scan | sdk.Stream[Delta])
    assert_type(api.speak({}), bytes)
    assert_type(api.speak({"stream_format": "sse"}), sdk.Stream[Delta])
    assert_type(api.tail(stream=True), sdk.Stream[Scan])
    assert_type(api.either(accept="application/jsonl"), sdk.Stream[Scan])
    assert_type(api.by_item_all(), Iterator[Scan])
    assert_type(api.download_label(), bytes)
    assert_type(api.fetch_file(), str | bytes)
    assert_type(sdk.download(api.speak, "a.mp3")({}), Response)
    assert_type(sdk.with_response(api.chat)({}).data, Scan)
    assert_type(sdk.GetScanResponseHeaders(sdk.raw_response(api.get_scan)().headers).x_left, int | None)
    assert_type(sdk.parse_webhook(b"", {}, "").data, Scan)
    with api.watch_lines() as stream, open("a", "rb") as file:
        assert_type(next(stream), Scan)
        api.put_form({"file": Path("a"), "more": [file, b"", FilePart(file, "a")]})
        api.put_form(Form(file=FilePart(Path("a"))))
        api.put_lines(scan for scan in stream)
    api.pay(max_retries=0, strict=True)


async def async_calls(shared: sdk.Credentials) -> None:
    sdk.AsyncClient(credentials=shared)
    sdk.AsyncClient(credentials={"token": "a"})
    api = sdk.AsyncClient(credentials={"token": token}).depot
    async for delta in await api.chat({"stream": True}):
        assert_type(delta, Delta)
    assert_type(api.by_item_all(), AsyncIterator[Scan])
    assert_type(await sdk.download(api.get_photo, Path("a"))(), Response)
    async with sdk.open_response(api.get_photo)() as response:
        assert_type(response, Response)
"""


def test_the_client_and_its_calls_pass_the_type_checkers(folder):
    (folder / "typed.py").write_text(TYPED)
    (folder / "guide.py").write_text(PROGRAM)
    write(generate(SHOP, ["python-client"]), folder / "shop")
    check_python(folder, "depot_sdk", "typed.py", "guide.py", pyright=True)


def test_the_client_runs_on_the_oldest_pydantic(folder, server):
    events = Answer(b'data: {"text": "a"}\n\n', media_type=EVENTS)
    server.answers = [events, Answer({"searchHits": [{"gate": 2}]}), OK]
    script = f"""
import pathlib, pydantic
from depot_sdk import client, files, models
api = client.Client({server.address!r}).depot
print(pydantic.VERSION[:4], *(one.text for one in api.chat(models.Ask(), stream=True, strict=True)))
print(*(one.gate for one in api.search_all({{}})))
print(api.put_form(models.Form(file=files.FilePart(pathlib.Path(files.__file__)))).gate)
print(client.parse_unverified_webhook('{{"type": "left", "data": {{"gate": 3}}}}').data.gate)
"""
    assert run_python(folder, script, python=python_of("oldest")).split() == ["2.9.", "a", "2", "1", "3"]


def test_a_feature_that_an_api_does_not_use_adds_no_file():
    plain = api({"Scan": record(), "Problem": record()}, {"/": {"get": operation("get", SCAN)}})
    files = generate(plain, ["python-client"]).files
    optional = {"_headers", "_oauth", "_pages", "_signatures", "_streams", "_uploads", "_webhooks"}
    assert "client/_clients.py" in files
    assert not files.keys() & {"files.py", "_http/sequences.py", *(f"client/{name}.py" for name in optional)}
