"""What the compiler makes of the output of `fetch` and `hono`, and the examples in their manual."""

import re
from pathlib import Path

import pytest

from tests.support.generated import api, generate, record, ref, write
from tests.support.node import check_types, run_typescript
from tests.support.node_console import node_console

MANUAL = (Path(__file__).parents[3] / "docs/guides/typescript-stack.md").read_text()
CLIENT, SERVER, _ = re.findall(r"```ts\n(.*?)```", MANUAL, re.S)
MODELS = """Response Request Error Promise Record Blob Options ApiError Hono Credentials Call Caller E
    DeleteArgs DeleteError DeleteRequest DeleteReply ClientService"""
OPERATIONS = [
    *("delete", "import", "new", "undefined", "await", "then", "constructor", "toString", "1st", "宠物"),
    *("client", "configure", "api", "graphQL", "fetch", "types", "transport", "server", "wire", "input"),
    *("defaults", "schemes", "createApp"),
]
NASTY = "a\"'`${b}*/\\\u2028"
WRONG = """
import { getPet, type GetPetError } from "./gen/fetch/index.js";
import { createApp, type PetsService } from "./gen/hono/index.js";
import { ranges, type RangesError } from "./odd/fetch/index.js";
import type { RangesReply } from "./odd/hono/index.js";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const is = <Expected>() => <Found>(_: Found, same: Same<Expected, Found>) => same;

export function narrow(error: RangesError, other: GetPetError) {
  if (error.status === 404) is<number>()(error.body, true);
  if (error.status === 409) is<boolean>()(error.body, true);
  if (error.status === 503) is<string>()(error.body, true);
  if (error.status === 0) is<unknown>()(error.body, true);
  if (other.status === 500) is<unknown>()(other.body, true);
}
is<undefined>()(await ranges(), true);
// @ts-expect-error
getPet();
// @ts-expect-error
getPet({ path: { id: "1" } });
// @ts-expect-error
getPet({ path: { id: 1 } }, { accept: "text/html" });
// @ts-expect-error
getPet({ path: { id: 1 } }, { auth: { other: "" } });

export const replies: RangesReply[] = [{ status: 204 }, { status: 409, body: true }];
replies.push({ status: 500, body: "" });
// @ts-expect-error
replies.push({ status: 404, body: true });
// @ts-expect-error
export const teapot: PetsService = { getPet: () => ({ status: 418 }) };
// @ts-expect-error
export const bare: PetsService = { getPet: async () => ({ status: 200, body: "Rex" }) };
declare const pets: PetsService<{ name: string }>;
// @ts-expect-error
createApp({ services: { pets } });
// @ts-expect-error
createApp<{ name: string }>({ services: { pets }, authenticate: () => 7 });
"""


def content(schema):
    return {"content": {"application/json": {"schema": schema}}}


def odd_document():
    responses = {str(400 + index): content(ref(name)) for index, name in enumerate(MODELS.split())}
    parameters = [{"name": name, "in": "query", "explode": False} for name in (NASTY, "constructor")]
    paths = {
        f"/{index}": {
            "get": {
                "operationId": name,
                "tags": [["client", "index", "constructor", NASTY][index % 4]],
                "summary": NASTY,
                "parameters": parameters,
                "security": [{NASTY: [NASTY]}],
                "responses": {"200": {"content": {"application/json": {}, f"text/{NASTY}": {}}}, **responses},
            }
        }
        for index, name in enumerate(OPERATIONS)
    }
    kinds = {"404": "number", "4XX": "boolean", "default": "string"}
    answers = {status: content({"type": kind}) for status, kind in kinds.items()}
    paths["/ranges"] = {"get": {"operationId": "ranges", "responses": {"204": {}, **answers}}}
    schemes = {NASTY: {"type": "apiKey", "in": "query", "name": f"key{NASTY}", "description": NASTY}}
    document = api(
        {name: record(x={"type": "string"}) for name in MODELS.split()}, paths, securitySchemes=schemes
    )
    return document | {"servers": [{"url": f"/{NASTY}", "variables": {NASTY: {"enum": [NASTY]}}}]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("types")
    write(generate(re.search(r"```yaml\n(.*?)```", MANUAL, re.S)[1], ["fetch", "hono"]), folder / "gen")
    odd = generate(odd_document(), ["fetch", "hono", "express"], options={"fetch": {"validate": True}})
    assert odd.manifest.issues == []
    write(odd, folder / "odd")
    write(generate(api(), ["fetch", "hono"]), folder / "empty")
    for name, code in {"server": SERVER, "client": CLIENT, "wrong": WRONG}.items():
        (folder / f"{name}.ts").write_text(code)
    return folder


def test_the_compiler_accepts_the_manual_and_odd_names_and_refuses_mistakes(folder):
    check_types(folder)


def test_the_manual_s_client_prints_what_its_comments_say(folder):
    script = """
        import { app } from "./server.js";
        globalThis.fetch = async (url, init) => app.request(url, init);
        await import("./client.js");"""
    assert run_typescript(folder, script).splitlines() == re.findall(r"; // (.*)", CLIENT)


def test_operations_with_odd_names_reach_their_handlers(folder):
    prelude = """
        import * as api from "./odd/fetch/index.js";
        import { createApp } from "./odd/hono/index.js";
        const scope = { api, createApp };"""
    code = """
        const service = new Proxy({}, { get: () => (request) => ({ status: 200, body: request }) });
        const services = new Proxy({}, { get: () => service });
        const app = createApp({ services, authenticate: (attempt) => attempt.credentials });
        api.configure({ baseUrl: "http://127.0.0.1", fetch: app.request, auth: { [nasty]: nasty } });
        const own = ["ApiError", "GraphQLError", "configure", "createClient", "ranges"];
        const calls = Object.entries(api).filter(([name, one]) => one.call && !own.includes(name));
        return Promise.all(calls.map(([, call]) => call({ query: { [nasty]: nasty } })));"""
    with node_console(folder, prelude) as run:
        echoed = run(code, nasty=NASTY)
    assert echoed == [{"query": {NASTY: NASTY}, "caller": {NASTY: NASTY}}] * len(OPERATIONS)


def test_a_bundle_holds_only_the_operations_that_it_imports(tmp_path):
    write(generate(odd_document(), ["fetch"]), tmp_path)
    script = """
        import { readFileSync } from "node:fs";
        import { fetch } from "./fetch/index.js";
        console.log(typeof fetch, readFileSync(process.argv[1], "utf8").match(/path: "\\/\\w+"/g).join());"""
    assert run_typescript(tmp_path, script) == f'function path: "/{OPERATIONS.index("fetch")}"\n'


@pytest.mark.parametrize("name", ["fetch", "hono"])
def test_what_a_request_cannot_carry_is_not_supported(name):
    body = content({})
    paths = {
        "/a": {"trace": {}, "get": {"requestBody": {"required": True, **body}}},
        "/b": {"get": {"requestBody": body}},
    }
    results = generate(api({}, paths) | {"webhooks": {"born": {"post": {}}}}, [name]).manifest.results[name]
    assert [route for route, outcome in results.items() if outcome != "not_supported"] == ["GET /b"]
