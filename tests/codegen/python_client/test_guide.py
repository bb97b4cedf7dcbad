"""The examples of the client's guide, which are one program."""

from tests.codegen.python_client.depot import (
    BINARY,
    EVENTS,
    FLAG,
    INTEGER,
    TEXT,
    Answer,
    content,
    query,
    several,
)
from tests.docs.pages import blocks
from tests.support.generated import api, generate, record, ref, run_python, write

PROGRAM = "\n".join(blocks("python-client.md", "python"))
PET = content(ref("Pet"))
PETS = content(record(data={"type": "array", "items": ref("Pet")}, next_cursor=TEXT))
ID = [{"name": "id", "in": "path", "required": True, "schema": INTEGER}]
SOLD = record(type={"const": "pet.sold"}, pet=ref("Pet")) | {"required": ["type", "pet"]}


def operation(name, result, body=None, **more):
    more |= {"requestBody": body} if body else {}
    return {"operationId": name, "tags": ["pets"], "responses": {"200": result}, **more}


SHOP = api(
    {"Pet": record(name=TEXT)},
    {
        "/pets": {
            "post": operation("addPet", PET, PET, security=[{"token": []}, {"oauth": []}]),
            "get": operation(
                "listPets",
                PETS | {"headers": {"X-Rate-Limit-Remaining": {"schema": INTEGER}}},
                parameters=query(limit=INTEGER, cursor=TEXT),
            ),
        },
        "/vet": {
            "post": operation(
                "askVet",
                several(PET, content(record(text=TEXT), EVENTS)),
                content(record(question=TEXT, stream=FLAG)),
            )
        },
        "/pets/{id}/photo": {
            "parameters": ID,
            "get": operation("getPhoto", content(BINARY, "image/png")),
            "post": operation(
                "addPhoto", PET, content(record(file=BINARY, caption=TEXT), "multipart/form-data")
            ),
        },
    },
    securitySchemes={
        "token": {"type": "http", "scheme": "bearer"},
        "oauth": {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token", "scopes": {}}}},
    },
) | {"webhooks": {"sold": {"post": {"requestBody": content(SOLD)}}}}


def test_the_examples_run(tmp_path, server):
    write(generate(SHOP | {"servers": [{"url": server.address}]}, ["python-client"]), tmp_path / "shop")
    server.answers = [
        Answer({"message": "The shop has moved."}, 404),
        Answer({"data": [{"name": "Rex"}]}),
        Answer(b'data: {"text": "Age"}\n\n', media_type=EVENTS),
        Answer({"access_token": "a"}),
    ]
    printed = run_python(tmp_path, PROGRAM).splitlines()
    assert printed[1:] == ["Rex", "Age"] and f"# {printed[0]}\n" in PROGRAM
    assert (tmp_path / "rex.png").read_bytes() in server.seen[4].body
    assert server.seen[-1].headers["authorization"] == "Bearer a"
