"""Zod and Valibot in the generators that validate, with string formats and dates."""

import json
import subprocess

import pytest

from retinue.codegen.document.model.settings import OwnType, OwnTypes
from tests.codegen.generators.fetch_api import EVENTS, LONG, TEXT, content, many, operation
from tests.support.browser import run_with_msw
from tests.support.generated import REFUSED, api, generate, record, ref, verdicts, write
from tests.support.node import TIMEOUT, check_types, node_environment, node_modules, run_typescript

LIBRARIES = ("valibot", "zod")
BOTH = pytest.mark.parametrize("library", LIBRARIES)
MAX_BUNDLE_BYTES = 20_000
FORMATS = {
    "byte": (["", "YQ==", "YWI="], ["YQ", "Y===", "a b="]),
    "date": (["2024-02-29"], ["2023-02-29", "2024-13-01", "2024-1-01", "2024-01-01T00:00:00Z"]),
    "date-time": (
        ["2024-02-29T09:30:00Z", "2024-02-29t09:30:00.123456+01:00", "1998-12-31T15:59:60-08:00"],
        ["2024-02-29T09:30:00", "2024-02-30T09:30:00Z", "2024-02-29T24:00:00Z", "1998-12-31T23:58:60Z"],
    ),
    "duration": (["P1DT12H", "P2W", "PT0.5S"], ["P", "P1DT", "PT1D", "P1Y2W"]),
    "email": (["a.b+c@d.example", '"a b"@c', "a@[IPv6:::1]"], ["a", "@a", "a..b@c", "a@b..c", "a@b\n"]),
    "hostname": (["a", "a-1.example"], ["", "-a", "a_b", "a" * 64]),
    "ipv4": (["192.0.2.255"], ["192.0.2.256", "192.0.02.1", "1.2.3", "1.2.3.4."]),
    "ipv6": (["::", "2001:db8::1", "::ffff:192.0.2.1", "1:2:3:4:5:6:7:8"], ["1::2::3", ":1", "::g", "1:2"]),
    "time": (["09:30:00Z", "23:59:60Z"], ["09:30:00", "09:30Z", "09:30:00+24:00"]),
    "uri": (["https://a@[::1]:80/b?c#d", "urn:a:b"], ["/a", "https://a/b c", "https://a/%g", "1a:b"]),
    "uri-reference": (["", "../a?b", "//a.example"], ["a\\b", "#a#b"]),
    "uuid": (["2EB8AA08-aa98-01ea-04aa-73b441d16380"], ["2eb8aa08aa9811eab4aa73b441d16380"]),
    "unheard-of": (["anything"], []),
}
MOMENT = TEXT | {"format": "date-time"}
SCHEMAS = {
    **{f"Format{number}": TEXT | {"format": name} for number, name in enumerate(FORMATS)},
    "Node": record(id=LONG, below=many(ref("Node"))),
    "Visit": {
        "allOf": [
            ref("Node"),
            record(at=MOMENT, day=TEXT | {"format": "date"}, earlier=many(MOMENT) | {"uniqueItems": True}),
            {"required": ["at"]},
        ]
    },
    "Span": record(start=MOMENT) | {"not": record(start=TEXT | {"pattern": "^19"})},
    "Card": record(number=TEXT | {"pattern": r"^\d{4}$"}, name=TEXT | {"minLength": 2})
    | {"required": ["name"]},
    "Bank": record(iban=TEXT, name=TEXT | {"maxLength": 0}) | {"required": ["iban"]},
    "Counts": {"type": "object", "additionalProperties": {"type": "integer"}},
    "Closed": record(a=TEXT) | {"additionalProperties": False},
    "Slug": TEXT | {"minLength": 2},
    "Odd": record(__proto__=record(a=TEXT)),
}
SINCE = {"name": "since", "in": "query", "schema": MOMENT}
STREAM = {"description": "", "content": {EVENTS: {"schema": ref("Visit")}}}
PATHS = {
    "/visits": {
        "put": operation("put", content(ref("Visit")), SINCE, body=content(ref("Visit"))),
        "get": {"operationId": "follow", "responses": {"200": STREAM}},
    },
    "/now": {"get": operation("now", content(MOMENT))},
    "/pay": {"post": operation("pay", content(TEXT), body=content({"oneOf": [ref("Card"), ref("Bank")]}))},
}
WEBHOOKS = {"visited": {"post": {"requestBody": content(ref("Visit"))}}}
OWN = {
    "valibot": 'import * as v from "valibot"; export const Slug = v.pipe(v.string(), v.startsWith("s"));',
    "zod": 'import * as z from "zod"; export const Slug = z.string().startsWith("s");',
}
USE = """
import { put } from "./fetch/index.js";
import { mockPut } from "./msw/index.js";
import type { Visit } from "./types/index.js";
import { VisitSchema } from "./LIBRARY/index.js";

export const at: Date = (await put({ query: { since: new Date() }, body: { at: new Date() } })).at;
type Parsed = NonNullable<(typeof VisitSchema)["~standard"]["types"]>["output"];
export const parsed = (value: Parsed): Visit => value;
// @ts-expect-error
export const text: Visit = { at: "2024-01-01T00:00:00Z" };
mockPut(async ({ request }) => void (await request.json()).at.toLowerCase());
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """For each library, a stack with dates, and the schemas alone with formats."""
    folder = tmp_path_factory.mktemp("validators")
    document = api(SCHEMAS, PATHS) | {"webhooks": WEBHOOKS}
    for library in LIBRARIES:
        options = {"typescript": {"dates": True, "int64": "bigint"}, "fetch": {"strict": True}}
        stack = generate(
            document, [library, "fetch", "express", "hono", "msw", "react-form"], options=options
        )
        assert {one.name for one in stack.manifest.libraries} & {*LIBRARIES} == {library}
        write(stack, folder / library)
        (folder / library / "use.ts").write_text(USE.replace("LIBRARY", library))
        types = OwnTypes(models={"Slug": OwnType(**{library: "./own.js#Slug"})})
        alone = generate(document, [library], options={library: {"formats": True}}, types=types)
        write(alone, folder / f"{library}_alone")
        (folder / f"{library}_alone/own.ts").write_text(OWN[library])
    return folder


def test_the_output_passes_tsc(folder):
    check_types(folder, "es2022", declaration=True, noUncheckedIndexedAccess=True)


@BOTH
def test_formats_own_schemas_and_inherited_names_are_checked(folder, library):
    trials = [
        (f"Format{number}", value, value in valid)
        for number, (valid, invalid) in enumerate(FORMATS.values())
        for value in valid + invalid
    ]
    trials += [("Slug", "so", True), ("Slug", "no", False), ("Slug", "s", False), ("Counts", [], False)]
    if library == "valibot":
        trials += [("Odd", {"__proto__": {"a": "b"}}, True), ("Odd", {"__proto__": 1}, False)]
    for key in ("constructor", "prototype"):
        trials += [("Counts", {key: 1}, True), ("Counts", {key: "a"}, False), ("Closed", {key: 1}, False)]
        trials += [("Card", {"name": "Al", key: 1}, True)]
    found = verdicts(library, folder, [(f"{library}_alone", name, value) for name, value, _ in trials])
    assert list(zip(trials, found, strict=True)) == [(one, [one[1]] if one[2] else REFUSED) for one in trials]


@BOTH
def test_dates_pass_through_a_client_a_server_and_a_mock(folder, library):
    script = f"""
        import {{ deepStrictEqual as same, rejects }} from "node:assert";
        import {{ getResponse }} from "msw";
        import {{ follow, now, parseUnverifiedWebhook, pay, put }} from "./fetch/index.js";
        import {{ createApp }} from "./hono/index.js";
        import {{ configureMocks, mockPut, sampleVisit }} from "./msw/index.js";
        import {{ SpanSchema }} from "./{library}/index.js";

        const [baseUrl, since] = ["http://127.0.0.1", new Date(5)];
        const earlier = [new Date(1), new Date(2)];
        const body = {{ id: 2n ** 60n, at: new Date(0), day: "2024-02-29", earlier }};
        function handle({{ query, body: given }}) {{
          same([query.since, given], [since, body]);
          return {{ status: 200, body: given }};
        }}
        const served = {{ baseUrl, fetch: createApp({{ services: {{ pets: {{ put: handle }} }} }}).request }};
        same(await put({{ query: {{ since }}, body }}, served), body);
        const init = {{ method: "PUT", headers: {{ "Content-Type": "application/json" }} }};
        const refusal = await served.fetch("/visits", {{ ...init, body: '{{"at": "2024-01-01T00:00:00"}}' }});
        same([refusal.status, (await refusal.json()).issues[0].path], [422, ["body", "at"]]);
        await rejects(put({{ body: {{ at: new Date(NaN) }} }}, served), {{ kind: "request" }});
        const {{ error }} = await pay({{ body: {{ name: "Al", number: "secret" }} }}, served).settled();
        const said = JSON.stringify([error.message, error.issues]);
        same([error.kind, said.includes("secret")], ["request", false]);

        const answer = (text, type = "application/json") =>
          ({{ baseUrl, fetch: async () => new Response(text, {{ headers: {{ "Content-Type": type }} }}) }});
        const fine = await now(undefined, answer('"2024-01-01T01:00:00.123456+01:00"'));
        same([fine.getTime(), fine.toJSON()], [Date.UTC(2024, 0, 1) + 123, "2024-01-01T00:00:00.123456Z"]);
        same(await now(undefined, answer('"2024-01-01T00:00:00"')), new Date(Date.UTC(2024, 0, 1)));
        await rejects(now(undefined, answer('"2024-02-30T00:00:00Z"')), {{ kind: "response" }});
        const [text, items] = ['{{"at": "1970-01-01T00:00:00Z"}}', []];
        const stream = await follow(undefined, answer(`data: ${{text}}\\n\\n`, "{EVENTS}"));
        for await (const item of stream) items.push(item);
        same([...items, parseUnverifiedWebhook(text)], [{{ at: body.at }}, {{ at: body.at }}]);

        const fits = (start) => !SpanSchema["~standard"].validate({{ start }}).issues;
        same([fits("2000-01-01T00:00:00Z"), fits("1999-01-01T00:00:00Z")], [true, false]);
        configureMocks({{ baseUrl }});
        const mocked = (url, init) => getResponse([mockPut()], new Request(url, init));
        same(await put({{ body }}, {{ baseUrl, fetch: mocked }}), sampleVisit());
        console.log(sampleVisit().at instanceof Date);"""
    assert run_with_msw(folder / library, script) == "true\n"


@BOTH
def test_a_form_puts_the_same_words_at_the_same_controls(folder, library):
    schema = "adapted(PayBodySchema)" if library == "valibot" else "PayBodySchema"
    script = f"""
        import {{ resolver }} from "./forms/validation.js";
        import {{ adapted }} from "../valibot/valibot/adapter.js";
        import {{ PayBodySchema }} from "./{library}/operations/pets.js";

        const text = (name) => ({{ kind: "text", name }});
        const card = {{ kind: "group", fields: [text("number"), text("name")] }};
        const check = resolver({{ kind: "variants", variants: [card] }}, {schema});
        function messages(f0, f1) {{
          const {{ errors }} = check({{ body: {{ chosen: "0", v0: {{ f0, f1 }} }} }});
          return Object.entries(errors.body?.v0 ?? {{}}).map(([at, error]) => [at, error.message]);
        }}
        console.log(JSON.stringify([messages("1", "A"), messages("1234", ""), messages("1234", "Al")]));"""
    assert json.loads(run_typescript(folder / library, script)) == [
        [["f0", "This is not in the right format."], ["f1", "Enter at least 2 characters."]],
        [["f1", "This is required."]],
        [],
    ]


def test_a_bundle_with_valibot_holds_only_the_schemas_of_its_operation(tmp_path):
    others = {f"Other{n}": record(unused=TEXT, size={"type": "number"}) for n in range(50)}
    paths = {
        f"/{name}": {"put": operation(name, content(ref(name)), body=content(ref(name)))} for name in others
    }
    document = api(SCHEMAS | others, PATHS | paths)
    write(generate(document, ["fetch", "valibot"], options={"fetch": {"strict": True}}), tmp_path)
    script = b'import { pay } from "./fetch/index.js"; console.log(await pay({ body: { name: "Al" } }));'
    command = [node_modules() / ".bin" / "esbuild", "--bundle", "--minify", "--format=esm"]
    bundle = subprocess.check_output(
        command, cwd=tmp_path, input=script, env=node_environment(), timeout=TIMEOUT
    )
    assert b"iban" in bundle and b"unused" not in bundle
    assert len(bundle) < MAX_BUNDLE_BYTES
