"""Finding a model: in a folder, and on a hub that is a loopback server."""

import asyncio
import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from retinue.core.ports.models import ModelFailure, ModelSettings
from retinue.models.local.model import LocalModel

pytestmark = pytest.mark.usefixtures("extra")

FILES = {
    "config.json": b"{}",
    "tokenizer.json": b"{ }",
    "model.safetensors": bytes(12_000_000),
    "onnx/model.onnx": b"unwanted",
    "training_args.bin": b"unwanted too",
}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.respond()

    def do_GET(self):
        body = self.respond()
        if "/resolve/" in self.path:
            self.server.fetched.append(self.path.rpartition("/")[2])
        if self.path.endswith(".safetensors") and self.server.stalls:
            self.wfile.write(body[:1000])
            self.server.stalled.set()
            self.rfile.read()
        else:
            self.wfile.write(body)

    def respond(self):
        if self.path.startswith("/api/models/owner/name"):
            files = [{"rfilename": name} for name in FILES]
            body = json.dumps({"id": "owner/name", "siblings": files}).encode()
        else:
            body = FILES.get(self.path.removeprefix("/owner/name/resolve/main/"), b"")
        self.send_response(200 if body else 404)
        self.send_header(
            "Content-Length", str(self.server.claimed.get(self.path.rpartition("/")[2], len(body)))
        )
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.fetched, server.claimed, server.stalls, server.stalled = [], {}, False, threading.Event()
        server.environ = {
            "HOME": str(tmp_path),
            "RETINUE_HOME": str(tmp_path / "retinue"),
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        }
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def failure_of(source, environ, notify=lambda text: None):
    with pytest.raises(ModelFailure) as raised:
        asyncio.run(LocalModel(ModelSettings(f"local:{source}"), environ).start(notify))
    return raised.value.kind, raised.value.message


def test_only_the_needed_files_are_announced_and_downloaded_and_only_once(hub, tmp_path, capfd):
    notices = []
    for _ in range(2):
        kind, message = failure_of("owner/name", hub.environ, notices.append)
        assert kind == "rejected"
        assert message.startswith("Cannot load owner/name: ")
    announcement = f"Downloading owner/name (12 MB) to {tmp_path / 'hub'}. This happens once."
    assert [notice for notice in notices if "Downloading" in notice] == [announcement] == notices[:1]
    assert hub.fetched == ["config.json", "tokenizer.json", "model.safetensors"]
    assert capfd.readouterr().err.endswith("Downloaded 100% (12 MB of 12 MB)\n")


def test_a_cancelled_download_leaves_no_partial_file(hub, tmp_path):
    hub.stalls = True

    async def scenario():
        model = LocalModel(ModelSettings("local:owner/name"), hub.environ)
        starting = asyncio.create_task(model.start(lambda text: None))
        assert await asyncio.to_thread(hub.stalled.wait, 60)
        assert list(tmp_path.rglob("*.incomplete"))
        starting.cancel()
        await asyncio.wait([starting])
        assert starting.cancelled()

    asyncio.run(scenario())
    assert not list(tmp_path.rglob("*.incomplete"))


def test_a_model_too_large_for_the_disk_is_refused_before_its_download(hub):
    hub.claimed = {"model.safetensors": 10**16}
    kind, message = failure_of("owner/name", hub.environ)
    assert (kind, hub.fetched) == ("rejected", [])
    assert "it takes 10000000.0 GB, and the disk has" in message


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("owner/other", "has no model `owner/other` that you may read (HTTP 404)"),
        ("a/b/c", "`a/b/c` is not a hub id"),
        ("./absent", "absent is not a folder"),
        (".", "holds no model: it has no config.json"),
    ],
)
def test_a_name_that_leads_to_no_model_is_explained(hub, source, expected):
    kind, message = failure_of(source, hub.environ)
    assert kind == "rejected"
    assert expected in message


def test_a_hub_that_cannot_be_reached_is_named(hub):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        kind, message = failure_of("owner/name", hub.environ | {"HF_ENDPOINT": address})
    assert kind == "unreachable"
    assert message.startswith(f"Cannot download owner/name from {address}: ")
