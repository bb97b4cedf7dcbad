"""The functions, methods, hooks and mocks of GraphQL operations, against graphql-yoga."""

import asyncio
import sys
from importlib import import_module

import httpx2
import pytest

from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.pipeline import to_artifacts
from retinue.codegen.engine.settings import EngineSettings
from retinue.codegen.generators.registry import load_generator
from tests.support.generated import generate, write
from tests.support.node import check_types
from tests.support.node_console import node_console

SDL = """
type Pet { id: ID!  name: String!  age: Int }
type Query { pet(id: ID!): Pet  count: Int! }
type Mutation { rename(name: String!): Pet! }
type Subscription { born(names: [String!]!): Pet!  ticks: [Int!]! }
"""
DOCUMENTS = b"""
query Both($id: ID!) { total: count  pet(id: $id) { ...Named } }
query Aged { count  pet(id: "Old") { age } }
mutation Rename($name: String!) { rename(name: $name) { name } }
subscription Births($names: [String!]!) { newest: born(names: $names) { ...Named } }
fragment Named on Pet { name }
"""
PRELUDE = """
import "./require.mjs";
import { once } from "node:events";
import { createServer } from "node:http";
import { GraphQLError } from "graphql";
import { createSchema, createYoga, Repeater } from "graphql-yoga";
import { getResponse } from "msw";
import { createElement } from "react";
import { createRoot } from "react-dom/client";
import { QueryClient, skipToken } from "@tanstack/react-query";
import * as urql from "@urql/core";
import * as api from "./web/fetch/index.js";
import * as hooks from "./web/hooks/index.js";
import * as mocks from "./web/msw/index.js";
import * as own from "./web/own/fetch/index.js";
import * as ownHooks from "./web/own/hooks/index.js";
import * as ownMocks from "./web/own/msw/index.js";

const pet = (name) => ({ id: "1", name, age: name === "Old" ? "ancient" : 3 });
// The name "wait" keeps a subscription open until its client leaves, and "late" is sent after a pause.
const born = (_, { names }) => new Repeater(async (push, stop) => {
  for (const name of names) {
    if (name === "wait") return stop.then(() => server.emit("left"));
    if (name === "late") await new Promise((resolve) => setTimeout(resolve, 1200));
    await push(pet(name));
  }
  stop();
});
const resolvers = {
  Query: { pet: (_, { id }) => pet(id), count: () => 2 },
  Mutation: { rename: (_, { name }) => pet(name) },
  Subscription: {
    born: { subscribe: born, resolve: (pet) => pet },
    ticks: { subscribe: async function* () { yield { ticks: [1, 2] }; } },
  },
};
const names = [];
function onParams({ params, request }) {
  names.push(params.operationName);
  const extensions = { http: { status: 401 } };
  if (request.headers.has("stranger")) throw new GraphQLError("Who are you?", { extensions });
}
const schema = createSchema({ typeDefs: SDL, resolvers });
const yoga = createYoga({ schema, logging: false, plugins: [{ onParams }] });
const server = createServer((request, response) => {
  const { type, body, cut } = Object.fromEntries(new URL(request.url, "http://localhost").searchParams);
  if (!type) return yoga(request, response);
  response.writeHead(200, { "content-type": type });
  response.write(body, () => (cut ? response.socket.end() : response.end()));
}).listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${server.address().port}/graphql`;
for (const one of [api, own]) one.configure({ baseUrl: url });

async function outcome(call, pick = (item) => item.name) {
  const items = [];
  try {
    for await (const item of await call) items.push(pick(item));
    return [items, "complete"];
  } catch (error) {
    return [items, error.kind ?? String(error)];
  }
}

/** Mounts a component that draws nothing, and so needs no document. */
function mount(use) {
  globalThis.window ??= { HTMLIFrameElement: class {} };
  const ownerDocument = { addEventListener() {} };
  const root = createRoot({ nodeType: 1, tagName: "DIV", addEventListener() {}, ownerDocument });
  let result, notify;
  const Probe = ({ input }) => ((result = use(input)), notify?.(), null);
  return {
    render: (input) => ((result = undefined), root.render(createElement(Probe, { input }))),
    async until(holds) {
      while (!(result && holds(result))) await new Promise((resolve) => (notify = resolve));
      return result;
    },
    unmount: () => root.unmount(),
  };
}

async function mocked(handlers, work) {
  const send = async (...given) => (await getResponse(handlers, new Request(...given))) ?? fetch(...given);
  api.configure({ fetch: send });
  return work(send).finally(() => api.configure({ fetch: undefined }));
}
const scope = { api, hooks, mocks, urql, url, names, server, once, outcome, mount, mocked, skipToken };
Object.assign(scope, { own, ownHooks, ownMocks, QueryClient });
"""
USE = """
import { skipToken } from "@tanstack/react-query";
import { born, ticks } from "./fetch/index.js";
import { useBorn, useTicks } from "./hooks/index.js";
import { mockBorn, mockCount, mockPet } from "./msw/index.js";
import { both } from "./own/fetch/index.js";
import { useBirths } from "./own/hooks/index.js";
import { mockBoth } from "./own/msw/index.js";
const { data, error } = await both({ id: "1" }).settled();
(error?.kind === "graphql" ? error.data : data)?.total satisfies number | undefined;
useBirths({ names: [] }).data?.newest.name satisfies string | undefined;
mockBoth(({ variables }) => ({ data: { total: 1, pet: { name: `${variables.id}` } } }));
for await (const pet of await born({ names: [] })) pet.name satisfies string;
for await (const list of await ticks()) list satisfies number[];
useBorn(skipToken, { onData: (pet) => pet.name satisfies string }).data?.id satisfies string | undefined;
useTicks().error?.kind satisfies string | undefined;
mockPet(({ variables }) => ({ data: variables.id.length ? null : undefined, errors: [] }) as { data: null });
// @ts-expect-error
useBorn();
// @ts-expect-error
mockCount({ data: "2" });
// @ts-expect-error
mockBorn({ data: [{ name: 1 }] });
"""
EVENTS = "text/event-stream"
REX = 'event: next\ndata: {"data":{"born":{"__typename":"Pet","id":"1","name":"Rex","age":3}}}\n\n'
# What other servers send: the answer, the names that it gives, and how it ends.
ANSWERS = [
    ({"type": EVENTS, "body": f"{REX}event: complete\n\n{REX}"}, ["Rex"], "complete"),
    ({"type": EVENTS, "body": f"event: ping\ndata: 1\n\n{REX}event: complete\n"}, ["Rex"], "complete"),
    ({"type": EVENTS, "body": REX}, ["Rex"], "network"),
    ({"type": EVENTS, "body": REX, "cut": "1"}, ["Rex"], "network"),
    ({"type": EVENTS, "body": REX + REX[:30]}, ["Rex"], "network"),
    ({"type": EVENTS, "body": f"{REX}event: error\ndata: No.\n\n"}, ["Rex"], "stream"),
    ({"type": EVENTS, "body": 'event: next\ndata: {"data":null}\n\n'}, [], "response"),
    ({"type": "application/json", "body": '{"errors":[{"message":"No."}]}'}, [], "graphql"),
    ({"type": "text/html", "body": "<p>Sign in</p>"}, [], "response"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yoga")
    write(generate(SDL, ["fetch", "tanstack-query", "msw"]), folder / "web")
    write(generate(SDL, ["python-client"]), folder / "litter")
    sources = Sources("api", {"api": SDL.encode()}, documents={"pets.graphql": DOCUMENTS})
    for path, names in (("web/own", ["tanstack-query", "fetch", "msw"]), ("own_litter", ["python-client"])):
        write(to_artifacts(sources, EngineSettings(), list(map(load_generator, names))), folder / path)
    return folder


@pytest.fixture(scope="module")
def run(folder):
    (folder / "require.mjs").write_text(
        'import { createRequire } from "node:module"; globalThis.require = createRequire(import.meta.url);'
    )
    with node_console(folder, f"const SDL = `{SDL}`;{PRELUDE}") as console:
        yield console


@pytest.fixture(scope="module")
def url(run):
    return run("return url;")


@pytest.fixture(scope="module")
def sdk(folder):
    sys.path.insert(0, str(folder))
    yield import_module("litter.client")
    sys.path.remove(str(folder))


def in_python(sdk, address, names, **options):
    """What `outcome` gives in TypeScript."""
    kinds = {
        sdk.GraphQLError: "graphql",
        sdk.StreamError: "stream",
        sdk.InvalidResponseError: "response",
        httpx2.RemoteProtocolError: "network",
        httpx2.ReadTimeout: "timeout",
    }
    items = []
    with sdk.Client(address) as client:
        try:
            for pet in client.subscription.born(names=names, **options):
                items.append(pet.name)
        except tuple(kinds) as error:
            return [items, kinds[type(error)]]
    return [items, "complete"]


@pytest.mark.parametrize(
    ("names", "headers", "expected"),
    [
        (["Rex", "Tom"], {}, [["Rex", "Tom"], "complete"]),
        ([], {}, [[], "complete"]),
        (["Rex", "Old", "Tom"], {}, [["Rex"], "graphql"]),
        (["Rex"], {"stranger": "1"}, [[], "graphql"]),
    ],
)
def test_a_subscription_gives_its_events_until_it_completes_or_fails(run, sdk, url, names, headers, expected):
    code = "return outcome(api.born({ names: given }, { headers }));"
    assert run(code, given=names, headers=headers) == expected
    assert in_python(sdk, url, names, headers=headers) == expected


@pytest.mark.parametrize(("answer", "names", "end"), ANSWERS)
def test_only_the_event_complete_passes_for_an_end(run, sdk, url, answer, names, end):
    address = str(httpx2.URL(url, params=answer))
    assert run("return outcome(api.born({ names: [] }, { baseUrl }));", baseUrl=address) == [names, end]
    assert in_python(sdk, address, []) == [names, end]


def test_only_the_timeout_of_the_call_limits_the_silence_between_events(run, sdk, url):
    assert run("""
        const { born } = api.createClient({ baseUrl: url, timeout: 800 }).subscription;
        const calls = [born({ names: ["late"] }), born({ names: ["wait"] }, { timeout: 50 })];
        return Promise.all(calls.map((call) => outcome(call)));
    """) == [[["late"], "complete"], [[], "timeout"]]
    with sdk.Client(url, timeout=0.8) as client:
        assert [pet.name for pet in client.subscription.born(names=["late"])] == ["late"]
    assert in_python(sdk, url, ["wait"], timeout=0.05) == [[], "timeout"]


def test_leaving_the_loop_unsubscribes(run):
    assert (
        run("""
        const left = once(server, "left");
        for await (var pet of await api.born({ names: ["Rex", "wait"] })) break;
        return left.then(() => pet.name);
    """)
        == "Rex"
    )


def test_the_async_client_subscribes(sdk, url):
    async def ticks():
        async with sdk.AsyncClient(url) as client:
            return [one async for one in await client.subscription.ticks()]

    assert asyncio.run(ticks()) == [[1, 2]]


def test_the_hook_follows_its_input_and_unsubscribes(run):
    assert run("""
        const heard = [];
        const settings = { onData: (pet) => heard.push(pet.name), onError: ({ kind }) => heard.push(kind) };
        const { render, until, unmount } = mount((input) => hooks.useBorn(input, settings));
        render(skipToken);
        const idle = await until(() => true);
        render({ names: ["Rex", "Tom", "wait"] });
        const open = await until(({ data }) => data?.name === "Tom");
        const left = once(server, "left");
        render({ names: ["Max", "Old"] });
        const [changed, failed] = [await until(() => true), await until(({ error }) => error)];
        await left;
        failed.restart();
        await until(({ error }) => !error).then(() => until(({ error }) => error));
        render({ names: ["Bo"] });
        const over = await until(({ status }) => status === "complete");
        unmount();
        const states = [idle, open, changed, failed, over];
        return [heard, ...states.map((one) => `${one.status} ${one.data?.name}`)];
    """) == [
        ["Rex", "Tom", "Max", "graphql", "Max", "graphql", "Bo"],
        *("idle undefined", "open Tom", "connecting undefined", "error Max", "complete Bo"),
    ]


def test_mocks_answer_with_samples_or_what_they_are_given(run):
    assert run("""
        const pet = (name) => ({ ...mocks.sampleRenameResponse(), name });
        const errors = [{ message: "No." }];
        const handlers = [
          mocks.mockCount({ errors }, { once: true }),
          mocks.mockPet(({ variables }) => ({ data: variables.id === "0" ? null : pet(variables.id) })),
          mocks.mockBorn(({ variables }) => ({ data: variables.names.values().map(pet), errors })),
          ...mocks.handlers,
        ];
        return mocked(handlers, async () => [
          (await api.count().settled()).error.errors,
          typeof (await api.count()),
          [(await api.pet({ id: "Kit" })).name, await api.pet({ id: "0" })],
          await outcome(api.born({ names: ["A", "B"] })),
          await outcome(api.ticks(), Array.isArray),
        ]);
    """) == [[{"message": "No."}], "number", ["Kit", None], [["A", "B"], "graphql"], [[True], "complete"]]


def test_mocks_keep_to_the_configured_address(run):
    assert run("""
        mocks.configureMocks({ baseUrl: "/other" });
        const both = async () => [await api.count(), await api.count({}, { baseUrl: `${url}/../other` })];
        return mocked([mocks.mockCount({ data: 7 })], both).finally(() => mocks.configureMocks({}));
    """) == [2, 7]


def test_the_operations_that_a_user_wrote_give_all_their_data(run):
    assert run("""
        names.length = 0;
        return [
          await new QueryClient().fetchQuery(ownHooks.bothOptions({ id: "Rex" })),
          await own.rename({ name: "Tom" }),
          await own.aged().catch((error) => [error.message.split(":")[0], error.data]),
          await outcome(own.births({ names: ["Kit"] }), (item) => item),
          names,
        ];
    """) == [
        {"total": 2, "pet": {"name": "Rex"}},
        {"rename": {"name": "Tom"}},
        ["Aged", {"count": 2, "pet": {"age": None}}],
        [[{"newest": {"name": "Kit"}}], "complete"],
        ["Both", "Rename", "Aged", "Births"],
    ]


def test_they_are_python_methods_too(run, sdk, url):
    own = import_module("own_litter.client")
    run("names.length = 0;")
    with own.Client(url) as client:
        both = client.query.both(id="Rex")
        assert (both.total, both.pet.name) == (2, "Rex")
        assert [one.newest.name for one in client.subscription.births(names=["Kit"])] == ["Kit"]
        with pytest.raises(own.GraphQLError, match="Aged failed"):
            client.query.aged()
    assert run("return names;") == ["Both", "Births", "Aged"]


def test_their_mocks_answer_any_client_by_the_name_of_the_operation(run):
    assert run("""
        const answer = ({ variables }) => ({ data: { total: 9, pet: { name: variables.id } } });
        return mocked([ownMocks.mockBoth(answer), ...ownMocks.handlers], async (fetch) => {
          const client = new urql.Client({ url, fetch, exchanges: [urql.fetchExchange] });
          return [
            (await client.query("query Both($id: ID!) { total: count }", { id: "Kit" })).data,
            Object.keys(await own.aged({}, { fetch })),
            await outcome(own.births({ names: [] }, { fetch }), Object.keys),
          ];
        });
    """) == [{"total": 9, "pet": {"name": "Kit"}}, ["count", "pet"], [[["newest"]], "complete"]]


def test_all_of_it_is_typed(folder):
    (folder / "web" / "use.ts").write_text(USE)
    check_types(folder / "web", skipLibCheck=True)
