import json
import random
from pathlib import Path

import pytest

from retinue.codegen.document.model.settings import Names
from retinue.codegen.document.parse import parse
from retinue.codegen.document.sources import Sources
from retinue.codegen.evolution.comparison import compare
from retinue.codegen.evolution.snapshots import take_snapshot
from retinue.codegen.evolution.storage import dump, load
from tests.support import zoo
from tests.support.generated import api, ref

TEXT, INTEGER, NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
NEITHER, REQUESTS, RESPONSES, BOTH, CODE = "", "requests", "responses", "requests responses", "code"
CASES = Path(__file__).parents[1] / "generators/cases.jsonl"


def snapshot(document):
    """As a sync has it: read back from its file."""
    text = document if isinstance(document, str) else json.dumps(document)
    return load(dump(take_snapshot(parse(Sources("api", {"api": text.encode()}))[0])))


def told(old, new):
    return {one.sentence: " ".join(one.breaks) for one in compare(snapshot(old), snapshot(new))}


def thing(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


def content(schema, media_type="application/json"):
    return {"description": "", "content": {media_type: {"schema": schema}}}


def sending(direction, **schemas):
    """An API whose one operation takes or gives the first of the schemas."""
    body = content(ref(next(iter(schemas))))
    parts = {"requestBody": body} if direction == REQUESTS else {"responses": {"200": body}}
    return api(schemas, {"/pets": {"post": {"operationId": "call", **parts}}})


def field(schema):
    return thing(a=schema)


# fmt: off
SCHEMAS = [
    (thing(), thing(a=TEXT), "added", "Pet.a: added", NEITHER),
    (thing(), thing("a", a=TEXT), "added", "Pet.a: added, and required", REQUESTS),
    (thing(a=TEXT, b=TEXT), thing(b=TEXT), "removed", "Pet.a: removed", BOTH),
    (thing("a", a=TEXT), thing("b", b=TEXT), "renamed", "Pet.a: renamed to b", BOTH),
    (thing(petId=TEXT), thing(pet_id=TEXT), "renamed", "Pet.petId: renamed to pet_id", BOTH),
    (thing(a=TEXT), thing("a", a=TEXT), "required", "Pet.a: now required", REQUESTS),
    (thing("a", a=TEXT), thing(a=TEXT), "optional", "Pet.a: now optional", RESPONSES),
    (field(TEXT), field(INTEGER), "retyped", "Pet.a: retyped from string to integer", BOTH),
    (field(INTEGER), field(NUMBER), "retyped", "Pet.a: retyped from integer to number", RESPONSES),
    (field(INTEGER), field(INTEGER | {"format": "int64"}), "retyped",
     "Pet.a: retyped from integer to integer (int64)", NEITHER),
    (field(NUMBER), field(INTEGER), "retyped", "Pet.a: retyped from number to integer", REQUESTS),
    (field(TEXT), field({"enum": ["x"]}), "retyped", 'Pet.a: retyped from string to one of "x"', REQUESTS),
    (field(TEXT), field(TEXT | {"format": "uuid"}), "retyped", "Pet.a: retyped from string to string (uuid)",
     REQUESTS),
    (field({"type": "array", "items": TEXT}), field({"type": "array", "items": INTEGER}), "retyped",
     "Pet.a[]: retyped from string to integer", BOTH),
    (field({"type": "object", "additionalProperties": TEXT}),
     field({"type": "object", "additionalProperties": INTEGER}), "retyped",
     "Pet.a.*: retyped from string to integer", BOTH),
    (field(TEXT), field({"type": ["string", "null"]}), "nullable", "Pet.a: may now be null", RESPONSES),
    (field({"type": ["string", "null"]}), field(TEXT), "not_nullable", "Pet.a: may no longer be null",
     REQUESTS),
    (field(TEXT), field(TEXT | {"maxLength": 3}), "tightened", "Pet.a: tightened: maxLength from none to 3",
     REQUESTS),
    (field(INTEGER | {"minimum": 1}), field(INTEGER | {"minimum": 0}), "loosened",
     "Pet.a: loosened: minimum from 1 to 0", RESPONSES),
    (field(TEXT | {"pattern": "x"}), field(TEXT | {"pattern": "y"}), "changed",
     "Pet.a: pattern x replaced by pattern y", BOTH),
    (field(INTEGER | {"multipleOf": 1048576}), field(INTEGER | {"multipleOf": 1048577}), "changed",
     "Pet.a: multipleOf 1048576 replaced by multipleOf 1048577", BOTH),
    (field(TEXT), field(TEXT) | {"additionalProperties": False}, "tightened",
     "Pet: tightened: takes no other properties", REQUESTS),
    (field({"enum": ["x", "y"]}), field({"enum": ["x", "y", "z"]}), "added", 'Pet.a: value "z" added',
     RESPONSES),
    (field({"enum": ["x", "y"]}), field({"enum": ["x"]}), "removed", 'Pet.a: value "y" removed', REQUESTS),
    (field({"enum": ["x", "on-hold"]}), field({"enum": ["x", "ON_HOLD"]}), "renamed",
     'Pet.a: value "on-hold" renamed to "ON_HOLD"', BOTH),
    (field(TEXT), field({"oneOf": [TEXT, INTEGER]}), "added", "Pet.a: may now be integer", RESPONSES),
    (field({"oneOf": [TEXT, INTEGER]}), field(TEXT), "removed", "Pet.a: may no longer be integer", REQUESTS),
    (field(TEXT), field(TEXT | {"deprecated": True}), "deprecated", "Pet.a: deprecated", NEITHER),
    (field(TEXT), field(TEXT | {"default": "x"}), "changed", 'Pet.a: default from none to "x"', NEITHER),
    (field(TEXT), field(TEXT | {"readOnly": True}), "changed", "Pet.a: now read-only", REQUESTS),
    (field(TEXT), field(TEXT | {"writeOnly": True}), "changed", "Pet.a: now write-only", RESPONSES),
    (thing(), thing("a", a=TEXT | {"readOnly": True}), "added", "Pet.a: added, and required", NEITHER),
    (thing(a=ref("Pet"), b=TEXT), thing(a=ref("Pet"), b=INTEGER), "retyped",
     "Pet.b: retyped from string to integer", BOTH),
]
# fmt: on


@pytest.mark.parametrize(("old", "new", "kind", "sentence", "breaks"), SCHEMAS, ids=[x[3] for x in SCHEMAS])
def test_a_change_to_a_schema_breaks_only_in_its_direction(old, new, kind, sentence, breaks):
    for direction in (REQUESTS, RESPONSES):
        changes = compare(*(snapshot(sending(direction, Pet=one)) for one in (old, new)))
        expected = (direction,) * (direction in breaks)
        assert [(one.kind, one.sentence, one.breaks) for one in changes] == [(kind, sentence, expected)]


def operation(path="/pets", method="get", **parts):
    parts = {"operationId": "list", "responses": {"200": content(TEXT)}} | parts
    document = api({}, {path: {method: parts}})
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return document


def taking(name, place="query", schema=TEXT, path="/pets", **more):
    return operation(path, parameters=[{"name": name, "in": place, "schema": schema, **more}])


def posting(media_type="application/json", **more):
    return operation(method="post", requestBody=content(TEXT, media_type) | more)


def answering(**headers):
    return operation(responses={"200": content(TEXT) | {"headers": headers}})


def form(**encoding):
    media = {"schema": field({"type": "array", "items": TEXT}), "encoding": {"a": encoding}}
    return operation(method="post", requestBody={"content": {"application/x-www-form-urlencoded": media}})


def querying(**encoding):
    media = form(**encoding)["paths"]["/pets"]["post"]["requestBody"]
    return operation(parameters=[{"name": "q", "in": "querystring", **media}]) | {"openapi": "3.2.0"}


def guarded(*security, **schemes):
    document = operation(security=list(security))
    document["components"]["securitySchemes"] = schemes
    return document


def oauth(*scopes, flow="clientCredentials", url="/token"):
    return {"type": "oauth2", "flows": {flow: {"tokenUrl": url, "scopes": dict.fromkeys(scopes, "")}}}


def choosing(name="kind", **mapping):
    union = {"oneOf": [ref("Cat"), ref("Dog")]}
    if name:
        targets = {value: ref(target)["$ref"] for value, target in mapping.items()}
        union["discriminator"] = {"propertyName": name, "mapping": targets}
    cat, dog = (thing("kind", "sort", kind=TEXT, sort=TEXT, **{own: TEXT}) for own in ("purr", "bark"))
    return sending(RESPONSES, Pet=union, Cat=cat, Dog=dog)


BEARER, RATE = {"type": "http", "scheme": "bearer"}, {"schema": INTEGER}
OVERLAPPING = [INTEGER | {"multipleOf": 2}, INTEGER | {"multipleOf": 3}]
# fmt: off
DETAILS = [
    (answering(Rate=RATE), answering(), "list response 200 header Rate: removed", RESPONSES),
    (answering(), answering(Rate=RATE | {"required": True}), "list response 200 header Rate: added", NEITHER),
    (answering(Rate=RATE | {"required": True}), answering(rate=RATE),
     "list response 200 header Rate: now optional", RESPONSES),
    (answering(Rate=RATE), answering(Rate={"schema": TEXT}),
     "list response 200 header Rate: retyped from integer to string", RESPONSES),
    (form(), form(explode=False), "list body: field a now written as form", REQUESTS),
    (guarded({"a": []}, a=BEARER, b=BEARER), guarded({"b": []}, a=BEARER, b=BEARER),
     "list: needs b, where it needed a", REQUESTS),
    (guarded({"a": []}, a=BEARER, b=BEARER), guarded({"a": []}, {"b": []}, a=BEARER, b=BEARER),
     "list: needs a or b, where it needed a", NEITHER),
    (guarded({"a": []}, a=BEARER), guarded({"b": []}, b=BEARER), "security scheme a: renamed to b", CODE),
    (guarded(a=BEARER), guarded(), "security scheme a: removed", CODE),
    (guarded(), guarded(a=BEARER), "security scheme a: added", NEITHER),
    (guarded({"a": []}, a=BEARER), guarded({"a": []}, a=oauth()),
     "security scheme a: retyped from http bearer to oauth2", REQUESTS),
    (guarded({"a": []}, a=oauth()), guarded({"a": []}, a=oauth(url="/t")),
     "security scheme a: tokenUrl from /token to /t", REQUESTS),
    (guarded(a=oauth()), guarded(a=oauth(url="/t")), "security scheme a: tokenUrl from /token to /t",
     NEITHER),
    (guarded({"a": []}, a=oauth("r", "w")), guarded({"a": []}, a=oauth("r")),
     "security scheme a: scope w removed", REQUESTS),
    (guarded({"a": []}, a=oauth("r")), guarded({"a": []}, a=oauth("r", "w")),
     "security scheme a: scope w added", NEITHER),
    (guarded({"a": []}, a=oauth()), guarded({"a": []}, a={"type": "oauth2", "flows": {}}),
     "security scheme a: flow clientCredentials removed", REQUESTS),
    (choosing(c="Cat", d="Dog"), choosing(c="Cat", d="Dog", puppy="Dog"), 'Pet: kind "puppy" now selects Dog',
     RESPONSES),
    (choosing(c="Cat", d="Dog", x="Dog"), choosing(c="Cat", d="Dog"), 'Pet: kind "x" no longer selects Dog',
     NEITHER),
    (choosing(c="Cat", d="Dog", x="Dog"), choosing(c="Cat", d="Dog", x="Cat"),
     'Pet: kind "x" now selects Cat, not Dog', RESPONSES),
    (choosing(), choosing("sort"), "Pet: discriminator from kind to sort", RESPONSES),
    (choosing(), choosing(""), "Pet: loosened: discriminator kind dropped", RESPONSES),
    (sending(REQUESTS, Pet={"anyOf": OVERLAPPING}),
     sending(REQUESTS, Pet={"oneOf": OVERLAPPING}),
     "Pet: tightened: must fit only one member", REQUESTS),
]
OPERATIONS = [
    *DETAILS,
    (guarded({"a": ["r"]}, a=oauth("r", "w")), guarded({"a": ["r", "w"]}, a=oauth("r", "w")),
     "list: needs a bearer token (r, w), where it needed a bearer token (r)", REQUESTS),
    (operation() | {"paths": {}}, operation(), "list: added, as GET /pets", NEITHER),
    (operation(), operation() | {"paths": {}}, "list: removed", REQUESTS),
    (operation(), operation(operationId="search"), "list: renamed to search", CODE),
    (operation(), operation("/animals"), "list: moved from GET /pets to GET /animals", REQUESTS),
    (operation("/{a=pets/*}"), operation("/{a=toys/*}"),
     "list: moved from GET /{a=pets/*} to GET /{a=toys/*}", REQUESTS),
    (querying(), querying(explode=False), "list query parameter q: now written as a form, with a as form",
     REQUESTS),
    (operation(tags=["a"]), operation(tags=["b"]), "list: moved from the tag A to B", CODE),
    (operation(), operation(deprecated=True), "list: deprecated", NEITHER),
    (operation(), taking("q"), "list query parameter q: added", NEITHER),
    (operation(), taking("q", required=True), "list query parameter q: added, and required", REQUESTS),
    (taking("q"), operation(), "list query parameter q: removed", REQUESTS),
    (taking("q"), taking("q", required=True), "list query parameter q: now required", REQUESTS),
    (taking("q", required=True), taking("q"), "list query parameter q: now optional", NEITHER),
    (taking("size"), taking("page_size"), "list query parameter size: renamed to page_size", REQUESTS),
    (taking("q"), taking("q", "header"), "list query parameter q: moved to the header", REQUESTS),
    (taking("q"), taking("q", schema=INTEGER), "list query parameter q: retyped from string to integer",
     REQUESTS),
    (taking("id", "path", path="/{id}", required=True), taking("key", "path", path="/{key}", required=True),
     "list path parameter id: renamed to key", CODE),
    (operation(method="post"), posting(required=True), "list body: added, and required", REQUESTS),
    (posting(), posting(required=True), "list body: now required", REQUESTS),
    (posting(), operation(method="post"), "list body: removed", REQUESTS),
    (posting(), posting("text/plain"), "list body: media type from application/json to text/plain", REQUESTS),
    (operation(), operation(responses={"201": content(TEXT)}), "list response 200: now has the status 201",
     RESPONSES),
    (operation(), operation(responses={"200": content(TEXT), "404": content(TEXT)}),
     "list response 404: added", NEITHER),
    (operation(), operation(responses={"200": content(INTEGER)}),
     "list response 200: retyped from string to integer", RESPONSES),
    (operation(), operation(security=[{"token": []}]),
     "list: needs a bearer token, where it needed no credential", REQUESTS),
    (operation(security=[{"token": []}]), operation(),
     "list: needs no credential, where it needed a bearer token", NEITHER),
    (operation() | {"servers": [{"url": "/v1"}]}, operation() | {"servers": [{"url": "/v2"}]},
     "servers: from /v1 to /v2", REQUESTS),
    (sending(RESPONSES, Pet=field(TEXT)), sending(RESPONSES, Animal=field(TEXT)), "Pet: renamed to Animal",
     CODE),
    (api({"Pet": field(TEXT)}), api({}), "Pet: removed", CODE),
    (api({}), api({"Pet": field(TEXT)}), "Pet: added", NEITHER),
    (api({"Pet": field(TEXT)}), api({"Pet": field(INTEGER)}), "Pet.a: retyped from string to integer", CODE),
]
# fmt: on


@pytest.mark.parametrize(("old", "new", "sentence", "breaks"), OPERATIONS, ids=[x[2] for x in OPERATIONS])
def test_changes_to_operations_and_models(old, new, sentence, breaks):
    assert told(old, new) == {sentence: breaks}


def of_the_first_edition(document):
    """A snapshot without what the first edition did not record."""
    added = {"edition", "too_deep", "schemes", "headers", "encodings"}
    added |= {"exclusive", "discriminator", "selected_by"}
    stored = json.loads(
        dump(snapshot(document)), object_hook=lambda node: {k: v for k, v in node.items() if k not in added}
    )
    return load(json.dumps(stored).encode())


@pytest.mark.parametrize("document", [one for case in DETAILS for one in case[:2]])
def test_what_an_earlier_release_did_not_record_is_no_change(document):
    assert compare(of_the_first_edition(document), snapshot(document)) == []


def test_a_shared_header_changes_once():
    def version(schema):
        response = {"description": "", "headers": {"Rate": {"$ref": "#/components/headers/Rate"}}}
        paths = {f"/{name}": {"get": {"operationId": name, "responses": {"200": response}}} for name in "ab"}
        return snapshot(api({}, paths, headers={"Rate": {"schema": schema}}))

    (change,) = compare(version(INTEGER), version(TEXT))
    assert (change.subject, change.operations) == ("response header Rate", ("a", "b"))
    assert change.location == "/components/headers/Rate"


SDL = """
type Query { pet(id: ID!, tag: String): Pet  count: Int! }
type Mutation { add(pet: NewPet!): Pet  found: Found }
type Pet { name: String!  age: Int  photo(width: Int): String  mood: Mood }
type Toy { size: Float }
union Found = Pet | Toy
input NewPet { title: String!  weight: Int }
enum Mood { CALM WILD }
"""
GRAPHQL = [
    ("name: String!", "fullName: String!", "Pet.name: renamed to fullName", RESPONSES),
    ("age: Int", "", "Pet.age: removed", RESPONSES),
    ("age: Int", "age: Int  legs: Int!", "Pet.legs: added", NEITHER),
    ("age: Int", "age: Int!", "Pet.age: may no longer be null", NEITHER),
    ("age: Int", "age: Int @deprecated", "Pet.age: deprecated", NEITHER),
    ("name: String!", "name: String", "Pet.name: may now be null", RESPONSES),
    ("name: String!", "name: Boolean!", "Pet.name: retyped from string to boolean", RESPONSES),
    ("weight: Int", "weight: Int  cost: Int!", "NewPet.cost: added, and required", REQUESTS),
    ("weight: Int", "weight: Int  cost: Int", "NewPet.cost: added", NEITHER),
    ("weight: Int", "weight: Int!", "NewPet.weight: now required", REQUESTS),
    ("title: String!", "title: String", "NewPet.title: now optional", NEITHER),
    ("tag: String", "tag: String!", "pet argument tag: now required", REQUESTS),
    (", tag: String", "", "pet argument tag: removed", REQUESTS),
    ("width: Int", "width: Int, height: Int!", "Pet.photo argument height: added, and required", REQUESTS),
    ("CALM WILD", "CALM WILD SHY", 'Mood: value "SHY" added', RESPONSES),
    ("Pet | Toy", "Pet", "Found: may no longer be Toy", NEITHER),
    ("count: Int!", "", "count: removed", REQUESTS),
    ("count: Int!", "count: Int", "count result: may now be null", RESPONSES),
    ("count: Int!", "count: Int!  oldest: Pet", "oldest: added", NEITHER),
]


@pytest.mark.parametrize(("old", "new", "sentence", "breaks"), GRAPHQL, ids=[x[2] for x in GRAPHQL])
def test_changes_in_graphql(old, new, sentence, breaks):
    assert told(SDL, SDL.replace(old, new)) == {sentence: breaks}


def test_a_webhooks_body_is_what_a_client_receives():
    old, new = (
        api() | {"webhooks": {"born": {"post": {"operationId": "born", "requestBody": content(one)}}}}
        for one in (thing("a", a=TEXT), thing(a=TEXT))
    )
    assert told(old, new) == {"born body.a: now optional": RESPONSES}


def test_two_unrelated_properties_are_no_rename():
    old, new = (sending(RESPONSES, Pet=thing(id=TEXT, **{name: TEXT})) for name in ("colour", "owner"))
    assert told(old, new) == {"Pet.colour: removed": RESPONSES, "Pet.owner: added": NEITHER}


def test_moving_a_schema_into_a_component_breaks_nothing_on_the_wire():
    old = sending(RESPONSES, Pet=thing(owner=field(TEXT)))
    new = sending(RESPONSES, Pet=thing(owner=ref("Owner")), Owner=field(TEXT))
    assert told(old, new) == {"Owner: added": NEITHER}


def test_a_shared_change_is_told_once_with_all_that_it_reaches():
    def version(kind):
        schemas = {"Named": thing(name=kind), "Pet": {"allOf": [ref("Named"), field(TEXT)]}}
        get = {"operationId": "show", "responses": {"200": content({"type": "array", "items": ref("Pet")})}}
        post = {"operationId": "add", "requestBody": content(ref("Named"))}
        return snapshot(api(schemas, {"/pets": {"get": get, "post": post, "delete": {}}}))

    (change,) = compare(version(TEXT), version(INTEGER))
    assert (change.subject, change.location) == ("Named.name", "/components/schemas/Named/properties/name")
    assert (change.operations, change.breaks) == (("add", "show"), ("requests", "responses"))


def shuffled(value, rng):
    if isinstance(value, list):
        return [shuffled(one, rng) for one in value]
    if not isinstance(value, dict):
        return value
    result = {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    for key in ("required", "enum", "oneOf", "anyOf", "parameters"):
        if isinstance(result.get(key), list):
            rng.shuffle(result[key])
    return result


def documents():
    return [json.loads(line)["document"] for line in CASES.read_text().splitlines()]


def test_order_is_no_change():
    rng = random.Random(1)
    for document in documents():
        assert told(document, document) == told(document, shuffled(document, rng)) == {}
    assert told(zoo.SDL, "\n\n".join(reversed(zoo.SDL.split("\n\n")))) == {}


def test_any_two_documents_compare_and_differ_both_ways_or_neither():
    rng, every = random.Random(2), list(map(snapshot, documents()))
    for _ in range(200):
        old, new = rng.sample(every, 2)
        assert bool(compare(old, new)) == bool(compare(new, old))


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<<<<<<< ours\n",
        b'{"format": 999}',
        b'{"format": 1, "models": {"A": {"type": "ref", "ref": "B"}}}',
        b'{"format": 1, "models": {"A": {"type": "ref", "ref": "A"}}}',
    ],
)
def test_a_damaged_snapshot_is_none(content):
    assert load(content) is None


def test_explode_changes_nothing_in_a_deep_object():
    def filtering(**how):
        parameter = {"name": "filter", "in": "query", "schema": thing(name=TEXT)} | how
        return api(paths={"/pets": {"get": {"parameters": [parameter]}}})

    assert told(filtering(style="deepObject"), filtering(style="deepObject", explode=True)) == {}
    assert told(filtering(style="deepObject"), filtering(style="form")) != {}


def test_a_change_of_the_users_own_names_breaks_only_code():
    sources = Sources("api", {"api": json.dumps(sending(RESPONSES, Pet=thing(species=TEXT))).encode()})
    renamed = Names(models={"Pet": "Animal"}, fields={"species": "kind"})
    old, new = (take_snapshot(parse(sources, names=names)[0]) for names in (None, renamed))
    assert {(one.subject, one.detail, one.breaks) for one in compare(old, new)} == {
        ("Pet", "now generated as Animal", (CODE,)),
        ("Pet.species", "now generated as kind", (CODE,)),
    }
