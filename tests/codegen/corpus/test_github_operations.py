"""Operations on GitHub's GraphQL schema, beside graphql-codegen and through real clients."""

import json
import subprocess

import pytest

from benchmarks.generate import operations
from benchmarks.generate.graphql_documents import codegen_settings
from tests.support.generated import generate_documents, write
from tests.support.node import TIMEOUT, check_types, node_environment, node_modules, run_typescript

STARS = """
query Stars($owner: String!, $name: String!, $brief: Boolean! = false) {
  project: repository(owner: $owner, name: $name) {
    stargazerCount
    description @skip(if: $brief)
    owner { __typename ...Named ... on User { bio } }
  }
  viewer { ...Named }
}
fragment Named on Actor { login }
"""
COMPARISON = """
import type { ResultOf, VariablesOf } from "@graphql-typed-document-node/core";
import * as ours from "./documents/index.js";
import * as theirs from "./theirs.js";
declare function value<T>(): T;
// @ts-expect-error
value<ResultOf<typeof ours.Screen1Document>>() satisfies ResultOf<typeof theirs.StarsDocument>;
"""
CLIENTS = """
import { ApolloClient, HttpLink, InMemoryCache } from "@apollo/client";
import { Client, fetchExchange } from "@urql/core";
import { StarsDocument } from "./documents/index.js";

export async function ask(url: string) {
  const urql = new Client({ url, exchanges: [fetchExchange] });
  const { data } = await urql.query(StarsDocument, { owner: "ada", name: "engine" });
  const apollo = new ApolloClient({ link: new HttpLink({ uri: url }), cache: new InMemoryCache() });
  const variables = { owner: "ada", name: "engine", brief: true };
  const brief = await apollo.query({ query: StarsDocument, variables });
  const stars: number | undefined = brief.data?.project?.stargazerCount;
  const owner = data?.project?.owner;
  // @ts-expect-error
  () => urql.query(StarsDocument, { owner: "ada" });
  // @ts-expect-error
  () => brief.data?.project?.forkCount;
  return [data, owner?.__typename === "User" && owner.bio, stars, brief.data?.project?.description];
}
"""
SERVER = """
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { buildSchema } from "graphql";
import { ask } from "./clients.js";

globalThis.require = createRequire(import.meta.url); // for the CommonJS in the bundle
const { createYoga } = await import("graphql-yoga");
const schema = buildSchema(readFileSync(0, "utf8"), { assumeValid: true });
const fields = schema.getQueryType().getFields();
fields.viewer.resolve = () => ({ login: "me" });
fields.repository.resolve = (_, { owner, name }) => ({
  stargazerCount: 7, description: name, owner: { __typename: "User", login: owner, bio: "Counts." },
});
const server = createServer(createYoga({ schema, logging: false }));
await new Promise((done) => server.listen(0, "127.0.0.1", done));
console.log(JSON.stringify(await ask(`http://127.0.0.1:${server.address().port}/graphql`)));
server.closeAllConnections();
server.close();
"""


@pytest.fixture(scope="module")
def schema():
    return node_modules() / "@octokit/graphql-schema/schema.graphql"


@pytest.fixture(scope="module")
def folder(schema, tmp_path_factory):
    folder = tmp_path_factory.mktemp("github")
    files = operations.documents(schema.read_text(), 50) | {"Stars.graphql": STARS}
    artifacts = generate_documents(schema.read_text(), files, ["typed-document-node"])
    assert [one for one in artifacts.manifest.issues if one.level != "info"] == []
    write(artifacts, folder)
    for name, text in (files | {"clients.ts": CLIENTS}).items():
        (folder / name).write_text(text)
    return folder


def test_the_types_and_those_of_graphql_codegen_are_assignable_to_each_other(schema, folder):
    (folder / "codegen.json").write_text(json.dumps(codegen_settings(schema, "theirs.ts")))
    command = ["node", node_modules() / ".bin/graphql-codegen", "--errors-only"]
    subprocess.run(command, cwd=folder, env=node_environment(), check=True, timeout=TIMEOUT)
    names = ["NamedFragmentDoc", "StarsDocument", *(f"Screen{number + 1}Document" for number in range(50))]
    lines = [
        f"value<{part}<typeof {one}.{name}>>() satisfies {part}<typeof {other}.{name}>;"
        for name in names
        for part in ("ResultOf", "VariablesOf")
        for one, other in (("ours", "theirs"), ("theirs", "ours"))
    ]
    (folder / "comparison.ts").write_text(COMPARISON + "\n".join(lines))
    check_types(folder, skipLibCheck=True)


def test_urql_and_apollo_run_an_operation_on_a_yoga_server(schema, folder):
    owner = {"__typename": "User", "login": "ada", "bio": "Counts."}
    data = {
        "project": {"stargazerCount": 7, "description": "engine", "owner": owner},
        "viewer": {"login": "me"},
    }
    assert json.loads(run_typescript(folder, SERVER, schema.read_text())) == [data, "Counts.", 7, None]
