"""A small GraphQL schema with one of everything, and a real graphql-core server for it."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import graphql

from tests.support.loopback import serve_http

SDL = """
"An instant."
scalar DateTime
enum Diet { PLANTS MEAT }
interface Animal { id: ID! name: String! }
"It has a mane."
type Lion implements Animal { id: ID! name: String! size: Int keeper: Keeper born: DateTime }
type Snail implements Animal { id: ID! name: String! size: Float! diet: Diet! old: Int @deprecated }
type Keeper { name: String! greeting(language: String!): String! animals(first: Int!): [Animal!]! }
type Refusal { reason: String! }
union Admission = Lion | Refusal
input LionInput { name: String! size: Int = 3 tags: [String!] }
input Key @oneOf { id: ID name: String }
type Query {
  "Finds one."
  animal(id: ID!): Animal
  animals(diet: Diet, limit: Int! = 10): [Animal!]!
  lion(key: Key!): Lion
  count: Int!
  broken: String
}
type Mutation { admit(lion: LionInput!): Admission! count(by: Int!): Int! }
type Subscription { arrivals: Animal! }
extend type Query { keeper: Keeper! }
"""
KEEPER = {"name": "Keeper", "greeting": lambda _, language: f"Hello in {language}"}
LION = {
    "__typename": "Lion",
    "id": "1",
    "name": "Rex",
    "size": None,
    "keeper": KEEPER,
    "born": "2020-01-02T03:04:05Z",
}
SNAIL = {"__typename": "Snail", "id": "2", "name": "Slow", "size": 0.5, "diet": "PLANTS"}
KEEPER["animals"] = lambda _, first: [LION, SNAIL][:first]


def _broken(_):
    raise ValueError("The gate is stuck.")


ROOT = {
    "animal": lambda _, id: {"1": LION, "2": SNAIL}.get(id),
    "animals": lambda _, limit, diet=None: [SNAIL] if diet == "PLANTS" else [LION, SNAIL][:limit],
    "lion": lambda _, key: LION,
    "count": lambda _, by=0: 2 + by,
    "broken": _broken,
    "keeper": KEEPER,
    "admit": lambda _, lion: LION | lion if lion["name"] else {"__typename": "Refusal", "reason": "No name."},
}
SCHEMA = graphql.build_schema(SDL)


def execute(query, variables=None):
    return graphql.graphql_sync(SCHEMA, query, ROOT, variable_values=variables).formatted


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(execute(request["query"], request.get("variables"))).encode()
        self.send_response(200 if self.path == "/graphql" else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def zoo_server():
    """Yields its address."""
    with serve_http(_Handler) as server:
        yield f"http://127.0.0.1:{server.server_port}/graphql"
