import asyncio
import inspect
import sys
from contextlib import ExitStack, contextmanager
from importlib import import_module

import pytest

from tests.codegen.python_client.depot import DEPOT, OK, Handler
from tests.support.generated import generate, write
from tests.support.loopback import serve_http


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("depot")
    write(generate(DEPOT, ["python-client"]), folder / "depot_sdk")
    sys.path.insert(0, str(folder))
    yield folder
    sys.path.remove(str(folder))
    for name in [name for name in sys.modules if name.partition(".")[0] == "depot_sdk"]:
        del sys.modules[name]


@pytest.fixture
def sdk(folder):
    return import_module("depot_sdk.client")


@pytest.fixture
def models(folder):
    return import_module("depot_sdk.models")


@contextmanager
def _serving():
    with serve_http(Handler) as server:
        server.seen, server.answers, server.address = [], [OK], f"http://127.0.0.1:{server.server_port}"
        yield server


@pytest.fixture
def server():
    with _serving() as server:
        yield server


@pytest.fixture
def other():
    """A server at another origin."""
    with _serving() as server:
        yield server


@pytest.fixture
def waits(folder, monkeypatch):
    """The seconds that the client would have slept."""
    waits, transports = [], import_module("depot_sdk.client._transports")

    async def sleep(self, seconds):
        waits.append(seconds)

    for transport in (transports.SyncTransport, transports.AsyncTransport):
        monkeypatch.setattr(transport, "sleep", sleep)
    return waits


class User:
    """Uses the synchronous or the asynchronous client in the same words."""

    def __init__(self, sdk, address, is_async, stack):
        self._class, self._address = sdk.AsyncClient if is_async else sdk.Client, address
        self.is_async, self._stack = is_async, stack
        self._runner = stack.enter_context(asyncio.Runner())

    def api(self, address=None, **settings):
        client = self._class(address or self._address, **settings)
        self._stack.callback(lambda: self.wait(client.aclose() if self.is_async else client.close()))
        return client.depot

    def wait(self, value):
        async def awaited():
            return await value

        return self._runner.run(awaited()) if inspect.isawaitable(value) else value

    def each(self, items):
        items = self.wait(items)
        if not self.is_async:
            yield from items
            return
        iterator = aiter(items)
        while (item := self.wait(anext(iterator, None))) is not None:
            yield item

    def gates(self, items):
        return [item.gate for item in self.each(items)]


@pytest.fixture(params=["sync", "async"])
def user(request, sdk, server, waits):
    with ExitStack() as stack:
        yield User(sdk, server.address, request.param == "async", stack)
