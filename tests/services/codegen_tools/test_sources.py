"""Overlays, credentials, GraphQL endpoints and commands, as a user and an agent meet them."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import graphql
import pytest

from retinue.codegen.runner import limits
from retinue.services.sync.generated.protected_files import ProtectedFiles
from retinue.services.sync.spec import ApiPaths
from tests.support.loopback import serve_http
from tests.support.waiting import wait_until

GENERATE = ("generate", {})
PET = "out/models/pet.py"
SECRET = "dummy-0123456789"
OVERLAY = """\
overlay: 1.0.0
info: {title: Fixes, version: "1"}
actions:
  - target: $.components.schemas.Pet.properties
    update:
      colour: {type: string}
      age: {type: number}
"""
APP = """\
from fastapi import FastAPI
from pydantic import BaseModel

class Pet(BaseModel):
    age: int

app = FastAPI(servers=[{"url": "http://127.0.0.1:1"}])

@app.get("/pet")
def pet() -> Pet: ...
"""
PRINT_APP = "python -c 'import json, main; print(json.dumps(main.app.openapi()))'"


def use_command(project, command, more="", rest=""):
    source = f"source = {{ command = {json.dumps(command)}{more} }}"
    project.write("retinue.toml", f'[apis.pets]\n{source}\ngenerators = ["pydantic"]\noutput = "out"\n{rest}')


@contextmanager
def serving(answer):
    """Serve `answer(handler, body)`, which gives a status and a text. A redirect's text is its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(f"{self.command} {self.path}\n{self.headers}")
            status, text = answer(self, self.rfile.read(int(self.headers.get("content-length", 0))))
            self.send_response(status)
            if status == 302:
                self.send_header("location", text)
            self.end_headers()
            self.wfile.write(text.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with serve_http(Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        yield server


def give_credential(project, *origins, how=""):
    project.environ["SHOP_TOKEN"] = SECRET
    tables = (
        f'[credentials.c{n}]\norigin = "{o}"\nenv = "SHOP_TOKEN"\n{how}\n' for n, o in enumerate(origins)
    )
    project.configure("".join(tables))


def test_an_overlay_is_applied_traced_checked_and_protected(pets, project):
    pets.configure('overlays = ["fixes/a.yaml"]')
    project.write("fixes/a.yaml", OVERLAY)
    project.run("generate", "--maps")
    pointers = [
        project.json("trace", f"{PET}:{pets.line_of(PET, f'    {field}:')}")["pointer"]
        for field in ("name", "colour", "age")
    ]
    update = "fixes/a.yaml#/actions/0/update"
    assert pointers == ["/components/schemas/Pet/properties/name", f"{update}/colour", f"{update}/age/type"]
    traced = pets.results(("trace", {"path": PET, "line": pets.line_of(PET, "    colour:")}))[0]
    assert "fixes/a.yaml:6 " in traced
    protected = ProtectedFiles.find(project.root, [ApiPaths("api.yaml", "out", ("fixes/a.yaml",))])
    assert set(protected.schemas) == {"api.yaml", "fixes/a.yaml"}

    project.write("fixes/a.yaml", OVERLAY.replace("colour", "shade"))
    project.run("generate", "--check", "--maps", code=1)
    project.write("fixes/a.yaml", OVERLAY.replace(".Pet.", ".Pets."))
    assert "fixes/a.yaml#/actions/0: Line 4: " in project.run("generate", code=1).stderr
    assert "colour" in project.read(PET)
    pets.configure('overlays = ["../a.yaml"]')
    assert "`apis.pets.overlays`: this must be a path inside" in project.run("generate", code=2).stderr


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_issues_lead_to_the_users_files_in_swagger_after_a_list_shifts(project, encoding, end):
    parameters = [{"name": "debug", "in": "query", "type": "string"}, {"$ref": "#/parameters/no"}]
    paths = {"/a": {"get": {"parameters": parameters, "responses": {}}}}
    project.write("api.json", json.dumps({"swagger": "2.0", "paths": paths, "definitions": {}}))
    project.write("toy.yaml", "type: string")
    overlay = """overlay: 1.1.0
actions:
  - {target: "$..parameters[?match(@.name, 'deb.*')]", remove: true}
  - {target: $.definitions, update: {Bad: {$ref: "#/no"}, Toy: {$ref: toy.yaml}}}
"""
    project.write("fix.yaml", overlay.replace("\n", end).encode(encoding))
    done = project.json("convert", "api.json", "--overlay", "fix.yaml", code=1)
    assert done["document"]["components"]["schemas"]["Toy"] == {"type": "string"}
    locations = {issue["location"] for issue in done["issues"]}
    assert locations == {"/paths/~1a/get/parameters/1", "fix.yaml#/actions/1/update/Bad"}


def test_a_sync_reports_a_change_to_what_an_overlay_added(pets, project):
    pets.configure('overlays = ["fix.yaml"]')
    overlay = "{overlay: 1.0.0, actions: [{target: $.components.schemas, update: {Bowl: %s}}]}"
    project.write("fix.yaml", overlay % "{properties: {size: {type: string}}}")
    project.run("generate")
    project.commit()
    project.write("fix.yaml", overlay % "{properties: {size: {type: integer}}}")
    (api,) = project.json("sync")["apis"]
    assert [each["location"] for each in api["changes"]] == [
        "fix.yaml#/actions/0/update/Bowl/properties/size"
    ]
    assert "Bowl" in [each["name"] for each in api["definitions"]]


def test_an_overlay_is_watched(pets, project):
    project.write("fix.yaml", OVERLAY)
    with project.start(
        "generate", "api.yaml", "-g", "pydantic", "-o", "out", "--overlay", "fix.yaml", "--watch"
    ):
        wait_until(lambda: "colour" in (project.read(PET) or ""))
        project.write("fix.yaml", OVERLAY.replace("colour", "shade"))
        wait_until(lambda: "shade" in (project.read(PET) or ""))


@pytest.mark.parametrize("how", ["", 'header = "X-Key"', 'query = "key"'])
def test_a_credential_goes_only_to_the_sources_origin_and_is_kept_nowhere(pets, project, how):
    def answer(request, _):
        path, _, query = request.path.partition("?")
        if SECRET not in f"{request.headers}{query}":
            return 401, ""
        if path == "/moved.yaml":
            return 302, f"{other.url}/moved.yaml?{query}"
        more = f"{{$ref: moved.yaml}}\n    Far: {{$ref: '{other.url}/far.yaml'}}"
        schema = pets.schema.replace("Toy: {type: string}", f"Toy: {more}")
        return 200, schema.replace("type: object", f"description: For {SECRET}")

    with serving(lambda *_: (200, "type: string")) as other, serving(answer) as own:
        command = ("generate", f"{own.url}/api.yaml", "-g", "pydantic", "-o", "out")
        if not how:
            assert f"add [credentials.NAME] for {own.url}" in project.run(*command, code=1).stderr
        give_credential(project, own.url, other.url, how=how)
        project.run(*command)
    assert len(other.asked) == 2
    assert SECRET not in str(other.asked)
    assert "HIDDEN_SHOP_TOKEN" in project.read(PET)
    files = [path for top in (project.root, project.home) for path in top.rglob("*") if path.is_file()]
    assert [path for path in files if SECRET.encode() in path.read_bytes()] == []


def test_an_endpoint_is_introspected_for_a_user_a_sync_and_an_agent(pets, project):
    schema, rules = graphql.build_schema("type Query { pet: Pet } type Pet { age: Int }"), []

    def answer(request, body):
        if request.headers["authorization"] != f"Bearer {SECRET}":
            return 401, ""
        if request.command == "GET":
            return 405, ""
        query = json.loads(body)["query"]
        errors = [each.formatted for each in graphql.validate(schema, graphql.parse(query), rules)]
        if "isOneOf" in query:
            errors.append({"message": 'Cannot query field "isOneOf" on type "__Type".'})
        result = {"errors": errors} if errors else graphql.graphql_sync(schema, query).formatted
        return 400 if errors else 200, json.dumps(result)

    project.environ["RETINUE_TRUST"] = "1"
    online = ("--allow", "write", "--allow", "network")
    with serving(answer) as server:
        give_credential(project, server.url)
        pets.configure(source=f"{server.url}/v1")
        assert pets.results(GENERATE, flags=online)[0].startswith("out: generated.")
        project.run("sync")
        pets.configure(f'[policy]\ndeny = ["http POST {server.url}"]', source=f"{server.url}/v1")
        assert "not allowed" in pets.results(GENERATE, flags=online)[0]
        rules.append(graphql.NoSchemaIntrospectionCustomRule)
        assert "introspection is off" in project.run("generate", code=1).stderr
    assert "age" in project.read(PET)


def test_a_fastapi_apps_schema_comes_from_a_command_once_trusted(pets, project):
    project.write("main.py", APP)
    project.write("fix.yaml", OVERLAY)
    use_command(project, PRINT_APP, rest='overlays = ["fix.yaml"]')
    assert "`apis.pets.source` is a command" in project.run("generate", code=2).stderr
    project.run("trust")
    assert "needs approval" in pets.results(GENERATE)[0]
    flags = ("--allow", "write", "--allow", "exec", "--api", "pets")
    assert pets.results(GENERATE, flags=flags)[0].startswith("out: generated.")
    assert "colour" in project.read(PET)
    project.write("main.py", APP.replace("age: int", "age: int\n    legs: int"))
    project.run("sync")
    assert "legs" in project.read(PET)
    project.configure('[policy]\ndeny = ["exec python"]')
    assert "policy denies" in project.run("ask", "coder", "Go", "--api", "pets", code=2).stderr


def test_a_command_gets_only_the_variables_that_the_user_grants(pets, project):
    project.environ |= {"RETINUE_TRUST": "1", "GRANTED": "legs", "OTHER": "s"}
    project.configure(f'[workspaces."{project.root}"]\nenv = ["GRANTED"]')
    use_command(project, """sh -c 'sed "s/age/$GRANTED$OTHER/" api.yaml'""")
    project.run("generate")
    assert "    legs: " in project.read(PET)


@pytest.mark.parametrize(
    ("command", "more", "message"),
    [
        ('python -c \'open("made", "w")\'', "", "status 1. Its stderr ends: Traceback"),
        ("sleep 600", ", seconds = 0.2", "took more than 0.2 seconds"),
        ("yes", "", "printed too much"),
        ("true", "", "printed nothing"),
        ("no-such-program", "", "cannot start `no-such-program`"),
    ],
)
def test_a_failing_command_is_an_error_with_its_place_and_the_output_stays(
    pets, project, command, more, message
):
    project.run("generate")
    use_command(project, command, more)
    project.environ["RETINUE_TRUST"] = "1"
    if command == "yes":
        project.override_limits(limits, DOCUMENT_BYTES=100_000)
    (issue,) = project.json("generate", code=1)["issues"]
    assert issue["message"].startswith("retinue.toml:2: `apis.pets.source`: the command ")
    assert message in issue["message"]
    assert "age" in project.read(PET)
    assert project.read("made") is None
