"""The generated client, against servers that are not generated."""

import asyncio
import json
import pickle
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module

import graphql
import httpx2
import pytest

from tests.support.generated import api, generate, record, ref, run_python, write

PET = {"description": "", "content": {"application/json": {"schema": ref("Pet")}}}
KENNEL = api(
    {
        "Pet": record(name={"type": "string"}) | {"required": ["name"]},
        "Order": record(id={"type": "integer"}),
    },
    {
        "/pets?view=full#one": {
            "get": {
                "operationId": "findPet",
                "tags": ["pets"],
                "parameters": [{"name": "tag", "in": "query", "schema": {"type": "string"}}],
                "responses": {"200": PET, "default": PET},
                "security": [{"key": []}],
            }
        },
        "/orders": {
            "servers": [{"url": "http://127.0.0.1:{port}/other", "variables": {"port": {"default": "0"}}}],
            "get": {"operationId": "ping", "tags": ["orders"], "responses": {"204": {"description": ""}}},
            "put": {
                "tags": ["orders"],
                "requestBody": {"content": {"application/json": {"schema": ref("Order")}}},
            },
        },
    },
    securitySchemes={"key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
) | {
    "servers": [
        {
            "url": "http://127.0.0.1:{port}/{stage}",
            "variables": {"port": {"default": "0"}, "stage": {"default": "live", "enum": ["live", "test"]}},
        }
    ]
}
SDL = """
type Pet { id: ID!, name: String, age: Int }
input Change { petName: String }
type Query { pet(id: ID!): Pet, count: Int! }
type Mutation { rename(from: ID!, change: Change, note: String): String! }
type Subscription { born: Pet }
"""


def age(info):
    raise ValueError("Nobody knows.")


ROOT = {
    "pet": lambda info, id: {"id": id, "name": "Rex", "age": age if id == "old" else 3},
    "count": 2,
    "rename": lambda info, **given: json.dumps(given),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self)
        if self.server.answer is None:
            self.rfile.read()  # until the client gives up
        else:
            self.reply(*self.server.answer)

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
        schema = graphql.build_schema(SDL)
        result = graphql.graphql_sync(schema, sent["query"], ROOT, variable_values=sent["variables"])
        self.reply(200 if self.path == "/graphql/?v=1" else 404, json.dumps(result.formatted).encode())

    def reply(self, status, content, headers=()):
        self.send_response(status)
        for name, value in {"content-type": "application/json", **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    write(generate(KENNEL, ["python-client"]), folder / "kennel")
    write(generate(SDL, ["python-client"]), folder / "graph")
    sys.path.insert(0, str(folder))
    yield folder
    sys.path.remove(str(folder))
    for name in [name for name in sys.modules if name.partition(".")[0] in ("kennel", "graph")]:
        del sys.modules[name]


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.answer = [], (200, b'{"name": "Rex"}')
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def kennel(folder):
    return import_module("kennel.client")


@pytest.fixture
def client(kennel, server):
    with kennel.Client(server.address, credentials={"key": "secret"}) as client:
        yield client


def test_the_address_comes_from_the_nearest_server_and_its_variables(kennel, server):
    variables = {"port": str(server.server_port), "stage": "test"}
    with kennel.Client(variables=variables, credentials={"key": "secret"}) as client:
        assert client.pets.find_pet(tag="a b").name == "Rex"
        client.orders.ping()
    seen = [(one.path, one.headers["x-key"]) for one in server.seen]
    assert seen == [("/test/pets?view=full&tag=a%20b", "secret"), ("/other/orders", None)]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variables": {"stage": "prod"}}, "`stage` must be one of: live, test"),
        ({"variables": {"region": "eu"}}, "no server variable `region`. This API has: port, stage"),
        ({"credentials": {"token": "a"}}, "no credential `token`. This API has: key"),
        ({"credentials": {"key": "secret\n"}}, "^The header `X-Key` must be printable ASCII"),
        ({"base_url": "/v1"}, "no HTTP address"),
    ],
)
def test_a_wrong_setting_is_named(kennel, settings, message):
    with pytest.raises(ValueError, match=message), kennel.Client(**settings) as client:
        client.pets.find_pet()


def test_a_misspelt_argument_is_refused(client):
    with pytest.raises(TypeError, match="no argument `tags`"):
        client.pets.find_pet(tags="a")


@pytest.mark.parametrize(("content", "problem"), [(b"{}", "does not fit"), (b"<html>", "cannot be read")])
def test_a_result_that_is_wrong_keeps_its_response(kennel, client, server, content, problem):
    server.answer = 200, content
    with pytest.raises(kennel.InvalidResponseError, match=problem) as raised:
        client.pets.find_pet(strict=True)
    assert raised.value.response.content == content


def test_a_response_that_is_too_large_is_refused(kennel, server):
    async def call():
        async with kennel.AsyncClient(server.address, max_response_bytes=5) as client:
            await client.pets.find_pet()

    refusal = pytest.raises(kennel.InvalidResponseError, match="more than 5 bytes")
    with kennel.Client(server.address, max_response_bytes=5) as client, refusal:
        client.pets.find_pet()
    with pytest.raises(kennel.InvalidResponseError, match="more than 5 bytes"):
        asyncio.run(call())


def test_an_error_keeps_its_status_even_if_its_body_does_not_fit(kennel, client, server):
    server.answer = 502, b"<html>", {"content-type": "text/html"}
    with pytest.raises(kennel.ApiError, match="502 Bad Gateway") as raised:
        client.pets.find_pet(max_retries=0)
    assert (raised.value.status, raised.value.body, raised.value.response.text) == (502, None, "<html>")
    sent = pickle.loads(pickle.dumps(raised.value))  # as a pool of processes does
    assert (type(sent), str(sent), sent.response.text) == (raised.type, str(raised.value), "<html>")


def test_a_client_of_your_own_keeps_its_settings(kennel, server):
    own = {"a": "b", "user-agent": "mine"}
    with httpx2.Client(base_url=server.address, params={"v": 2}, headers=own) as http:
        with kennel.Client(http=http) as client:
            client.pets.find_pet(tag="x", headers={"c": "d"})
        assert not http.is_closed
    seen = [(one.path, *map(one.headers.get, ("a", "c", "user-agent"))) for one in server.seen]
    assert seen == [("/pets?view=full&tag=x&v=2", "b", "d", "mine")]


def test_a_timeout_holds_by_default_for_a_client_and_for_a_call(kennel, client, server):
    assert kennel.with_response(client.pets.find_pet)().response.request.extensions["timeout"]["read"] == 30
    server.answer = None
    with pytest.raises(httpx2.TimeoutException):
        client.pets.find_pet(timeout=0.05, max_retries=0)
    with kennel.Client(server.address, timeout=0.05) as hasty, pytest.raises(httpx2.TimeoutException):
        hasty.pets.find_pet(max_retries=0)


def test_a_call_imports_only_its_own_tag_and_models(folder, server):
    script = f"""
import sys
from kennel.client import Client
Client({server.address!r}).pets.find_pet()
print(*sorted(name for name in sys.modules if name.startswith("kennel.models.") or name.endswith("_api")))
"""
    loaded = [name for name in run_python(folder, script).split() if name.startswith("kennel")]
    assert loaded == ["kennel.client.pets_api", "kennel.models.pet"]


def test_a_part_of_a_result_can_be_sent_back_without_what_it_inherits_as_read_only(tmp_path):
    schemas = {
        "Stamped": record(created={"type": "string", "readOnly": True}),
        "Note": {"allOf": [ref("Stamped"), record(text={"type": "string"})]},
        "Page": record(first=ref("Note")),
    }
    page, note = ({"content": {"application/json": {"schema": ref(name)}}} for name in ("Page", "Note"))
    paths = {"/": {"put": {"operationId": "save", "requestBody": note, "responses": {"200": page}}}}
    write(generate(api(schemas, paths), ["python-client"]), tmp_path / "notes")
    script = """
import httpx2
from notes.client import Client
from notes.models import NoteInput

def answer(request):
    print(request.content.decode())
    return httpx2.Response(200, json={"first": {"created": "today", "text": "b"}})

api = Client("http://127.0.0.1", http=httpx2.Client(transport=httpx2.MockTransport(answer))).default
api.save(api.save(NoteInput(text="a")).first)
"""
    assert run_python(tmp_path, script).split() == ['{"text":"a"}', '{"text":"b"}']


def test_graphql_queries_and_mutations_give_their_field(folder, server):
    graph, change = import_module("graph.client"), import_module("graph.models").Change(pet_name="Max")

    async def count():
        async with graph.AsyncClient(f"{server.address}/graphql/?v=1") as client:
            return (await graph.with_response(client.query.count)()).data

    with graph.Client(f"{server.address}/graphql/?v=1") as client:
        assert client.query.pet(id="1").age == 3
        given = json.loads(client.mutation.rename(from_="1", change=change))
        assert given == {"from": "1", "change": {"petName": "Max"}}
        assert json.loads(client.mutation.rename(from_="1", note=None)) == {"from": "1", "note": None}
    assert asyncio.run(count()) == 2


def test_graphql_errors_come_with_the_partial_data(folder, server):
    graph = import_module("graph.client")
    with (
        graph.Client(f"{server.address}/graphql/?v=1") as client,
        pytest.raises(graph.GraphQLError, match="Nobody knows") as raised,
    ):
        client.query.pet(id="old")
    assert (raised.value.errors[0]["path"], raised.value.data["pet"]["name"]) == (["pet", "age"], "Rex")


def test_graphql_has_no_routes():
    assert set(generate(SDL, ["fastapi"]).manifest.results["fastapi"].values()) == {"not_supported"}
