import json
import socket
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from tests.support.generated import api, record, ref

TEXT = {"type": "string"}


def shop(pet, **schemas):
    response = {"description": "", "content": {"application/json": {"schema": ref("Pet")}}}
    paths = {"/pets": {"get": {"operationId": "list", "responses": {"200": response}}}}
    return json.dumps(api({"Pet": pet, **schemas}, paths))


def sentences(report):
    return [f"{one['subject']}: {one['detail']}" for one in report["changes"]]


@pytest.fixture
def versions(project):
    project.write("old.json", shop(record(name=TEXT)))
    project.write("more.json", shop(record(name=TEXT, age={"type": "integer"})))
    project.write("new.json", shop(record(age={"type": "integer"})))
    return project


def test_text_markdown_and_json(versions):
    assert versions.run("diff", "old.json", "new.json").stdout.splitlines() == [
        "old.json to new.json: 2 changes, 1 breaking",
        "  Breaking changes",
        "    Pet.name: removed (breaks responses)",
        "        at /components/schemas/Pet/properties/name, in list",
        "  Other changes",
        "    Pet.age: added",
        "        at /components/schemas/Pet/properties/age, in list",
    ]
    markdown = versions.run("diff", "old.json", "new.json", "--markdown").stdout
    assert "### Breaking changes\n\n- `Pet.name: removed` (breaks responses)" in markdown
    report = versions.json("diff", "old.json", "-", input=versions.read("new.json"))
    assert (report["complete"], report["breaking"]) == (True, 1)
    assert sentences(report) == ["Pet.name: removed", "Pet.age: added"]


def test_fail_on(versions):
    versions.run("diff", "old.json", "new.json", "--fail-on", "breaking", code=1)
    versions.run("diff", "old.json", "more.json", "--fail-on", "breaking")
    versions.run("diff", "old.json", "more.json", "--fail-on", "any", code=1)
    assert versions.run("diff", "old.json", "old.json", "--fail-on", "any").stdout.endswith(": no changes\n")


def test_a_url_is_fetched_and_its_query_is_not_shown(versions):
    handler = partial(SimpleHTTPRequestHandler, directory=versions.root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}/old.json"
        try:
            report = versions.json("diff", f"{url}?key=secret", "more.json")
        finally:
            server.shutdown()
    assert (report["old"]["source"], sentences(report)) == (url, ["Pet.age: added"])


def test_a_revision_brings_its_own_files_through_links_and_from_any_folder(project):
    project.write("api/open api.json", shop({"$ref": "../shared/pet.json"}))
    project.write("real/pet.json", json.dumps(record(name=TEXT)))
    (project.root / "shared").symlink_to("real")
    project.commit()
    project.write("real/pet.json", json.dumps(record(name={"type": "integer"})))
    for old in ("HEAD:api/open api.json", "HEAD:./open api.json"):
        report = project.json("diff", old, "open api.json", cwd=project.root / "api")
        assert [one["detail"] for one in report["changes"]] == ["retyped from string to integer"]


def test_a_file_that_the_revision_lacks_is_not_taken_from_the_disk(project):
    outside = str(project.root / "pet.json")
    project.write("api.json", shop({"$ref": "pet.json"}, Other={"$ref": outside}))
    project.commit()
    project.write("pet.json", json.dumps(record()))
    report = project.json("diff", "HEAD:api.json", "api.json", code=2)
    messages = " ".join(one["message"] for one in report["old"]["issues"])
    assert "`HEAD` has no file pet.json" in messages and "outside" in messages
    assert "list: not compared, because its older schema is broken" in sentences(report)


def test_a_revision_has_the_files_that_a_documents_own_address_leads_to(project):
    with socket.socket() as unused:  # bound and not listening, so a download would fail
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        own = {"openapi": "3.2.0", "$self": f"http://127.0.0.1:{port}/api.json"}
        project.write("api.json", json.dumps(json.loads(shop({"$ref": "pet.json"})) | own))
        project.write("pet.json", json.dumps(record(name=TEXT)))
        project.commit()
        project.write("pet.json", json.dumps(record()))
        (change,) = project.json("diff", "HEAD:api.json", "api.json")["changes"]
        assert (change["kind"], change["location"]) == ("removed", "pet.json#/properties/name")


def test_graphql_in_several_files(project):
    project.write("schema/query.graphql", "type Query { pet: Pet }")
    project.write("schema/types/pet.graphql", "type Pet { name: String  age: Int }")
    project.commit()
    project.write("schema/types/pet.graphql", "type Pet { name: String }")
    for source in ("schema", "schema/**/*.graphql"):
        assert sentences(project.json("diff", f"HEAD:{source}", source)) == ["Pet.age: removed"]


def test_a_change_in_what_is_broken_never_passes(project):
    project.write("old.json", shop(record(name=TEXT, owner=ref("Lost"))))
    project.write("new.json", shop(record(owner=ref("Lost"))))
    output = project.run("diff", "old.json", "new.json", "--fail-on", "breaking", code=2).stdout
    assert output.startswith("old.json to new.json: incomplete") and "Pet/properties/owner" in output


def test_a_header_that_cannot_be_read_is_named(versions):
    document = json.loads(versions.read("old.json"))
    document["paths"]["/pets"]["get"]["responses"]["200"]["headers"] = {"Rate": ref("Lost")}
    versions.write("lost.json", json.dumps(document))
    assert "200/headers/Rate" in versions.run("diff", "lost.json", "lost.json").stdout


def test_bad_sources(versions):
    versions.write("bad.json", "{")
    versions.write("api.graphql", "type Query { a: Int }")
    versions.commit()
    for old, code, words in [
        ("lost.json", 3, "Cannot read lost.json"),
        ("HEAD:lost.json", 3, "`HEAD` has no file lost.json"),
        ("nowhere:old.json", 3, "no revision `nowhere`"),
        ("HEAD:../old.json", 3, "must lie in the repository"),
        ("HEAD:bad.json", 2, "Cannot read HEAD:bad.json"),
        ("HEAD:", 2, "OpenAPI and the other GraphQL"),
    ]:
        assert words in versions.run("diff", old, "new.json", code=code).stderr
