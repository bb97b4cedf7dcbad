"""The real `retinue serve`, on a free port of loopback."""

import json
import socket
from itertools import count

import httpx2

from tests.support.project import TIMEOUT
from tests.support.waiting import wait_until

PETS = """\
openapi: 3.1.0
info: {title: Pets, version: "1"}
paths:
  /pets/{id}:
    get:
      operationId: getPet
      parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
      responses:
        "200":
          description: A pet
          content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}
components:
  schemas:
    Pet:
      type: object
      required: [name]
      properties:
        name:
          type: string
        age:
          type: integer
          minimum: 0
"""


class Served:
    def __init__(self, project, *flags):
        self.project, self.flags = project, flags
        self.port, self.process = 0, None
        self.log = project.home / "server.log"
        self._numbers = count()

    def __enter__(self):
        self.start()
        self.secret = self.link.partition("token=")[2]
        self.http = httpx2.Client(base_url=self.url, timeout=TIMEOUT, trust_env=False)
        return self

    def __exit__(self, *_):
        self.http.close()
        self.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()[-6000:]

    def start(self):
        """Start the server. A restart keeps the port."""
        arguments = ["serve", "--port", str(self.port), "--json", *self.flags]
        with self.log.open("a") as log:
            self.process = self.project.popen(*arguments, stderr=log)
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        said = json.loads(line)
        self.url, self.link = said["url"], said["sign_in"]
        self.port = int(self.url.rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def token(self, *scopes, flags=()):
        scoped = [f"--scope={scope}" for scope in scopes]
        return self.project.json("tokens", "create", f"t{next(self._numbers)}", *scoped, *flags)["token"]

    def request(self, method, path, *, token=None, headers=(), **options):
        secret = self.secret if token is None else token
        headers = ({"Authorization": f"Bearer {secret}"} if secret else {}) | dict(headers)
        return self.http.request(method, path, headers=headers, **options)

    def get(self, path, status=200, **options):
        return _checked(self.request("GET", path, **options), status)

    def post(self, path, status=200, *, token=None, **body):
        return _checked(self.request("POST", path, token=token, json=body), status)

    def settled(self, run, state):
        return wait_until(lambda: (now := self.get(f"/runs/{run}"))["state"] == state and now)

    def stream(self, run, token=None, **headers):
        headers = {"Authorization": f"Bearer {token or self.secret}", **headers}
        return self.http.stream("GET", f"/runs/{run}/events", headers=headers)

    def connect(self, start=b""):
        """Open a connection, and send only `start`."""
        connection = socket.create_connection(("127.0.0.1", self.port), TIMEOUT)
        connection.sendall(start)
        return connection

    def head(self, path, length):
        lines = [f"POST {path} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {self.secret}"]
        lines += ["Content-Type: application/json", f"Content-Length: {length}", "", ""]
        return "\r\n".join(lines).encode()


def events_of(response):
    number = None
    for line in response.iter_lines():
        if line.startswith("id: "):
            number = int(line[4:])
        elif line.startswith("data: "):
            event = json.loads(line[6:])
            assert event["seq"] == number
            yield event


def _checked(response, status):
    assert response.status_code == status, response.text[:2000]
    return response.json()
