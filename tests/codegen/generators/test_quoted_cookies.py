"""Servers remove the quotes around a cookie's value, and clients send no value that would lose its own."""

import json

import pytest

from retinue.codegen.document.model.settings import Names
from tests.support.generated import api, generate, run_python, write
from tests.support.node import run_typescript

COOKIES = {'a="b"': "b", "a=%22b%22": '"b"', 'a="': '"', 'a=""': ""}
PYTHON = """
import json, sys
from fastapi.testclient import TestClient
from gen.client import Client
from gen.server import create_app

class Service:
    def show(self, *, a, raw):
        seen.append(a)

seen = []
http = TestClient(create_app(default=Service()))
for cookie in json.load(sys.stdin):
    http.get("/", headers={"Cookie": cookie})
try:
    Client(base_url="http://testserver", http=http).default.show(raw='"b"')
except ValueError as error:
    print(json.dumps([seen, str(error)]))
"""
TYPESCRIPT = """
import { readFileSync } from "node:fs";
import { show } from "./gen/fetch/index.js";
import { createApp } from "./gen/hono/index.js";
const seen = [];
const handler = ({ cookies }) => (seen.push(cookies.a), { status: 204 });
const app = createApp({ services: { default: { show: handler } } });
for (const Cookie of JSON.parse(readFileSync(0, "utf8"))) await app.request("/", { headers: { Cookie } });
const options = { baseUrl: "http://localhost", fetch: app.request };
console.log(JSON.stringify([seen, await show({ cookies: { raw: '"b"' } }, options).catch(String)]));
"""


@pytest.mark.parametrize(
    ("generators", "run", "script"),
    [(["python-client", "fastapi"], run_python, PYTHON), (["fetch", "hono"], run_typescript, TYPESCRIPT)],
    ids=["python", "typescript"],
)
def test_the_quotes_are_no_part_of_the_value(tmp_path, generators, run, script):
    cookie = {"in": "cookie", "schema": {"type": "string"}}
    parameters = [cookie | {"name": "a"}, cookie | {"name": "raw", "style": "cookie"}]
    show = {"operationId": "show", "parameters": parameters, "responses": {"204": {}}}
    document = api(paths={"/": {"get": show}}, version="3.2.0")
    write(generate(document, generators, names=Names(untagged="default")), tmp_path / "gen")
    seen, error = json.loads(run(tmp_path, script, json.dumps(list(COOKIES))))
    assert seen == list(COOKIES.values())
    assert "`raw` is between quotes" in error
