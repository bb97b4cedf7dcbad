"""Every generated client against every generated server, and against Prism as an independent judge."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import pytest

from tests.codegen.wire.calls import AWKWARD, calls, prepared, within_prisms_reach
from tests.support.daemons import free_port
from tests.support.generated import generate, write
from tests.support.node import WITH_REQUIRE, node_environment, node_modules

HERE = Path(__file__).parent
DOCUMENTS = {
    re.sub(r"\W", "_", f"v{version}_{name}"): f"{version}/json/{name}.json"
    for version, names in {
        "3.0": ["parameters-style", "file-uploads", "form-data", "security", "security-multiple"],
        "3.1": ["parameters-style", "security"],
    }.items()
    for name in names
}


@contextmanager
def serving(command, folder):
    """Yields a function that waits for the first address that it prints."""
    with subprocess.Popen(
        command, cwd=folder, env=node_environment(), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield lambda: next(
                found[0] for line in process.stdout if (found := re.search(r"http://[\d.]+:\d+", line))
            )
        finally:
            process.kill()


def bundle(folder, program, part, packages=DOCUMENTS):
    imports = "".join(f'import * as {name} from "./{name}/{part}/index.js";\n' for name in packages)
    names = f'const part = "{part}", packages = {{ {", ".join(packages)} }};\n'
    text = imports + names + (HERE / program).read_text()
    shutil.copy(HERE / "frameworks.mjs", folder)
    options = ["--bundle", "--format=esm", "--platform=node", "--log-level=error", f"--outfile={program}"]
    esbuild = node_modules() / ".bin/esbuild"
    subprocess.run(
        [esbuild, *options, WITH_REQUIRE],
        cwd=folder,
        env=node_environment(),
        input=text,
        text=True,
        check=True,
    )
    return ["node", program]


class Stack:
    """Clients and servers for all the documents."""

    def __init__(self, folder, adapt=lambda document: document):
        self.folder, self.documents = folder, {}
        for package, path in DOCUMENTS.items():
            text = (node_modules() / "@readme/oas-examples" / path).read_text()
            self.documents[package] = document = adapt(prepared(text))
            artifacts = generate(document, ["python-client", "fastapi", "fetch", "hono"])
            assert artifacts.manifest.issues == []
            write(artifacts, folder / package)
            (folder / f"{package}.json").write_text(json.dumps(document))
        self.clients = {
            "python": [sys.executable, HERE / "client.py"],
            "fetch": bundle(folder, "client.mjs", "fetch"),
        }

    def server(self, name):
        is_python = name == "fastapi"
        return (
            [sys.executable, HERE / "server.py", *DOCUMENTS]
            if is_python
            else bundle(self.folder, "server.mjs", "hono")
        )

    def calls(self, text, address):
        return [
            call | {"package": name, "address": address(name)}
            for name, document in self.documents.items()
            for call in calls(document, text)
        ]

    def refusals(self, client, made):
        options = {"cwd": self.folder, "env": node_environment(), "text": True, "timeout": 120}
        statuses = json.loads(
            subprocess.check_output(self.clients[client], input=json.dumps(made), **options)
        )
        return [
            (client, call["package"], call["route"], status)
            for call, status in zip(made, statuses, strict=True)
            if status != 204
        ]


def expected(call):
    given = dict(call["input"])
    arguments = {"body": given.pop("body")} if "body" in given else {}
    arguments |= {name: value for place in given.values() for name, value in place.items()}
    return {"id": call["id"], "arguments": arguments, "credentials": call["credentials"]}


def _letters(name):
    return re.sub("[^a-z0-9]", "", name.lower())


def in_any_case(call):
    return call | {
        part: {_letters(name): one for name, one in call[part].items()}
        for part in ("arguments", "credentials")
    }


@pytest.mark.parametrize("server", ["fastapi", "hono"])
def test_a_server_gets_exactly_what_either_client_was_given(tmp_path, server):
    stack = Stack(tmp_path)
    with serving(stack.server(server), tmp_path) as started:
        address = started()
        made = stack.calls(AWKWARD, lambda package: f"{address}/{package}")
        for client in stack.clients:
            assert stack.refusals(client, made) == []
            received = httpx2.get(f"{address}/received", trust_env=False).json()
            assert list(map(in_any_case, received)) == [in_any_case(expected(call)) for call in made]


def test_prism_accepts_the_requests_of_both_clients(tmp_path):
    stack = Stack(tmp_path, within_prisms_reach)
    prism = [node_modules() / ".bin/prism", "mock", "--errors", "--host", "127.0.0.1", "--port"]
    with ExitStack() as running:
        starts = {
            name: running.enter_context(serving([*prism, str(free_port()), f"{name}.json"], tmp_path))
            for name in DOCUMENTS
        }
        addresses = {name: started() for name, started in starts.items()}
        made = stack.calls("plain", addresses.get)
        for client in stack.clients:
            assert stack.refusals(client, made) == []

        # It does judge.
        anonymous = [call | {"credentials": {}} for call in made if call["route"] == "post /anything/basic"]
        assert ["401" in status for *_, status in stack.refusals("fetch", anonymous)] == [True, True]
        mistyped = [
            call | {"input": {"body": {"orderId": "seven"}}}
            for call in made
            if call["route"] == "post /anything/multipart-formdata"
        ]
        assert ["422" in status for *_, status in stack.refusals("fetch", mistyped)] == [True]
