import json

import graphql
import pytest

from retinue.codegen.document.parse import parse
from retinue.codegen.document.sources import Sources
from tests.support import zoo
from tests.support.generated import REFUSED, check_python, generate, verdicts, write
from tests.support.node import check_types

CUSTOM = {
    "DateTime": {"type": "string", "format": "date-time"},
    "keeper": {
        "selection": 'hi: greeting(language: "Welsh") '
        "animals(first: $most) { __typename id ... on Snail { diet } }"
    },
}
CALLS = [
    ("Animal", {"id": "1"}),
    ("Animal", {"id": "3"}),
    ("Animals", {}),
    ("Lion", {"key": {"name": "Rex"}}),
    ("Count", {}),
    ("CountMutation", {"by": 1}),
    ("Admit", {"lion": {"name": "Cub"}}),
    ("Admit", {"lion": {"name": ""}}),
    ("Keeper", {"most": 2}),
]


def read(text=zoo.SDL, name="api", **enrichments):
    content = text if isinstance(text, bytes) else text.encode()
    return parse(Sources(name, {name: content}), graphql=enrichments)


def queries(document):
    return {operation.name.pascal: operation.graphql for operation in document.operations}


def errors(artifacts):
    return [(one.location, one.message) for one in artifacts.manifest.issues if one.level == "error"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    artifacts = generate(zoo.SDL, enrichments={"graphql": CUSTOM})
    assert artifacts.manifest.issues == []
    write(artifacts, folder / "out")
    return folder


@pytest.mark.parametrize("target", ["pydantic", "zod"])
def test_what_a_real_server_answers_fits_the_types_exactly(folder, target):
    texts, trials = queries(read(**CUSTOM)[0]), []
    for name, variables in CALLS:
        answer = zoo.execute(texts[name], variables)
        assert "errors" not in answer
        trials += [("out", f"{name}Response", *answer["data"].values())]
        trials += [("out", f"{name}Variables", variables)] if variables else []
    wrong = [
        ("out", "LionResponse", {"__typename": "Lion", "id": "1"}),
        ("out", "CountResponse", None),
        ("out", "DateTime", 5),
        ("out", "Key", {"id": "1", "name": "Rex"}),
        ("out", "AdmitVariables", {"lion": {"name": "Cub", "mane": True}}),
        ("out", "KeeperVariables", {}),
    ]
    assert verdicts(target, folder, trials + wrong) == [[one[2]] for one in trials] + [REFUSED] * len(wrong)


def test_the_types_pass_the_checkers(folder):
    check_python(folder, "out")
    check_types(folder / "out")


def test_the_default_selection_has_scalars_two_levels_deep_and_aliases_for_clashes():
    texts = queries(read()[0])
    assert texts["Lion"].split("\n") == [
        "query Lion($key: Key!) { lion(key: $key) { ...LionDetails } }",
        "fragment LionDetails on Lion { ...LionFields keeper { ...KeeperFields } }",
        "fragment LionFields on Lion { __typename id name size born }",
        "fragment KeeperFields on Keeper { __typename name }",
    ]
    assert "... on Snail { id name snailSize: size diet }" in texts["Animals"]


def test_a_connection_is_followed_to_its_nodes():
    text = """type Query { pets: Pets } type Pets { edges: [Edge] } type Edge { cursor: ID node: Pet }
    type Pet { name: String friends: Pets }"""
    query = queries(read(text)[0])["Pets"]
    assert "node { ...PetFields }" in query
    assert graphql.validate(graphql.build_schema(text), graphql.parse(query)) == []


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + zoo.SDL.replace("\n", "\r\n").encode(),
        zoo.SDL.encode("utf-16"),
        f"# A comment\n{zoo.SDL}".encode(),
        json.dumps({"data": graphql.introspection_from_schema(zoo.SCHEMA)}).encode(),
    ],
    ids=["bom", "utf-16", "comment", "introspection"],
)
def test_a_schema_is_the_same_however_it_was_saved(saved):
    assert queries(read(saved)[0]) == queries(read()[0])


def test_a_syntax_error_is_located_by_line():
    assert errors(generate("type Query {\n  a: Int\n  b Int\n}")) == [
        ("", "Line 3, column 5: Expected ':', found Name 'Int'.")
    ]


def test_a_broken_field_is_located_and_the_rest_is_generated():
    artifacts = generate(
        "type Pet { id: ID }\ntype Query {\n  pet: Pett\n  pets(like: Pet): [Pet]\n  one: Pet\n}", ["zod"]
    )
    assert errors(artifacts) == [
        ("/Query/pet", "Line 3: There is no type `Pett`. Did you mean `Pet`? The field is left out."),
        ("/Query/pets/like", "Line 4: `Pet` is not an input type. The field is left out."),
    ]
    assert artifacts.manifest.results["zod"] == {
        "Pet": "success",
        "Query": "success",
        "QUERY pet": "error",
        "QUERY pets": "error",
        "QUERY one": "success",
    }


@pytest.mark.parametrize(
    ("enrichments", "message"),
    [
        ({"lion": {"selection": "nam"}}, "`Lion` has no field `nam`. Did you mean `name`?"),
        ({"lion": {"selection": "keeper"}}, "`Lion.keeper` needs its fields to select."),
        ({"lion": {"selection": "{ id "}}, "Expected Name, found <EOF>."),
        ({"lion": {"selection": "id } mutation { count"}}, "Give one set of fields"),
        ({"keeper": {"selection": "greeting"}}, "needs the argument `language`"),
        ({"animal": {"selection": "... on Lion { size }"}}, "Select `__typename`"),
        ({"animal": {"selection": "... on Keeper { name }"}}, "is never a `Keeper`"),
        ({"keeper": {"selection": "greeting(language: 5)"}}, "String cannot represent"),
        ({"keeper": {"selection": "greeting(language: $x) animals(first: $x) { id }"}}, "'$x' of type"),
        ({"keeper": {"selection": 'name: greeting(language: "cy") name'}}, "Fields 'name' conflict"),
        (
            {"animal": {"selection": "__typename ... on Lion { size } ... on Snail { size }"}},
            "Use different aliases",
        ),
        ({"lion": {"selectoin": "id"}}, "Did you mean `selection`?"),
        ({"lions": {"selection": "id"}}, "Did you mean `lion`?"),
        ({"DateTime": {"type": "date"}}, "Invalid enum value 'date'"),
    ],
)
def test_an_enrichment_that_does_not_fit_says_why(enrichments, message):
    artifacts = generate(zoo.SDL, enrichments={"graphql": enrichments})
    assert artifacts.manifest.aborted and message in errors(artifacts)[0][1]


def test_a_selection_keeps_the_lines_of_a_block_string():
    document, _ = read(keeper={"selection": 'greeting(language: """a\nb""")'})
    assert r'greeting(language: "a\nb")' in queries(document)["Keeper"]


def test_an_extension_of_the_schema_adds_to_the_usual_roots():
    text = "type Query { a: Int } type Writes { b: Int } extend schema { mutation: Writes }"
    assert list(queries(read(text)[0])) == ["A", "B"]
    assert list(queries(read(f"schema {{ subscription: Writes }} {text}")[0])) == ["BSubscription", "B"]


def test_a_misspelt_root_interface_member_or_extension_is_located():
    text = """schema { query: Qery }
    type Query { pet: Pet } interface Node { id: ID }
    type Pet implements Nod { id: ID }
    union Any = Pt
    extend type Pett { age: Int }
    extend type Owner @key(fields: "id") { id: ID } extend type Mutation { feed: Int }"""
    assert sorted((one.message, one.level) for one in read(text)[1]) == [
        ("Line 1: There is no object type `Qery`. Did you mean `Query`?", "error"),
        ("Line 3: There is no interface type `Nod`. Did you mean `Node`?", "error"),
        ("Line 4: There is no object type `Pt`. Did you mean `Pet`?", "error"),
        ("Line 5: There is no type `Pett`. Did you mean `Pet`? This extension defines it.", "warning"),
    ]


def test_comments_have_the_reason_for_a_deprecation_and_the_meanings_of_an_enum():
    text = """type Pet { age: Int @deprecated(reason: "Use born.") }
    "A size." enum Size { "Fits a pocket." S M L @deprecated(reason: "Use M.") }"""
    files = generate(text, ["typescript"]).files
    assert b"* Deprecated: Use born.\n   * @deprecated" in files["types/models/pet.ts"]
    assert b"* - `S`: Fits a pocket.\n * - `L`: Deprecated: Use M.\n" in files["types/models/size.ts"]


def test_a_scalar_that_the_server_builds_in_can_be_declared():
    _, issues = read("type Query { now: AWSDateTime }", AWSDateTime={"type": "string"})
    assert issues == []


@pytest.mark.parametrize("source", ["schema", "schema/**/*.graphql"])
def test_several_files_are_one_schema_and_a_line_is_traced_to_its_file(project, source):
    project.write("schema/a/more.graphql", "extend type Pet { age: Int }\nquery Mine { pet { age } }")
    project.write("schema/empty.graphql", "# Nothing yet\n")
    project.write("schema/pets.graphql", "type Pet { name: String! }\ntype Query { pet: Pet }")
    project.run("generate", source, "-g", "typescript", "-o", "out", "--maps")

    lines = project.read("out/types/models/pet.ts").split("\n")
    traced = project.run("trace", f"out/types/models/pet.ts:{lines.index('  age: number | null;') + 1}")
    assert "a/more.graphql#/Pet/age" in traced.stdout


def test_queries_without_a_schema_are_refused(project):
    project.write("mine.graphql", "query Mine { pet { age } }")
    assert (
        "Give the schema" in project.run("generate", "mine.graphql", "-g", "zod", "-o", "out", code=1).stderr
    )
