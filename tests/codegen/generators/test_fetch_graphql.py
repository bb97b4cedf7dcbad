"""The generated client against graphql-core."""

import json
from http.server import BaseHTTPRequestHandler

import pytest
from graphql import build_schema, graphql_sync

from tests.support.generated import generate, write
from tests.support.loopback import serve_http
from tests.support.node import check_types
from tests.support.node_console import node_console

SDL = """
type Pet { id: ID!  name: String!  age: Int }
input AddPetInput { name: String! }
type Query { pet(id: ID!): Pet  count: Int! }
type Mutation { addPet(input: AddPetInput!): Pet! }
type Subscription { born: Pet }
"""
USE = """
import { addPet, count, pet } from "./fetch/index.js";
export const total: number = await count();
export const name: string = (await addPet({ input: { name: "Tom" } })).name;
const { error } = await pet({ id: "1" }).settled();
export const partial: string | undefined = error?.kind === "graphql" ? error.data?.pet?.name : undefined;
// @ts-expect-error
await pet();
"""
PETS = {"1": {"id": "1", "name": "Rex", "age": 3}, "2": {"id": "2", "name": "Old", "age": "ancient"}}
ROOT = {"pet": lambda _, id: PETS.get(id), "count": 2, "addPet": lambda _, input: {"id": "3", **input}}


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        result = graphql_sync(build_schema(SDL), asked["query"], ROOT, variable_values=asked["variables"])
        found = self.path == "/graphql/?v=1"
        self.send_response((400 if result.data is None else 200) if found else 404)
        self.send_header("Content-Type", "application/graphql-response+json")
        self.end_headers()
        self.wfile.write(json.dumps(result.formatted if found else {}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphql")
    write(generate(SDL, ["fetch"]), folder)
    write(generate(SDL, ["fetch"], options={"fetch": {"validate": True}}), folder / "checked")
    return folder


@pytest.fixture(scope="module")
def run(folder):
    with serve_http(Endpoint) as server:
        prelude = f"""
            import * as api from "./fetch/index.js";
            import * as checked from "./checked/fetch/index.js";
            const scope = {{ api, checked, home: "http://127.0.0.1:{server.server_port}" }};
            for (const one of [api, checked]) one.configure({{ baseUrl: scope.home + "/graphql/?v=1" }});"""
        with node_console(folder, prelude) as console:
            yield console


@pytest.mark.parametrize("client", ["api", "checked"])
def test_queries_and_mutations_give_their_root_field(run, client):
    calls = "c.pet({ id: '1' }), c.pet({ id: '9' }), c.count(), c.addPet({ input: { name: 'Tom' } })"
    assert run(f"const c = {client}; return Promise.all([{calls}]);") == [
        {"__typename": "Pet", **PETS["1"]},
        None,
        2,
        {"__typename": "Pet", "id": "3", "name": "Tom", "age": None},
    ]


def test_errors_come_with_the_partial_data(run):
    assert run("""
        const error = await api.pet({ id: "2" }).catch((error) => error);
        const { ApiError, GraphQLError } = api;
        return [error instanceof GraphQLError, error instanceof ApiError, error.errors[0].path, error.data];
    """) == [
        True,
        True,
        ["pet", "age"],
        {"pet": {"__typename": "Pet", "id": "2", "name": "Old", "age": None}},
    ]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("api.pet({})", ["graphql", 400]),
        ("checked.pet({})", ["request", 0]),
        ("api.count({}, { baseUrl: home })", ["status", 404]),
    ],
)
def test_other_failures_have_their_kind(run, call, expected):
    assert run(f"const {{ error }} = await {call}.settled(); return [error.kind, error.status];") == expected


def test_variables_results_and_errors_are_typed(folder):
    (folder / "use.ts").write_text(USE)
    check_types(folder)


def test_graphql_has_no_routes():
    assert set(generate(SDL, ["hono"]).manifest.results["hono"].values()) == {"not_supported"}
