import pytest

from tests.support.generated import REFUSED, api, check_python, generate, record, ref, verdicts, write
from tests.support.node import check_types

TEXT = {"type": "string"}
ID, SECRET = TEXT | {"readOnly": True}, TEXT | {"writeOnly": True}


def whole(**properties):
    return record(**properties) | {"required": list(properties)}


def echo(name, media_type="application/json"):
    request, response = (
        {"content": {kind: {"schema": ref(name)}}} for kind in (media_type, "application/json")
    )
    return {"post": {"operationId": f"put{name}", "requestBody": request, "responses": {"200": response}}}


SCHEMAS = {
    "Id": ID,
    "Plain": whole(name=TEXT),
    "User": whole(id=ref("Id"), password=SECRET, address=whole(town=TEXT)),
    "Admin": {"allOf": [ref("User"), whole(since=ID, level=TEXT)]},
    "Signed": {"allOf": [ref("Plain"), record(name=ID)]},
    "Node": whole(id=ID, children={"type": "array", "items": ref("Node")}),
    "Shape": {"oneOf": [whole(kind=ID | {"enum": [kind]}, size=TEXT) for kind in ("round", "square")]},
    "Upload": whole(id=ID, file=TEXT | {"format": "binary"}),
}
PATHS = {
    f"/{name}": echo(name, "multipart/form-data" if name == "Upload" else "application/json")
    for name in SCHEMAS
}
HOME = {"address": {"town": "Ely"}}
TRIALS = [
    ("PutUserBody", {"password": "p", **HOME}, True),
    ("PutUserBody", {"id": "1", **HOME}, False),
    ("PutUserResponse", {"id": "1", **HOME}, True),
    ("PutUserResponse", {"password": "p", **HOME}, False),
    ("User", {"id": "1", **HOME}, False),
    ("PutAdminBody", {"password": "p", "level": "1", **HOME}, True),
    ("PutAdminBody", {"level": "1", **HOME}, False),
    ("PutSignedBody", {}, True),
    ("PutNodeBody", {"children": [{"children": []}]}, True),
    ("PutNodeResponse", {"id": "1", "children": [{"children": []}]}, False),
    ("PutShapeBody", {"size": "1"}, True),
    ("PutUploadBody", {"file": "text"}, False),
    ("PutUploadResponse", {"id": "1", "file": "text"}, True),
]


@pytest.fixture(scope="module")
def artifacts():
    return generate(api(SCHEMAS, PATHS))


@pytest.mark.parametrize("target", ["pydantic", "zod"])
def test_a_request_lacks_what_is_read_only_and_a_response_what_is_write_only(artifacts, target, tmp_path):
    write(artifacts, tmp_path / "out")
    found = verdicts(target, tmp_path, [("out", name, value) for name, value, _ in TRIALS])
    assert [verdict != REFUSED for verdict in found] == [fits for _, _, fits in TRIALS]


def test_a_model_gets_a_second_one_only_where_that_differs(artifacts):
    names = {one.definition for one in artifacts.manifest.mappings if one.generator == "pydantic"}
    derived = {name for name in names if name.endswith(("Input", "Output"))}
    inputs = {f"{name}Input" for name in ("User", "Admin", "Signed", "Node", "Shape")}
    assert derived == inputs | {"UserOutput", "AdminOutput"}
    assert {name for name in names if "Address" in name} == {"UserAddress"}


def test_the_views_pass_the_type_checkers(artifacts, tmp_path):
    write(artifacts, tmp_path / "out")
    check_python(tmp_path, "out")
    check_types(tmp_path / "out")
