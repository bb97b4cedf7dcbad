"""A web server on loopback that keeps what it is asked, and can be a registry or an upstream proxy."""

import io
import json
import tarfile
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from tests.support.loopback import serve_http


@contextmanager
def serve_web():
    with serve_http(_Handler) as server:
        server.site = Site(server.server_port)
        yield server.site


class Site:
    def __init__(self, port):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.pages = {}
        self.requests = []
        """The method, the target, the headers and the body of each."""

    def publish(self, name):
        """Offer a package to pip, under /simple, and to npm. Importing it prints `NAME works`."""
        wheel, info = f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
        self.pages[f"/simple/{name}/"] = f'<a href="/{wheel}">{wheel}</a>'.encode()
        self.pages[f"/{wheel}"] = _zip(
            {
                f"{name}.py": f"print('{name} works')",
                f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
                f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                f"{info}/RECORD": "",
            }
        )
        manifest = {"name": name, "version": "1.0.0"}
        versions = {"1.0.0": manifest | {"dist": {"tarball": f"{self.url}/{name}.tgz"}}}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        self.pages[f"/{name}"] = json.dumps(listing).encode()
        self.pages[f"/{name}.tgz"] = _tar(
            {"package/package.json": json.dumps(manifest), "package/index.js": f"console.log('{name} works')"}
        )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.site.requests.append((self.command, self.path, self.headers, body))
        page = self.server.site.pages.get(self.path, b"hello from the web")
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.send_header("content-length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    do_POST = do_GET

    def do_CONNECT(self):
        """Accept the tunnel, and answer what comes through it here."""
        self.server.site.requests.append((self.command, self.path, self.headers, b""))
        self.send_response(200)
        self.end_headers()
        self.close_connection = False


def _zip(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def _tar(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()
