import copy
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from retinue.codegen.document.bundle.convert import convert
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.sources import Sources

SHOP = """
swagger: "2.0"
info: {title: Shop, version: 1}
host: example.com
basePath: /v1
schemes: [http, https]
produces: [application/json]
securityDefinitions:
  login: {type: basic}
  oauth: {type: oauth2, flow: application, tokenUrl: "https://example.com/token", scopes: {read: Read}}
parameters:
  limit: {name: limit, in: query, type: integer, maximum: 9}
responses:
  Missing: {description: Missing, schema: {type: string}}
paths:
  /pets:
    parameters:
      - {name: pet, in: body, required: true, schema: {$ref: "#/definitions/Pet"}}
    post:
      parameters:
        - $ref: "#/parameters/limit"
        - {name: tags, in: query, type: array, items: {type: string}, collectionFormat: pipes}
      responses:
        "200":
          description: Made
          schema: {$ref: "#/definitions/Page«Pet»"}
          headers: {Left: {type: integer}}
          examples: {application/json: {$ref: data}}
        "404": {$ref: "#/responses/Missing"}
  /photos:
    put:
      produces: [text/plain]
      parameters:
        - {name: photo, in: formData, type: file, required: true}
        - {name: ids, in: query, type: array, items: {type: integer}}
      responses:
        "404": {$ref: "#/responses/Missing"}
definitions:
  Pet:
    discriminator: kind
    properties:
      name: {type: [string, "null"]}
      friend: {$ref: "#/definitions/Pet", x-nullable: true}
  Page«Pet»:
    allOf: [{$ref: "#/definitions/Pet"}, {properties: {title: {$ref: "#/definitions/Pet/properties/name"}}}]
"""


def sources(root, **others):
    files = {"api": root, **others}
    return Sources("api", {name: text.encode() for name, text in files.items()})


def to(section, name):
    return {"$ref": f"#/components/{section}/{name}"}


def test_swagger_operations_become_openapi_3():
    document, issues = convert(sources(SHOP))
    assert issues == []
    tags = {"type": "array", "items": {"type": "string"}}
    assert document["paths"]["/pets"] == {
        "post": {
            "parameters": [
                to("parameters", "limit"),
                {"name": "tags", "in": "query", "style": "pipeDelimited", "explode": False, "schema": tags},
            ],
            "requestBody": {
                "required": True,
                "content": {"application/json": {"schema": to("schemas", "Pet")}},
            },
            "responses": {
                "200": {
                    "description": "Made",
                    "headers": {"Left": {"schema": {"type": "integer"}}},
                    "content": {
                        "application/json": {"schema": to("schemas", "Page_Pet"), "example": {"$ref": "data"}}
                    },
                },
                "404": to("responses", "Missing"),
            },
        }
    }
    upload = document["paths"]["/photos"]["put"]
    form = {
        "type": "object",
        "properties": {"photo": {"type": "string", "format": "binary"}},
        "required": ["photo"],
    }
    assert upload["requestBody"] == {"required": True, "content": {"multipart/form-data": {"schema": form}}}
    assert (upload["parameters"][0]["style"], upload["parameters"][0]["explode"]) == ("form", False)
    assert upload["responses"]["404"]["content"] == {"text/plain": {"schema": {"type": "string"}}}


def test_swagger_servers_security_and_schemas_become_openapi_3():
    document, _ = convert(sources(SHOP))
    assert (document["openapi"], document["info"]["version"]) == ("3.0.3", "1")
    assert document["servers"] == [{"url": "https://example.com/v1"}, {"url": "http://example.com/v1"}]
    flow = {"tokenUrl": "https://example.com/token", "scopes": {"read": "Read"}}
    assert document["components"]["securitySchemes"] == {
        "login": {"type": "http", "scheme": "basic"},
        "oauth": {"type": "oauth2", "flows": {"clientCredentials": flow}},
    }
    title = to("schemas", "Pet/properties/name")
    assert document["components"]["schemas"] == {
        "Pet": {
            "discriminator": {
                "propertyName": "kind",
                "mapping": {"Page«Pet»": "#/components/schemas/Page_Pet"},
            },
            "properties": {
                "name": {"type": "string", "nullable": True},
                "friend": {"nullable": True, "allOf": [to("schemas", "Pet")]},
            },
        },
        "Page_Pet": {"allOf": [to("schemas", "Pet"), {"properties": {"title": title}}]},
    }


def test_upgraded_nodes_know_their_place_in_the_users_file():
    tree = Tree(sources(SHOP))
    post, put = tree.api["paths"]["/pets"]["post"], tree.api["paths"]["/photos"]["put"]
    schemas = tree.api["components"]["schemas"]
    expected = [
        (schemas, "/definitions"),
        (post["parameters"][0]["schema"], "/parameters/limit"),
        (post["requestBody"]["content"]["application/json"]["schema"], "/paths/~1pets/parameters/0/schema"),
        (post["responses"]["404"], "/responses/Missing"),
        (put["parameters"][0], "/paths/~1photos/put/parameters/1"),
    ]
    assert [tree.locate(node, "usual") for node, _ in expected] == [at for _, at in expected]
    assert tree.resolve("#/definitions/Pet", "")[1] is schemas["Pet"]


def test_swagger_parts_in_other_files_are_upgraded_too():
    root = "{swagger: '2.0', paths: {/a: {$ref: 'parts#/item'}}}"
    parts = (
        "{item: {put: {parameters: [{$ref: '#/body'}]}}, body: {in: body, schema: {$ref: '#/Pet'}}, Pet: {}}"
    )
    document, issues = convert(sources(root, parts=parts))
    body = {"content": {"application/json": {"schema": to("schemas", "Pet")}}}
    assert (document["paths"], issues) == ({"/a": {"put": {"requestBody": body}}}, [])
    assert document["components"] == {"schemas": {"Pet": {}}}


def test_other_files_move_into_components_under_readable_names():
    root = """
    openapi: 3.1.0
    paths: {/a: {$ref: item}}
    components: {schemas: {Animal: {$ref: pet}, Error: {type: string}}}
    """
    document, issues = convert(
        sources(
            root,
            item="get: {responses: {default: {$ref: 'common#/Failed'}}}",
            common="{Failed: {content: {a/b: {schema: {$ref: '#/Error'}}}}, Error: {type: object}}",
            pet="{oneOf: [{$ref: dog}], discriminator: {mapping: {dog: ./dog, error: Error}}}",
            dog="{$id: dog, properties: {a: {$ref: pet}, b: {$ref: 'api#/components/schemas/Error'}}}",
        )
    )
    assert issues == []
    mapping = {"dog": "#/components/schemas/dog", "error": "Error"}
    assert document == {
        "openapi": "3.1.0",
        "paths": {"/a": {"get": {"responses": {"default": to("responses", "Failed")}}}},
        "components": {
            "schemas": {
                "Animal": {"oneOf": [to("schemas", "dog")], "discriminator": {"mapping": mapping}},
                "Error": {"type": "string"},
                "dog": {"properties": {"a": to("schemas", "Animal"), "b": to("schemas", "Error")}},
                "common_Error": {"type": "object"},
            },
            "responses": {"Failed": {"content": {"a/b": {"schema": to("schemas", "common_Error")}}}},
        },
    }


def test_a_chain_of_thousands_of_outside_schemas_is_bundled():
    chain = {f"S{n}": {"items": {"$ref": f"#/S{n + 1}"}} for n in range(3000)} | {"S3000": {}}
    root = "{openapi: 3.0.3, components: {schemas: {S0: {$ref: 'chain#/S0'}}}}"
    assert list(convert(sources(root, chain=json.dumps(chain)))[0]["components"]["schemas"]) == list(chain)


@pytest.mark.parametrize(
    ("item", "message"), [("$ref: item", "contains itself"), ("$ref: '#/x'", "has no 'x'")]
)
def test_a_reference_that_cannot_be_bundled_is_an_error_at_its_place(item, message):
    _, [issue] = convert(sources("{openapi: 3.0.3, paths: {/a: {$ref: item}}}", item=item))
    assert (issue.level, issue.location) == ("error", "item#")
    assert message in issue.message


def slots(node):
    for key in range(len(node)) if isinstance(node, list) else node if isinstance(node, dict) else ():
        yield node, key
        yield from slots(node[key])


PARSED_SHOP = yaml.safe_load(SHOP)
JUNK = [None, 1, "x", [], [[]], {}, {"a": []}, {"$ref": 1}, {"$ref": "#/nowhere"}, {"$ref": "#/info/title"}]


@given(st.randoms(use_true_random=False), st.sampled_from(JUNK))
def test_a_malformed_part_of_a_swagger_document_spares_the_rest(random, junk):
    broken = copy.deepcopy(PARSED_SHOP)
    owner, key = random.choice([slot for slot in slots(broken) if slot[1] != "swagger"])
    owner[key] = junk
    broken["externalDocs"] = {"url": "https://example.com"}
    document, _ = convert(sources(json.dumps(broken)))
    assert document["externalDocs"] == broken["externalDocs"]
