import json

import pytest

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.load.references import referenced_files
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.sources import Sources


def tree_of(root, others=None, failures=None):
    files = {"api.json": {"openapi": "3.1.0", **root}, **(others or {})}
    encoded = {
        name: each if isinstance(each, bytes) else json.dumps(each).encode() for name, each in files.items()
    }
    return Tree(Sources("api.json", encoded, failures or {}))


def tree_from(text):
    return Tree(Sources("api.yaml", {"api.yaml": text.encode()}))


@pytest.mark.parametrize(
    ("text", "dialect", "warnings"),
    [
        ("swagger: 2.0", "2.0", 0),
        ("openapi: 3", "3.0", 0),
        ("openapi: 3.1.1", "3.1", 0),
        ("openapi: 3.2.0", "3.1", 0),
        ("openapi: 3.3.0", "3.1", 1),
    ],
)
def test_the_version_gives_the_dialect(text, dialect, warnings):
    tree = tree_from(text)
    assert (tree.dialect, len(tree.issues)) == (dialect, warnings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("openapi: 4.0.0", "'4.0.0' is not supported"),
        ("openapi:", "does not hold a version"),
        ("info: {_postman_id: x}", "Postman collection"),
        ("type: object", "bare JSON Schema"),
        ("paths: {}", "states no version"),
        ("[1]", "holds a list"),
        ("Not Found", "holds plain text"),
    ],
)
def test_what_is_not_openapi_is_called_what_it_is(text, message):
    with pytest.raises(DocumentError, match=message):
        tree_from(text)


@pytest.mark.parametrize(
    ("ref", "at", "expected"),
    [
        ("#/x/~1a~0%7Bb%7D/1", "/paths", ("/x/~1a~0{b}/1", "second")),
        ("#/x/50%25", "/paths", ("/x/50%25", "literal")),
        ("./parts/my%20pet.json#/Pet", "/paths/~1a#b", ("parts/my pet.json#/Pet", "pet")),
        ("#/Pet", "parts/my pet.json#/Other", ("parts/my pet.json#/Pet", "pet")),
        ("../api.json#/openapi", "parts/my pet.json#", ("/openapi", "3.1.0")),
        ("#/moved/Pet", "", ("parts/my pet.json#/Pet", "pet")),
    ],
)
def test_a_reference_gives_its_targets_location_and_value(ref, at, expected):
    root = {"x": {"/a~{b}": ["first", "second"], "50%25": "literal"}, "moved": {"$ref": "parts/my pet.json"}}
    assert tree_of(root, {"parts/my pet.json": {"Pet": "pet"}}).resolve(ref, at) == expected


def test_identifiers_and_anchors_are_found_from_where_the_reference_stands():
    schemas = {
        name: {"$id": f"https://example.com/{name}", "$defs": {"part": {"$anchor": "part"}}} for name in "ab"
    }
    tree = tree_of({"components": {"schemas": schemas}})
    a, b = "/components/schemas/a", "/components/schemas/b"
    asked = [
        ("https://example.com/b", ""),
        ("b", a),
        ("#", a),
        ("#part", b),
        ("#/$defs/part", a),
        ("a#part", b),
    ]
    assert [tree.resolve(*each)[0] for each in asked] == [
        b,
        b,
        a,
        f"{b}/$defs/part",
        *[f"{a}/$defs/part"] * 2,
    ]


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ("#/x/Pett", "/x has no 'Pett'. Did you mean 'Pet'?"),
        ("#x/Pet", "Did you mean '#/x/Pet'?"),
        ("#/x/Pet/1", "/x/Pet has no '1'"),
        ("#/loop/a", "/loop has no 'b'"),
        ("gone.json", "cannot read gone.json: no such file"),
        ("cut.json#/a", "cannot read cut.json. Line 1, column 6"),
        (None, "must be text"),
    ],
)
def test_a_broken_reference_is_an_error_where_it_stands(ref, message):
    root = {"x": {"Pet": [1]}, "loop": {"$ref": "#/loop/b"}}
    tree = tree_of(root, {"cut.json": b'{"a":'}, {"gone.json": "no such file"})
    with pytest.raises(DocumentError) as raised:
        tree.resolve(ref, "/here")
    assert raised.value.issue.location == "/here"
    assert message in raised.value.issue.message


def test_a_long_chain_is_followed_and_the_nearest_description_wins():
    tree = tree_of(
        {"x": [*({"$ref": f"#/x/{n + 1}"} for n in range(5000)), {"name": "a", "description": "far"}]}
    )
    followed = tree.follow({"$ref": "#/x/0", "description": "near"}, "/here")
    assert followed == ({"name": "a", "description": "near"}, "/x/5000")


def test_a_circle_of_references_is_an_error():
    tree = tree_of({"a": {"$ref": "#/b"}, "b": {"$ref": "#/a"}})
    with pytest.raises(DocumentError, match="circle"):
        tree.follow(tree.api["a"], "/a")


def test_whole_sections_may_stand_in_other_files():
    root = {"paths": {"$ref": "paths.json"}, "components": {"schemas": {"$ref": "schemas.json"}}}
    tree = tree_of(root, {"paths.json": {"/a": {"get": {}}}, "schemas.json": {"Pet": {}}})
    assert tree.follow(tree.api["paths"]["/a"], "/paths/~1a") == ({"get": {}}, "paths.json#/~1a")
    assert tree.locate(tree.api["components"]["schemas"], "/components/schemas") == "schemas.json#"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("api.yaml", "a: {$ref: '#/b'}", []),
        (
            "a/b.yaml",
            "x: [{$ref: ../../c.yaml#/d}, {$ref: 'e%20f.yaml'}, {$ref: b.yaml}]",
            ["../c.yaml", "a/e f.yaml"],
        ),
        ("api.yaml", "a:\n  $ref: >-\n    parts\\b.yaml", ["parts/b.yaml"]),
        ("https://example.com/v1/api", "a: {$ref: /etc/b}", ["https://example.com/etc/b"]),
        ("https://example.com/api", r"a: [{$ref: 'file:///etc/b'}, {$ref: 'urn:b'}, {$ref: '//['}]", []),
        ("api.yaml", "a: {example: {$ref: b}, examples: [{$ref: c}], default: {$ref: d}}", []),
        ("api.yaml", "a: {examples: {one: {value: {$ref: b}}, two: {$ref: c}}}", ["c"]),
        ("api.yaml", "a: {properties: {example: {$ref: b}}, responses: {default: {$ref: c}}}", ["b", "c"]),
        ("api.yaml", "discriminator:\r\n  mapping:\r\n    a: Cat\r\n\r\n    b: dog.yaml\r\n", ["dog.yaml"]),
        ("api.json", '{"discriminator":{"mapping":{"a":"#/b","c":"./d#/e"}}}', ["d"]),
        ("api.yaml", "a: {$id: 'https://example.com/a'}\nb: {$ref: 'https://example.com/a'}", []),
        ("api.yaml", "a: {$ref: [b", []),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_host_learns_which_files_to_gather(name, text, expected, encoding):
    assert referenced_files(name, text.encode(encoding)) == expected
