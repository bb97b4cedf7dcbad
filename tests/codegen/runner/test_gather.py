import json
import os
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from retinue.codegen.runner import limits
from retinue.codegen.runner.download import Downloader
from retinue.codegen.runner.errors import UnavailableError
from retinue.codegen.runner.gather import FetchScope, gather
from retinue.core.errors import NotFoundError, RetinueError


def referring(*names):
    schemas = {f"S{number}": {"$ref": f"{name}#/A"} for number, name in enumerate(names)}
    return json.dumps({"openapi": "3.1.0", "components": {"schemas": schemas}}).encode()


class Pages(BaseHTTPRequestHandler):
    """A page is its content, or the address that it redirects to."""

    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path)
        self.send_response(404 if page is None else 302 if isinstance(page, str) else 200)
        if isinstance(page, str):
            self.send_header("Location", page)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(page if isinstance(page, bytes) else b"")
            while self.path == "/drip" and not self.server.over.wait(0.02):
                self.wfile.write(b" ")

    def log_message(self, *_):
        pass


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        server.pages, server.asked, server.over = {}, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.over.set()
        server.shutdown()


def test_references_are_followed_across_files_and_around_cycles(tmp_path):
    (tmp_path / "parts").mkdir()
    os.mkfifo(tmp_path / "pipe.json")
    (tmp_path / "api.json").write_bytes(referring("parts/a.json", "gone.json", "pipe.json"))
    (tmp_path / "parts/a.json").write_bytes(referring("b.json", "../api.json"))
    (tmp_path / "parts/b.json").write_bytes(b"{}")
    sources = gather(str(tmp_path / "api.json"))
    assert (sources.root, list(sources.files)) == ("api.json", ["api.json", "parts/a.json", "parts/b.json"])
    assert sources.failures == {
        "gone.json": "No such file or directory",
        "pipe.json": "it is not a regular file",
    }


def test_a_root_that_cannot_be_had_is_an_error(tmp_path, web):
    with pytest.raises(NotFoundError, match=r"gone\.json"):
        gather(str(tmp_path / "gone.json"))
    with pytest.raises(RetinueError, match="pattern is for GraphQL"):
        gather(str(tmp_path))
    with pytest.raises(RetinueError, match="/gone: the server answered 404"):
        gather(f"{web.url}/gone?token=secret")


def test_a_malformed_address_is_refused_before_any_look_up(web, monkeypatch):
    monkeypatch.setenv("http_proxy", web.url)  # where the request would go, were it sent
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(RetinueError, match="Invalid IPv6 URL"):
        gather("http://[127.0.0.1/schema.json")
    assert web.asked == []


def test_size_is_bounded(tmp_path, web):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(limits.DOCUMENT_BYTES + 1)
    with pytest.raises(RetinueError, match="bytes in all"):
        gather(str(tmp_path / "huge.json"))
    web.pages["/a"] = b" " * 101
    with closing(Downloader()) as downloader, pytest.raises(UnavailableError, match="bytes in all"):
        downloader.fetch(f"{web.url}/a", 100)


def test_the_number_of_files_is_bounded(tmp_path):
    (tmp_path / "api.json").write_bytes(referring(*(f"{n}.json" for n in range(limits.DOCUMENT_FILES))))
    assert "a document may have 10,000 files" in gather(str(tmp_path / "api.json")).failures.values()


def test_redirects_and_time_are_bounded(web):
    web.pages |= {"/loop": "/loop", "/drip": b" "}
    with pytest.raises(RetinueError, match="redirects more than"):
        gather(f"{web.url}/loop")
    with closing(Downloader(0.3)) as downloader, pytest.raises(UnavailableError, match="took more than"):
        downloader.fetch(f"{web.url}/drip", 10**6)


def test_a_fetched_document_refers_from_where_it_was_found(web):
    web.pages |= {
        "/api": "/v2/api.json?key=1",
        "/v2/api.json?key=1": referring("a.json"),
        "/v2/a.json": b"{}",
    }
    assert list(gather(f"{web.url}/api").files) == [f"{web.url}/v2/api.json", f"{web.url}/v2/a.json"]


def test_a_fetched_document_cannot_pull_in_a_local_file(tmp_path, web):
    (local := tmp_path / "local.json").write_bytes(b"{}")
    web.pages |= {"/api.json": referring(local.as_uri(), local, "moved.json"), "/moved.json": local.as_uri()}
    assert list(gather(f"{web.url}/api.json").files) == [f"{web.url}/api.json"]


@pytest.mark.parametrize("trusted", [False, True])
def test_a_workspaces_document_stays_inside_and_fetches_only_with_trust(tmp_path, web, trusted):
    (tmp_path / "repo/.git").mkdir(parents=True)
    for name in ("outside.json", "repo/.git/a.json"):
        (tmp_path / name).write_bytes(b"{}")
    (tmp_path / "repo/link.json").symlink_to(tmp_path / "outside.json")
    web.pages["/a.json"] = b"{}"
    refused = ["../outside.json", ".git/a.json", "link.json"]
    (tmp_path / "repo/api.json").write_bytes(referring(*refused, f"{web.url}/a.json"))
    sources = gather(
        str(tmp_path / "repo/api.json"), FetchScope(str(tmp_path.resolve() / "repo"), lambda: trusted)
    )
    assert {sources.failures[name] for name in refused} == {"it lies outside the workspace, or in .git"}
    assert (len(sources.files), web.asked) == ((2, ["/a.json"]) if trusted else (1, []))


def test_a_proxy_is_used_as_it_is_for_models_so_not_for_loopback(web, monkeypatch):
    web.pages["/api.json"] = web.pages["http://schemas.invalid/api.json"] = referring()
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", web.url)
    gather(f"{web.url}/api.json")
    gather("http://schemas.invalid/api.json")
    assert web.asked == ["/api.json", "http://schemas.invalid/api.json"]
