"""The `names` setting, and the groups of operations."""

import json
import random
import unicodedata

import pytest

from retinue.codegen.document.model.names import Namespace, pascal
from retinue.codegen.document.model.settings import Names
from retinue.codegen.document.parse import parse
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.settings import Filter
from tests.support.generated import api, generate, record, ref, run_python, write

TEXT = {"type": "string"}


def operation(identifier, *tags, body=None):
    content = {"requestBody": {"content": {"application/json": {"schema": body}}}} if body else {}
    return {"operationId": identifier, "tags": tags, "responses": {"204": {}}} | content


SHOP = api(
    {
        "Pet": record(id=TEXT | {"readOnly": True}, pet_nm=TEXT, owner=record(e_mail=TEXT)),
        "Dog": {"allOf": [ref("Pet"), record(bark=TEXT)]},
        "User": record(pet_nm=TEXT),
    },
    {
        "/pets": {"post": operation("PetsController_create", "pets", body=ref("Pet"))},
        "/users": {"post": operation("UsersController_create", "users"), "get": operation("all", "users")},
    },
)


def parsed(document, **names):
    text = document if isinstance(document, str) else json.dumps(document)
    return parse(Sources("api", {"api": text.encode()}), names=Names(**names))[0]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"PetsController_create": "add"}, ("pets", "add", "add")),
        ({"POST /pets": "animals.add"}, ("animals", "add", "animals_add")),
        ({"POST /pets": "users."}, ("users", "pets_controller_create", "pets_controller_create")),
        ({r"/\w+Controller_(\w+)/": r".\1"}, ("pets", "create", "pets_create")),
        ({r"/\w+Controller_(\w+)/": r"\1", "POST /pets": "add"}, ("pets", "add", "add")),
    ],
)
def test_an_operation_is_renamed_or_moved_with_its_models(table, expected):
    document = parsed(SHOP, operations=table)
    one = document.operations[0]
    assert (one.tag.snake, one.member.snake, one.name.snake) == expected
    assert document.models[one.body[0].model].name.snake == f"{expected[2]}_body"


def test_derived_names_follow_and_a_field_keeps_its_name_on_the_wire(tmp_path):
    names = Names(models={"Pet": "Animal"}, fields={"Pet.pet_nm": "name", "/e_(.*)/": r"\1"})
    write(generate(SHOP, ["pydantic"], names=names), tmp_path / "shop")
    script = """
from shop.models import AnimalInput, AnimalOwner, Dog, User
print(AnimalInput(name="a", owner=AnimalOwner(mail="b")).model_dump_json())
print(Dog.model_validate({"pet_nm": "c"}).name, *User.model_fields)
"""
    assert run_python(tmp_path, script) == '{"pet_nm":"a","owner":{"e_mail":"b"}}\nc pet_nm\n'


@pytest.mark.parametrize(
    ("names", "location", "words"),
    [
        ({"operations": {r"/\w+_(\w+)/": r"\1"}}, "/paths/~1users/post", "starts with a dot"),
        ({"operations": {"POST /users": ".all"}}, "/paths/~1users/post", "one name, `All`"),
        ({"operations": {"al": "x"}}, "", "`names.operations.'al'` matches no operation. Did you mean"),
        ({"operations": {"/(/": "x"}}, "", "is not a valid pattern"),
        ({"operations": {"/all/": r"\2"}}, "/paths/~1users/get", "bad replacement"),
        ({"operations": {"/a.*/": "x", "/.*l/": "y"}}, "/paths/~1users/get", "both match `all`"),
        ({"operations": {"all": "!"}}, "/paths/~1users/get", "no letter or digit"),
        ({"groups": {"pets": "Users"}}, "", "To join groups"),
        ({"models": {"Pet": "user"}}, "/components/schemas/Pet", "`Pet` and `User` one name"),
        ({"models": {"User": "PetInput"}}, "/components/schemas/User", "one name, `Pet Input`"),
        ({"models": {"/Cat/": "x"}}, "", "matches no model"),
        ({"fields": {"bark": "petNm"}}, "/components/schemas/Dog/allOf/1/properties/bark", "one name"),
        ({"fields": {"User.bark": "x"}}, "", "matches no field"),
    ],
)
def test_a_bad_rename_stops_the_generation_and_says_where(names, location, words):
    manifest = generate(SHOP, names=Names(**names)).manifest
    (issue,) = manifest.issues
    assert manifest.aborted
    assert (issue.location, words in issue.message) == (location, True), issue


def test_graphql_is_renamed_and_sends_the_same_query():
    schema = "type Query { pet: Pet }\ntype Pet { nm: String }"
    names = {"operations": {"pet": "zoo.find"}, "models": {"Pet": "Animal"}, "fields": {"Pet.nm": "name"}}
    document = parsed(schema, **names)
    assert document.operations[0].graphql == parsed(schema).operations[0].graphql
    models = {model.name.pascal: model for model in document.models.values()}
    assert models.keys() == {"Query", "Animal", "AnimalFields", "ZooFindResponse"}
    assert document.renamed(models["AnimalFields"].schema) == {"nm": "name"}


def test_untagged_operations_are_grouped_by_their_own_paths():
    groups = {
        "/api/v1/customers/{id}/cards": "customers",
        "/2010-04-01/Accounts.json": "accounts",
        "/v2beta1/{parent}/jobs:run": "jobs",
        "/chat.postMessage": "chat",
        "/v1/line_items": "line_items",
        "/v2/line-items": "line_items",
        "/api_keys": "api_keys",
        "/v1/{id}": "default",
    }
    document = api(paths={path: {"get": {}} for path in groups})
    assert {one.path: one.tag.snake for one in parsed(document).operations} == groups
    assert {one.tag.snake for one in parsed(document, untagged="default").operations} == {"default"}
    assert parsed(document, groups={"customers": "people"}).operations[0].tag.snake == "people"


def test_tags_nest_and_a_badge_is_no_group(tmp_path):
    paths = {
        "/a": {"get": operation("list", "beta", "novels")},
        "/b": {"get": operation("count", "books")},
        "/c": {"get": operation("other", "loop")},
    }
    tags = [{"name": "beta", "kind": "badge"}, {"name": "loop", "parent": "loop"}]
    tags += [{"name": "novels", "parent": "books"}, {"name": "books", "parent": "products"}]
    document = api(paths=paths) | {"tags": tags}
    write(generate(document, ["python-client"], include=(Filter(tags=("products",)),)), tmp_path / "shop")
    script = """
from shop.client import Client
client = Client("http://127.0.0.1")
print(client.products.books.novels.list_.__name__, client.books.count.__name__)
print(hasattr(client, "loop"), hasattr(client, "beta"))
"""
    assert run_python(tmp_path, script) == "list_ count\nFalse False\n"


@pytest.mark.parametrize(
    ("text", "snake", "camel"),
    [
        ("СписокПитомцев", "список_питомцев", "списокПитомцев"),
        ("get 用户", "get_用户", "get_用户"),
        ("قائمة الكتب", "قائمة_الكتب", "قائمة_الكتب"),
        ("किताब सूची", "किताब_सूची", "किताब_सूची"),
        ("ผู้ใช้ Body", "ผู้ใช้_body", "ผู้ใช้Body"),
    ],
)
def test_a_name_in_any_script_keeps_its_words(text, snake, camel):
    name = Namespace("Model").take([text], "")
    assert (name.snake, name.camel) == (snake, camel)


def test_any_text_gives_an_identifier_that_python_leaves_as_it_is():
    chance = random.Random(1)
    for _ in range(3000):
        text = "".join(chance.choices("aZ1 _-éİßǰ\u0301\u030c\ufe0f\u200d用コーяЖب٣कि्ผู้ำ½가🙂", k=5))
        name = Namespace("Model").take([text], "")
        assert pascal(name.pascal) == name.pascal, ascii(text)
        for form in (name.pascal, name.snake):
            assert form.isidentifier(), ascii(text)
            assert unicodedata.is_normalized("NFKC", form), ascii(text)
