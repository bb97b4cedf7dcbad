"""The GraphQL operations that a user wrote."""

import json
from random import Random

import graphql
import pytest

from retinue.codegen.document.parse import parse
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.settings import Filter
from tests.support import zoo
from tests.support.generated import generate_documents, run_python, write

GOOD = "query Good { count }"


def read(files, sdl=zoo.SDL):
    encoded = {name: text if isinstance(text, bytes) else text.encode() for name, text in files.items()}
    document, issues = parse(Sources("s.graphql", {"s.graphql": sdl.encode()}, documents=encoded))
    return document, sorted((one.location, one.message) for one in issues if one.level != "info")


def queries(document):
    return {one.item: one.graphql for one in document.operations}


def types_of(text, sdl=zoo.SDL):
    files = generate_documents(sdl, {"a.graphql": text}, ["typescript"]).files
    lines = (line.strip() for content in files.values() for line in content.decode().splitlines())
    return " ".join(line for line in lines if not line.startswith(("/*", "*")))


def test_an_operation_carries_its_fragments_from_other_files():
    document, issues = read(
        {
            "a.graphql": '"Finds it."\nquery Find($id: ID!) { # why\n  animal(id: $id) { ...Card }, count }',
            "b.gql": "fragment Card on Animal { ...Name }\nfragment Name on Animal { name }",
            "c.graphql": "fragment Name on Animal {\n  name\n}",
        }
    )
    (found,) = document.operations
    assert (issues, found.at, found.route, found.description) == (
        [],
        "a.graphql:2:7",
        "QUERY Find",
        "Finds it.",
    )
    assert zoo.execute(found.graphql, {"id": 1}) == {"data": {"animal": {"name": "Rex"}, "count": 2}}


@pytest.mark.parametrize(
    ("text", "at", "problem"),
    [
        ("query Bad {\n  keeper { nme } }", "2:12", "Did you mean 'name'?"),
        ("query Bad {\n  animal { id } }", "2:3", "is required"),
        ("query Bad($id: Int!) { animal(id: $id) { id } }", "1:11", "expecting type 'ID!'"),
        ("query Bad { keeper { ... on Lion { id } } }", "1:22", "can never be of type 'Lion'"),
        ('query Bad { lion(key: {id: 1, name: "a"}) { id } }', "1:23", "exactly one"),
        ("query Bad { animals { ... on Lion { size } ... on Snail { size } } }", "1:37", "conflict"),
        ("\nquery Good { broken }", "2:7", "already defined at a.graphql:1:7"),
        ("\n{ count }", "2:1", "has no name"),
        ("query Bad { keeper { ...Gone } }", "1:22", "no fragment `Gone`"),
        ("fragment Loop on Keeper {\n name ...Loop }", "2:7", "spreads itself"),
        ("query Bad {\n count(", "2:8", "Expected Name"),
        ("query Bad { keeper {} }", "1:21", "Expected Name"),
    ],
)
def test_a_bad_operation_is_an_error_at_its_line_and_the_rest_is_read(text, at, problem):
    document, ((location, message),) = read({"a.graphql": GOOD, "b.graphql": text})
    assert (location, queries(document)) == (f"b.graphql:{at}", {"Good": GOOD})
    assert problem in message


@pytest.mark.parametrize(
    "fragments",
    [
        "fragment A on Keeper { nme }",
        "fragment A on Keeper { ...B } fragment B on Keeper { ...A }",
        "fragment A on Keeper { name } fragment A on Keeper { n: name }",
        "fragment A on Keeper { greeting(language: $undeclared) }",
        "fragment A on Nobody { name }",
    ],
)
def test_what_needs_a_broken_fragment_is_left_out(fragments):
    document, issues = read({"a.graphql": GOOD + " query Bad { keeper { ...A } }", "b.graphql": fragments})
    assert (list(queries(document)), document.pruned_operations) == (["Good"], ("QUERY Bad",))
    assert any("`Bad`" in message for _, message in issues)


def test_an_error_is_not_lost_when_its_operation_has_the_name_of_a_type():
    artifacts = generate_documents(zoo.SDL, {"a.graphql": GOOD + "\nquery Lion { nope }"}, ["fetch"])
    assert [one.location for one in artifacts.manifest.issues if one.level == "error"] == ["a.graphql:2:14"]


def test_the_settings_of_a_broken_operation_do_not_stop_the_rest():
    enrichments = {"tanstack-query": {"Bad": {}}, "clients": {"Bad": {}}}
    files = {"a.graphql": GOOD + " query Bad { nope }"}
    artifacts = generate_documents(zoo.SDL, files, ["tanstack-query"], enrichments=enrichments)
    assert artifacts.manifest.results["tanstack-query"] == {"QUERY Bad": "error", "QUERY Good": "success"}


def test_only_a_directive_that_no_client_knows_gives_a_warning():
    document, issues = read({"a.graphql": 'query A { count @inlcude animals @connection(key: "a") { id } }'})
    assert (list(queries(document)), [at for at, _ in issues]) == (["A"], ["a.graphql:1:17"])


def test_operations_in_the_schema_are_generated_or_warned_of():
    sdl = "type Query { count: Int }\nquery Good { count }"
    assert queries(read({"s.graphql": sdl}, sdl)[0]) == {"Good": GOOD}
    _, (warning,) = parse(Sources("s.graphql", {"s.graphql": sdl.encode()}))
    assert warning.message.startswith("Line 2: The operations and fragments here are not generated.")


SCRIPT = r"""
import { gql as g } from "@apollo/client";
// gql`query Commented { count }`
const text = "gql`query Quoted { count }`", tick = /`/, url = `${base}/graphql`;
const View = () => <p>Don't ` é {useQuery(gql`query InMarkup { count }`)}</p>;
const NAME = gql`fragment Name on Keeper { name }`;
const a = gql<Result<A>, B>`
  ${NAME}
  query Generic { keeper { ...Name } }
  ${
    other.fragments.more
  }`;
const b = graphql(`query Called { keeper { greeting(language: "\`a\\"") } }`, [NAME]);
const c = graphql(/* GraphQL */ `query Marked { count }`), d = g`query Renamed { count }`;
const e = `#graphql
  query Hashed { count }`, f = graphql("query Plain { count }");
octokit.graphql(`{ another }`);
const bad = gql`query Hole { keeper { name ${MORE} } }`;
/* é */ const worse = gql`query Typo { cont }`;
"""


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_templates_are_found_in_code_and_not_in_its_text(encode):
    document, issues = read({"a.tsx": encode(SCRIPT)})
    found = queries(document)
    assert list(found) == ["Called", "Generic", "Hashed", "InMarkup", "Marked", "Plain", "Renamed"]
    assert zoo.execute(found["Called"]) == {"data": {"keeper": {"greeting": 'Hello in `a"'}}}
    assert [at for at, _ in issues] == ["a.tsx:18:44", "a.tsx:19:40"]


def test_a_component_s_script_is_read():
    text = "<template>gql`{ no }`</template>\n<script setup>\ngql`query A { count }`\n</script>"
    document, issues = read({"a.vue": text})
    assert ([one.at for one in document.operations], issues) == (["a.vue:3:11"], [])


def test_a_template_that_is_not_closed_is_reported():
    assert read({"a.graphql": GOOD, "b.ts": "const a = gql`query A { count }"})[1][0][0].startswith("b.ts:1:")


def test_a_field_is_optional_unless_it_is_there_whenever_its_object_is():
    text = types_of("""query A($x: Boolean!, $y: Boolean!) {
        one: keeper @include(if: $x) { name }
        two: keeper @include(if: $x) { a: name }  two: keeper { b: name }
        three: keeper @include(if: $x) { a: name }  three: keeper @skip(if: $y) { b: name }
        ... @skip(if: $x) { count broken }  count }""")
    assert "AQueryOne { name: string; }" in text
    assert "AQueryTwo { a?: string; b: string; }" in text
    assert "AQueryThree { a?: string; b?: string; }" in text
    assert (
        "one?: AQueryOne; two: AQueryTwo; three?: AQueryThree; count: number; broken?: string | null; }"
        in text
    )


def test_an_object_narrows_the_field_of_its_interface():
    sdl = "interface I { a: Int } type T implements I { a: Int! } type Query { i: I }"
    assert "AQueryI { a: number; }" in types_of("query A { i { a } }", sdl)


def test_filters_match_an_operation_by_its_name():
    files = {"a.graphql": GOOD + " query Other { count }"}
    artifacts = generate_documents(zoo.SDL, files, ["typed-document-node"], skip=(Filter(paths=("Oth*",)),))
    results = artifacts.manifest.results["typed-document-node"]
    assert (results["QUERY Good"], results["QUERY Other"]) == ("success", "skipped")


def test_the_types_grow_linearly_with_the_reuse_of_fragments():
    def size(levels):
        lines = [
            f"fragment F{n + 1} on T {{ l {{ v ...F{n} }} r {{ w: v ...F{n} }} }}" for n in range(levels)
        ]
        lines += ["fragment F0 on T { v }", f"query A {{ t {{ ...F{levels} }} }}"]
        return len(types_of("\n".join(lines), "type T { v: Int l: T r: T } type Query { t: T }"))

    assert size(40) < 2.2 * size(20)


def test_the_models_keep_all_that_a_server_answers(tmp_path):
    random, names = Random(1), iter(range(10**6))
    fields = {
        "Animal": [
            "id",
            "name",
            "__typename",
            "kind: __typename",
            "...Card",
            "... on Lion Lion",
            "... on Snail Snail",
        ],
        "Lion": ["name", "size", "keeper Keeper", "...Card"],
        "Snail": ["id", "diet", "weight: size"],
        "Keeper": ["name", "animals(first: 2) Animal", "...Staff"],
    }

    def selection(on, depth):
        parts = []
        for part in random.choices(fields[on], k=3):
            directive = random.choice(["", "", " @include(if: $a)", " @skip(if: $b)"])
            head, _, inner = part.rpartition(" ")
            if inner not in fields:
                parts.append(part + directive)
            elif depth:
                parts.append(f"{head}{directive} {selection(inner, depth - 1)}")
        return f"{{ {' '.join(parts) or 'name'} }}"

    written = [
        f"query Q{next(names)}($a: Boolean!, $b: Boolean!) "
        f"{{ count @skip(if: $a) @include(if: $b) animals {selection('Animal', 3)} }}"
        for _ in range(25)
    ]
    written += [
        "fragment Card on Animal { id ... on Lion { keeper { ...Staff } } } fragment Staff on Keeper { name }"
    ]
    files = {"a.graphql": "\n".join(written)}
    document, issues = read(files)
    assert (issues, len(document.operations)) == ([], 25)
    write(generate_documents(zoo.SDL, files, ["pydantic"]), tmp_path / "gen")
    answers = [
        (f"{one.item}Query", zoo.execute(one.graphql, {"a": a, "b": b})["data"])
        for one in document.operations
        for a in (False, True)
        for b in (False, True)
    ]
    script = """
import json, sys
from gen import operations
parsed = (getattr(operations, name).model_validate(data) for name, data in json.load(sys.stdin))
print(json.dumps([one.model_dump(mode="json", by_alias=True, exclude_unset=True) for one in parsed]))
"""
    assert json.loads(run_python(tmp_path, script, json.dumps(answers))) == [data for _, data in answers]


def test_the_text_that_is_sent_means_what_was_written():
    text = 'query A($l: String! = """\n  a "b"\n  é\\n\n""")'
    text += "{keeper{greeting(language:$l)#c\nname ...on Keeper{n:name}}}"
    (sent,) = queries(read({"a.graphql": text})[0]).values()
    assert "\n" not in sent
    assert graphql.graphql_sync(zoo.SCHEMA, text, zoo.ROOT).formatted == zoo.execute(sent)
