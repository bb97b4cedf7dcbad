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
from tests.support.project import finish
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


def write_overlay(project, target, update):
    project.write("fix.yaml", f"overlay: 1.1.0\nactions:\n- target: {target}\n  update: {update}\n")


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
            if SECRET in str(self.headers):
                self.send_header("set-cookie", "session=signed-in; Path=/")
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
    assert done["document"] is None
    locations = {issue["location"] for issue in done["issues"]}
    assert locations == {"/paths/~1a/get/parameters/1", "fix.yaml#/actions/1/update/Bad"}
    project.write(
        "fix.yaml", overlay.replace('Bad: {$ref: "#/no"}, ', "").replace("\n", end).encode(encoding)
    )
    done = project.json("convert", "api.json", "--overlay", "fix.yaml", code=1)
    assert done["document"]["components"]["schemas"]["Toy"] == {"type": "string"}


@pytest.mark.parametrize(
    ("update", "place"),
    [('{k: {$ref: "#/no"}}', "k"), ("{k: {$ref: no.yaml}}", "k"), ('{age: {$ref: "#/no"}}', "age/$ref")],
)
def test_an_error_in_an_overlay_leaves_the_output_as_it_was(pets, project, update, place):
    project.environ["RETINUE_TRUST"] = "1"
    reply = "{'200': {content: {application/json: {schema: {$ref: '#/components/schemas/Pet'}}}}}"
    project.write(
        "api.yaml", pets.schema.replace("paths: {}", f"paths:\n /a:\n  get:\n   responses: {reply}")
    )
    project.run("generate")
    pets.configure('overlays = ["fix.yaml"]')
    write_overlay(project, "$.components.schemas.Pet.properties", update)
    before, place = pets.snapshot(), f"fix.yaml#/actions/0/update/{place}"
    for _ in ("cold", "again"):
        assert place in project.run("generate", code=1).stderr
    assert place in project.json("sync", code=1)["apis"][0]["error"]
    assert "fix.yaml" in pets.results(GENERATE)[0]
    assert place in project.run("mcp", "--api", "pets", input="", code=2).stderr
    assert pets.snapshot() == before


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


def test_only_the_origins_own_references_are_signed(pets, project):
    def answer(request, _):
        if request.path == "/away":
            return 302, f"{other.url}/back"
        return 200, {
            "/api": pets.schema.replace("Toy: {type: string}", "Toy: {$ref: a}\n    Far: {$ref: away}"),
            "/fix": "{overlay: 1.0.0, actions: [{target: $.components.schemas, update: {C: {$ref: c}}}]}",
            "/a": "items: {$ref: b}",
            "/upload": "items: {$ref: deeper}",
        }.get(request.path, "type: string")

    project.environ["RETINUE_TRUST"] = "1"
    with serving(answer) as own, serving(lambda *_: (302, f"{own.url}/returned")) as other:
        give_credential(project, own.url)
        pets.configure(f'overlays = ["fix.yaml", "{own.url}/fix"]', source=f"{own.url}/api")
        added = f"{{K: {{$ref: '{own.url}/admin'}}, U: {{$ref: upload}}, B: {{$ref: b}}}}"
        write_overlay(project, "$.components.schemas", added)
        project.run("generate")
    signed = {each.split()[1] for each in own.asked if SECRET in each or "signed-in" in each}
    assert signed == {"/api", "/fix", "/a", "/b", "/c", "/away"}
    assert {each.split()[1] for each in own.asked} - signed == {"/admin", "/upload", "/deeper", "/returned"}


@pytest.mark.parametrize("path", ["admin/keys", "moved", "a b/../admin/keys"])
def test_deny_rules_hold_for_every_fetch_of_a_sync_and_of_an_apis_tools(pets, project, path):
    project.environ["RETINUE_TRUST"] = "1"
    with serving(lambda request, _: (302, "/admin/keys") if request.path == "/moved" else (200, "{}")) as own:
        project.configure(f'[policy]\ndeny = ["http * {own.url}/admin"]')
        pets.configure('overlays = ["fix.yaml"]')
        write_overlay(project, "$.components.schemas", f"{{K: {{$ref: '{own.url}/{path}'}}}}")
        assert "the policy" in project.json("sync", code=1)["apis"][0]["error"]
        for command in (("mcp",), ("ask", "coder", "Go")):
            assert "the policy" in project.run(*command, "--api", "pets", input="", code=2).stderr
        if path == "moved":
            assert "denies" in pets.results(GENERATE, flags=("--allow", "write", "--allow", "network"))[0]
    assert "admin" not in str(own.asked)


@pytest.mark.parametrize("name", ["private/keys.yaml", "link.yaml", "credentials.json"])
def test_a_sync_and_an_apis_tools_read_no_file_that_the_policy_guards(pets, project, name):
    project.environ["RETINUE_TRUST"] = "1"
    for path in ("private/keys.yaml", "credentials.json"):
        project.write(path, json.dumps({"description": SECRET}))
    (project.root / "link.yaml").symlink_to("private/keys.yaml")
    project.configure('[policy]\ndeny = ["read private/"]')
    pets.configure('overlays = ["fix.yaml"]')
    write_overlay(project, "$.components.schemas", f"{{K: {{$ref: {name}}}}}")
    assert "the policy" in project.json("sync", code=1)["apis"][0]["error"]
    for command in (("mcp",), ("ask", "coder", "Go")):
        assert "the policy" in project.run(*command, "--api", "pets", input="", code=2).stderr
    assert project.read(PET) is None
    project.configure('[policy]\nallow = ["read credentials.json"]')
    project.run("sync")
    assert project.read(PET)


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
    project.run("sync", "--allow", "exec")
    assert "legs" in project.read(PET)
    project.configure('[policy]\ndeny = ["exec python"]')
    assert "policy denies" in project.run("ask", "coder", "Go", "--api", "pets", code=2).stderr


@pytest.mark.parametrize(
    ("rule", "message"), [("exec cat ...", "denie"), ("read private/", "the command ended with status 1")]
)
def test_a_command_is_held_to_the_users_deny_rules(pets, project, rule, message):
    project.environ["RETINUE_TRUST"] = "1"
    project.write("private/api.yaml", pets.schema)
    use_command(project, "cat private/api.yaml")
    project.configure(f'[policy]\ndeny = ["{rule}"]')
    assert message in project.run("generate", code=1).stderr
    assert message in project.run("mcp", "--api", "pets", input="", code=2).stderr
    assert message in project.json("sync", "--allow", "exec", code=1)["apis"][0]["error"]
    assert project.read(PET) is None


def test_a_syncs_command_needs_exec_and_one_approval_covers_it(pets, project):
    project.environ["RETINUE_TRUST"] = "1"
    use_command(project, "cat api.yaml")
    (api,) = project.json("sync", "--unattended", "--allow", "write", code=1)["apis"]
    assert api["error"].endswith("It needs `exec`, which `--allow exec` gives unless the policy denies it.")
    approval = project.json("sync", code=4)["approval"]
    assert project.read(PET) is None
    assert "cat api.yaml" in project.run("approvals").stdout
    assert finish(project.terminal("approve", approval)) == 0
    assert "age" in project.read(PET)


def test_an_agent_cannot_have_a_command_run_by_delegating(pets, project):
    project.environ["RETINUE_TRUST"] = "1"
    use_command(project, "false")
    project.write(".retinue/agents/lead.md", "---\ndelegates: [caller]\n---\nLead.")
    project.write(".retinue/agents/caller.md", "---\napis: [pets]\n---\nCall.")
    pets.script(("delegate", {"agent": "caller", "prompt": "Go"}))
    project.run("ask", "lead", "Go", "--unattended", "--allow", "write")
    assert "only if the policy allows it without asking" in project.results[0]
    project.run("ask", "lead", "Go", "--unattended", "--allow", "exec")
    assert "ended with status 1" in project.results[0]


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
