"""The TypeScript client as files: its types, size and memory, and its 64-bit integers among its peers."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.codegen.generators.fetch_api import EVENTS, LONG, SERVER, TEXT, content, document, many, operation
from tests.support.browser import run_with_msw
from tests.support.generated import api, generate, record, ref, write
from tests.support.node import TIMEOUT, check_types, node_environment, node_modules, run_typescript

MAX_BUNDLE_BYTES = 4800
GUIDE = (Path(__file__).parents[3] / "docs/guides/typescript-client.md").read_text()
EXAMPLES = "".join(re.findall(r"```ts\n(.*?)```", GUIDE, re.S))
NODE = 'declare module "node:fs";\ndeclare module "node:stream";\n'
USE = """
import * as api from "./gen/fetch/index.js";
import type { Birth, Chunk, Pet } from "./gen/types/index.js";

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const is = <Expected>() =>
  <Actual>(_: Actual, ..._same: Same<Expected, Actual> extends true ? [] : [never]) => {};

const { pets, files } = api.createClient({ auth: { oauth: { clientId: "a", clientSecret: "b" } } });
for await (const chunk of await pets.chat({ body: { text: "a", stream: true } })) is<Chunk>()(chunk);
is<Pet>()(await pets.chat({ body: { text: "a" } }));
is<Pet>()(await api.chat({ body: { stream: false } }));
is<Pet | api.Stream<Chunk>>()(await api.chat({ body: { stream: Math.random() > 0.5 } }));
for await (const pet of pets.listPetsAll({ query: { kind: "cat" } })) is<Pet>()(pet);
for await (const page of api.byOffsetAll().pages()) is<Pet[]>()(page);
is<Blob>()(await api.getArchive());
is<Response>()(await files.download().raw());
await files.replace({ body: new Blob().stream() });
await api.addOrder({ body: { id: 1 } });
is<number | undefined>()((await api.getLimits().settled()).headers?.["X-Left"]);
is<Birth>()(await api.verifyWebhook("", new Headers(), ""));
// @ts-expect-error
await pets.chat({ body: { txet: "a", stream: true } });
"""
OPEN = """
import type { Pet } from "./types/index.js";

export const id = (pet: Pet): bigint => pet.id;
// @ts-expect-error: the server may have other kinds
export const kind = (pet: Required<Pet>): "cat" | "dog" => pet.kind;
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("output")
    write(generate(document(), ["fetch"]), folder / "gen")
    return folder


def test_calls_are_typed_under_the_strictest_settings_and_es2020(folder):
    for name, text in {"use.ts": USE, "guide.ts": EXAMPLES, "node.d.ts": NODE}.items():
        (folder / name).write_text(text)
    options = {"typescript": {"int64": "bigint", "open_enums": True}}
    write(generate(document(), ["fetch"], options=options), folder / "open")
    (folder / "open/use.ts").write_text(OPEN)
    strictest = {"exactOptionalPropertyTypes": True, "noUncheckedIndexedAccess": True}
    check_types(folder, "es2020", lib=["es2020", "dom"], declaration=True, **strictest)


@pytest.mark.parametrize("call", ["getPet({ path: { id: 1 } })", "listPets({ query: { kind: 'cat' } })"])
def test_a_browser_bundle_for_one_operation_is_small(folder, call):
    name = call.partition("(")[0]
    script = f"""
        import {{ configure, {name} }} from "./gen/fetch/index.js";
        configure({{ auth: {{ token: "t" }} }});
        console.log(await {call});"""
    command = [node_modules() / ".bin" / "esbuild", "--bundle", "--minify", "--format=esm"]
    options = {"input": script.encode(), "env": node_environment(), "timeout": TIMEOUT}
    assert len(subprocess.check_output(command, cwd=folder, **options)) <= MAX_BUNDLE_BYTES


def test_the_guide_s_examples_run(folder):
    answers = [
        {},
        {"json": {"data": [{"name": "Tom"}], "has_more": False}},
        {"type": EVENTS, "text": 'data: {"text":"Hi"}\n\n'},
        {"type": "image/png", "text": "PNG"},
        {},
        {"headers": {"X-Left": "3"}},
        {"json": {"access_token": "a"}},
    ]
    examples = EXAMPLES.replace('"https://pets.example/v1"', "scope.home")
    ending = 'console.log(scope.seen[4].body.includes("PNG"), scope.seen[7].headers.authorization);'
    script = f"{SERVER}scope.answers = {json.dumps(answers)};{examples}{ending}process.exit();"
    assert run_typescript(folder, script) == "Tom\nHi\n3\ntrue Bearer a\n"


def test_features_that_an_api_lacks_add_no_files():
    plain = api({}, {"/a": {"get": operation("getA", content(record(name=TEXT)))}})
    files = generate(plain | {"servers": [{"url": "https://a.example"}]}, ["fetch"]).files
    names = {path.removeprefix("fetch/") for path in files if path.startswith("fetch/")}
    assert names == {
        f"{name}.ts" for name in ["api", "client", "grouped", "index", "operations/pets", "transport", "wire"]
    }


def test_operations_keep_the_names_that_further_functions_would_have():
    names = {"/a": "createClient", "/b": "verifyWebhook", "/c": "listPetsAll"}
    described = document()
    described["paths"] |= {path: {"get": operation(name, content(TEXT))} for path, name in names.items()}
    text = b"".join(generate(described, ["fetch"]).files.values()).decode()
    for name in names.values():
        assert (text.count(f"function {name}("), text.count(f"function {name}_(")) == (1, 1)


def test_files_go_up_and_down_in_constant_memory(folder, tmp_path):
    size = 2**28
    with (tmp_path / "large").open("wb") as file:
        file.truncate(size)
    script = """
        import { createReadStream, createWriteStream, openAsBlob } from "node:fs";
        import { createServer } from "node:http";
        import { pipeline } from "node:stream/promises";
        import { setFlagsFromString } from "node:v8";
        import { runInNewContext } from "node:vm";
        import { createClient } from "./gen/fetch/index.js";

        setFlagsFromString("--expose-gc");
        const [collect, held] = [runInNewContext("gc"), []];
        async function* measured(chunks) {
          let count = 0;
          for await (const chunk of chunks) {
            const before = count;
            count += chunk.length;
            if (before < 0.9 * SIZE && count >= 0.9 * SIZE) {
              collect(), collect(), held.push(process.memoryUsage().arrayBuffers);
            }
            yield chunk;
          }
        }
        const server = createServer(async (request, response) => {
          if (request.method === "GET") return pipeline(createReadStream(PATH), response);
          await pipeline(request, measured, createWriteStream("/dev/null"));
          response.end(JSON.stringify({ id: Number(request.headers["content-length"]) }));
        });
        await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
        const { files } = createClient({ baseUrl: `http://127.0.0.1:${server.address().port}` });
        const { id } = await files.upload({ body: { file: await openAsBlob(PATH) } });
        await pipeline((await files.download().raw()).body, measured, createWriteStream("/dev/null"));
        console.log(JSON.stringify([id, held]));
        process.exit();"""
    constants = f"const [PATH, SIZE] = {json.dumps([str(tmp_path / 'large'), size])};"
    length, held = json.loads(run_typescript(folder, constants + script))
    assert size < length < size + 500
    assert len(held) == 2
    assert max(held) < size / 4


def test_bigints_pass_through_a_server_a_mock_and_a_form(tmp_path):
    def member(kind, amount):
        return record(kind={"const": kind}, amount=amount) | {"required": ["kind"]}

    entry = {"oneOf": [member("count", LONG | {"minimum": 0}), member("share", {"type": "number"})]}
    totals = {"type": "object", "additionalProperties": LONG}
    node = record(id=LONG, below=many(ref("Node")), entries=many(entry), totals=totals) | {"required": ["id"]}
    identifier = {"name": "id", "in": "path", "required": True, "schema": LONG}
    paths = {"/{id}": {"put": operation("put", content(ref("Node")), identifier, body=content(ref("Node")))}}
    options = {"typescript": {"int64": "bigint"}, "fetch": {"strict": True}}
    write(generate(api({"Node": node}, paths), ["hono", "msw", "react-form"], options=options), tmp_path)
    check_types(tmp_path)
    script = """
        import { deepStrictEqual } from "node:assert";
        import { getResponse } from "msw";
        import { put } from "./fetch/index.js";
        import { createApp } from "./hono/index.js";
        import { configureMocks, mockPut, sampleNode } from "./msw/index.js";

        const [big, baseUrl] = [2n ** 63n - 1n, "http://127.0.0.1"];
        const entries = [{ kind: "count", amount: 2n }, { kind: "share", amount: 2 }];
        const body = { id: 1n, below: [{ id: -big, entries }], totals: { a: big } };
        const app = createApp({
          services: { pets: { put: ({ path, body }) => ({ status: 200, body: { ...body, id: path.id } }) } },
        });
        const input = { path: { id: big }, body };
        deepStrictEqual(await put(input, { baseUrl, fetch: app.request }), { ...body, id: big });
        configureMocks({ baseUrl });
        const mocked = (url, init) => getResponse([mockPut({ data: body })], new Request(url, init));
        deepStrictEqual(await put(input, { baseUrl, fetch: mocked }), body);
        console.log(typeof sampleNode().id);"""
    assert run_with_msw(tmp_path, script) == "bigint\n"
