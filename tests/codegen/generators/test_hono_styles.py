"""Whatever the generated client agrees to send, the generated server reads back unchanged."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.codegen.document.model.settings import Names
from tests.support.generated import api, generate, record, write
from tests.support.node_console import node_console

TEXT = {"type": "string"}
WORDS = st.text("ab1 ,.;=&|+%/?#[]\"'\\é😀\n", min_size=1, max_size=5)
KEYS = WORDS | st.sampled_from(["constructor", "toString", "0"])
NUMBERS = st.floats(-1e9, 1e9) | st.integers(-(2**53) + 1, 2**53 - 1)
KINDS = {
    "Text": (TEXT, WORDS),
    "Number": ({"type": "number"}, NUMBERS),
    "Texts": ({"type": "array", "items": TEXT}, st.lists(WORDS, min_size=1, max_size=3)),
    "Numbers": ({"type": "array", "items": {"type": "number"}}, st.lists(NUMBERS, min_size=1, max_size=3)),
    "Record": (
        record(on={"type": "boolean"}, name=TEXT, ids={"type": "array", "items": {"type": "number"}}),
        st.fixed_dictionaries(
            {"on": st.booleans()}, optional={"name": WORDS, "ids": st.lists(NUMBERS, min_size=1, max_size=2)}
        ),
    ),
    "Map": (
        {"type": "object", "additionalProperties": TEXT},
        st.dictionaries(KEYS, WORDS, min_size=1, max_size=3),
    ),
}
STYLES = {
    "path": ["simple", "label", "matrix"],
    "query": ["form", "spaceDelimited", "pipeDelimited", "deepObject"],
    "header": ["simple"],
    "cookie": ["form"],
    "body": ["form", "pipeDelimited", "deepObject"],
}
CASES = [(place, style, explode) for place in STYLES for style in STYLES[place] for explode in (False, True)]
# All that a client may refuse, by the characters that make it do so.
UNWRITABLE = {"spaceDelimited": " ", "pipeDelimited": "|", "deepObject": "[]"}
PRELUDE = """
import { serve } from "@hono/node-server";
import * as api from "./fetch/index.js";
import { createApp } from "./hono/index.js";

const echo = (request) => ({ status: 200, body: request });
const app = createApp({ services: { default: new Proxy({}, { get: () => echo }) } });
const options = { fetch: app.fetch, hostname: "127.0.0.1", port: 0 };
const { port } = await new Promise((resolve) => serve(options, resolve));
api.configure({ baseUrl: `http://127.0.0.1:${port}` });
const scope = { api };
"""


def name_of(place, style, explode, kind):
    return f"{place}{style.title()}{explode}{kind}"


def operation(place, style, explode, kind):
    how, schema = {"style": style, "explode": explode}, KINDS[kind][0]
    form = {"application/x-www-form-urlencoded": {"schema": record(color=schema), "encoding": {"color": how}}}
    parameters = [{"name": "color", "in": place, "schema": schema, **how}]
    return {
        "operationId": name_of(place, style, explode, kind),
        "responses": {"200": {"content": {"application/json": {}}}},
        **({"requestBody": {"content": form}} if place == "body" else {"parameters": parameters}),
    }


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("styles")
    paths = {
        f"/{name_of(*case, kind)}" + "/{color}" * (case[0] == "path"): {"post": operation(*case, kind)}
        for case in CASES
        for kind in KINDS
    }
    write(generate(api({}, paths), ["fetch", "hono"], names=Names(untagged="default")), folder)
    with node_console(folder, PRELUDE) as console:
        yield console


def may_refuse(place, style, color):
    if place == "path":
        return color in (".", "..", ["."], [".."])
    parts = (
        [*color, *color.values()]
        if isinstance(color, dict)
        else color
        if isinstance(color, list)
        else [color]
    )
    unwritable = ", =é😀\n" if place == "header" else UNWRITABLE.get(style, "")
    texts = [part if isinstance(part, str) else str(part) for part in parts]
    return any(mark in text for text in texts for mark in unwritable)


@settings(max_examples=8, deadline=None)
@given(colors=st.fixed_dictionaries({kind: values for kind, (_, values) in KINDS.items()}))
def test_every_style_round_trips(run, colors):
    trials = [(case, kind) for case in CASES for kind in KINDS]
    groups = {"header": "headers", "cookie": "cookies"}
    outcomes = run(
        """
        const outcomes = [];
        for (const [name, group, color] of calls) {
          const { data, error } = await api[name]({ [group]: { color } }).settled();
          outcomes.push(data ? data[group] : error.kind);
        }
        return outcomes;""",
        calls=[(name_of(*case, kind), groups.get(case[0], case[0]), colors[kind]) for case, kind in trials],
    )
    for (case, kind), outcome in zip(trials, outcomes, strict=True):
        if not (outcome == "request" and may_refuse(*case[:2], colors[kind])):
            assert outcome == {"color": colors[kind]}, case
