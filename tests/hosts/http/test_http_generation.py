import json
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import yaml

from tests.support.serving import PETS, Served
from tests.support.waiting import wait_until

ENDLESS = "while True:\n    pass\nGENERATOR = None\n"


def workers(served):
    return psutil.Process(served.process.pid).children()


def test_it_generates_what_the_command_does_and_keeps_the_manifest(project, served, client, models):
    project.write("pets.yaml", PETS)
    project.run("generate", "pets.yaml", "-g", "zod", "-o", "gen")
    order = models.Order(schema=PETS, generators=["zod"], maps=True)
    first, second = client.generation.generate(order), client.generation.generate(order)
    assert first.files == second.files == {path: project.read(f"gen/{path}") for path in first.files}
    assert (first.manifest.cached, second.manifest.cached) == (False, True)
    assert (first.manifest.confinement.cpu_seconds > 0, first.maps["index.json"]["items"].keys()) == (
        True,
        {"Pet", "getPet"},
    )
    past = client.generation.list_generations().generations
    assert [each.id for each in past] == [second.manifest.trace_id, first.manifest.trace_id]
    assert client.generation.get_manifest(first.manifest.trace_id) == first.manifest
    assert project.json("runs", "prune", "--older-than", "0")["generations"] == 2
    assert client.generation.list_generations().generations == []


@pytest.mark.parametrize(
    "schema",
    [
        yaml.safe_load(PETS),
        "\ufeff" + PETS.replace("\n", "\r\n"),
        "type Pet { name: String }\ntype Query { pet: Pet }",
    ],
)
def test_a_schema_is_an_object_or_text_or_sdl(served, schema):
    files = served.post("/artifacts", schema=schema, generators=["typescript"])["files"]
    assert "export type Pet " in files["types/models/pet.ts"].replace("interface", "type")


def test_no_reference_to_a_file_or_url_is_followed(project, served, api):
    secret = project.write("secret.yaml", "Pet: {type: string, description: private}")
    for reference in (
        "secret.yaml#/Pet",
        f"{secret}#/Pet",
        f"file://{secret}#/Pet",
        f"{api.url}/a.yaml#/Pet",
    ):
        schema = PETS.replace("#/components/schemas/Pet", reference)
        for path, more in (
            ("/artifacts", {"generators": ["zod"]}),
            ("/to-v3-json", {}),
            ("/schemas/p/versions", {}),
        ):
            assert "private" not in json.dumps(served.post(path, 422, schema=schema, **more))
    assert api.received == []


def test_only_installed_generators_run(served):
    for name in ("os", "../x", "pytest", "a\0", "zodd"):
        assert (
            served.post("/artifacts", 400, schema=PETS, generators=[name])["error"]["code"]
            == "unknown_generator"
        )


def test_generators_are_listed_with_versions_and_schemas(project, client):
    project.run("generators", "new", "mine")
    project.write(".retinue/generators/broken.py", "raise ValueError('no good')")
    listed = {each.name: each for each in client.generation.list_generators()}
    assert {name for name, each in listed.items() if each.error} == {"broken"}
    assert (listed["mine"].origin, listed["mine"].version, "no good" in listed["broken"].error) == (
        "own",
        "1",
        True,
    )
    assert listed["zod"].model_enrichment["$defs"]


def test_swagger_is_converted(client, models):
    swagger = {
        "swagger": "2.0",
        "info": {"title": "T", "version": "1"},
        "definitions": {"A": {"type": "string"}},
    }
    document = client.generation.convert(models.Conversion(schema=swagger | {"paths": {}})).document
    assert (document["openapi"][0], document["components"]["schemas"]) == ("3", {"A": {"type": "string"}})


def test_versions_are_checked_immutable_and_comparable(client, models, refused):
    def upload(text):
        return client.schemas.add_version("pets", models.NewVersion(schema=text))

    later = PETS.replace("age:", "years:")
    assert [(each.version.number, each.is_new) for each in map(upload, (PETS, PETS, later))] == [
        (1, True),
        (1, False),
        (2, True),
    ]
    assert (bad := refused(upload, "not: a schema")).status == 422
    assert bad.body.issues[0].level == "error"
    assert [each.number for each in client.schemas.list_versions("pets")] == [2, 1]
    assert client.schemas.get_version("pets", 1).model_dump(by_alias=True)["schema"] == PETS
    (change,) = client.schemas.list_changes("pets", old=1, new=2)
    assert (change.subject, change.kind, change.operations) == ("Pet.age", "renamed", ["getPet"])
    order = models.Order(registered=models.Registered(name="pets", version=1), generators=["typescript"])
    assert "age" in "".join(client.generation.generate(order).files.values())
    assert [each.version for each in client.generation.list_generations(name="pets").generations] == [1]


def test_a_job_that_exhausts_its_worker_is_an_issue_and_others_go_on(project):
    project.write(".retinue/generators/endless.py", ENDLESS)
    with Served(project, "--job-seconds", "4") as served, ThreadPoolExecutor() as pool:
        stuck = pool.submit(served.post, "/artifacts", 422, schema=PETS, generators=["endless"])
        wait_until(lambda: workers(served))
        assert served.get("/runs")["runs"] == []
        assert "4 seconds" in stuck.result()["manifest"]["issues"][0]["message"]
        bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(60))
        for schema in (PETS + bomb.replace("a60:", "x-a60:") + "security: *a60", "[" * 1_000_000):
            assert served.post("/artifacts", 422, schema=schema, generators=["zod"])["manifest"]["issues"]


def test_a_client_that_leaves_takes_its_worker_along(project, served):
    project.write(".retinue/generators/endless.py", ENDLESS)
    body = json.dumps({"schema": PETS, "generators": ["endless"]}).encode()
    with served.connect(served.head("/artifacts", len(body)) + body):
        wait_until(lambda: workers(served))
    wait_until(lambda: not workers(served))


def test_settings_that_no_worker_could_be_sent_are_refused(served):
    for value, words in (
        (2**64, "64 bits"),
        ([-(2**64)], "64 bits"),
        (json.loads("[" * 200 + "]" * 200), "nested"),
    ):
        for settings in ({"options": {"zod": {"a": value}}}, {"enrichments": {"zod": {"Pet": {"a": value}}}}):
            refusal = served.post("/artifacts", 400, schema=PETS, generators=["zod"], settings=settings)
            assert words in refusal["error"]["message"]
