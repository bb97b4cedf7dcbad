"""The GraphQL operations that a change of the schema breaks, in `diff` and in `sync`."""

import graphql
import pytest

from retinue.codegen.evolution.storage import load
from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.services.sync.generated.refresh import accept_baselines, refresh
from retinue.services.sync.reporting.rendering import as_markdown, as_text
from retinue.services.sync.reporting.report import SyncReport

OLD = """
interface Node { id: ID! }
type Pet { id: ID!  name: String!  age: Int!  nick: String  mood: Mood
  toys(first: Int, old: Boolean): [Toy!] }
type Toy { label: String }
type Vet implements Node { id: ID!  phone: String!  fax: String }
union Found = Pet | Toy | Vet
enum Mood { CALM }
enum Order { NAME  AGE }
input Filter { tag: String  colour: String }
input Search { filter: Filter }
type Query {
  pet(id: ID!): Pet  count: Int!  gone(why: [Order]): Boolean  node: Node  owners: [String]
  pets(order: Order, search: Search): [Pet!]!
}
type Mutation { find: Found }
"""
CHANGES = {
    "name: String!  age: Int!  nick: String ": "title: String!  age: Int  nick: String! ",
    "first: Int, old: Boolean": "first: Int",
    "phone: String!  fax: String": "fax: String!",
    "Pet | Toy | Vet": "Pet | Vet",
    "CALM": "CALM  WILD",
    "NAME  AGE": "NAME",
    "  colour: String": "",
    "gone(why: [Order]): Boolean ": "",
    "owners:": "owners(town: String!):",
}
NEW = OLD
for before, after in CHANGES.items():
    NEW = NEW.replace(before, after)
# A comment gives the subject of each change that breaks the operation on its line.
OPERATIONS = """\
query Safe { count pet(id: 1) { id nick toys(first: 1) { label } } node { ... on Vet { fax } } }
query SafeValues { pets(order: NAME, search: { filter: { tag: "a" } }) { id } }
query Updated { owners(town: "a") pet(id: 1) { title } }
query Aliased { pet(id: 1) { called: name } } # Pet.name
query Nullable { pet(id: 1) { age } } # Pet.age
query NewValue { pet(id: 1) { mood } } # Mood
query Argument { pet(id: 1) { toys(old: true) { label } } } # Pet.toys argument old
query Literal { pets(order: AGE) { id } } # Order
query Variable($search: Search) { pets(search: $search) { id } } # Filter.colour
query Gone { gone } # gone
query Omits { owners } # owners argument town
query Implementer { node { ... on Vet { phone } } } # Vet.phone
mutation Member { find { ... on Toy { label } } } # Found
"""
CARD = """\
import { gql } from "urql";
export const CARD = gql`
  query Card { pet(id: 1) { ...Outer } }
`;
"""
FRAGMENTS = "fragment Outer on Pet { ...Inner }\nfragment Inner on Pet {\n  name\n}\n"
EXPECTED = {
    (line.split()[1].partition("(")[0], "src/all.graphql", number, line.partition(" # ")[2])
    for number, line in enumerate(OPERATIONS.splitlines(), 1)
    if "#" in line
} | {("Card", "src/card.ts", 3, "Pet.name")}
SETTINGS = """
[apis.pets]
source = "schema.graphql"
documents = ["src"]
generators = ["fetch"]
output = "gen"
"""


@pytest.fixture
def app(project):
    files = {"src/all.graphql": OPERATIONS, "src/card.ts": CARD, "src/parts.graphql": FRAGMENTS}
    for path, text in (files | {"old.graphql": OLD, "new.graphql": NEW}).items():
        project.write(path, text)
    return project


def synced(project, schema):
    project.write("retinue.toml", SETTINGS)
    accept_baselines(project.root, project.environ)
    project.write("schema.graphql", schema)
    return refresh(project.root, project.environ, DEFAULT_POLICY)[0]


def test_diff_names_each_broken_operation_and_no_other(app):
    command = ("diff", "old.graphql", "new.graphql", "--documents", "src/**/*.{ts,graphql}")
    broken = app.json(*command)["broken_operations"]
    assert {
        (one["name"], one["path"], one["line"], cause["change"].partition(":")[0])
        for one in broken
        for cause in one["causes"]
    } == EXPECTED
    schema = graphql.build_schema(NEW)
    refused = {one for one in OPERATIONS.splitlines() if graphql.validate(schema, graphql.parse(one))}
    assert refused and all("#" in one for one in refused)
    lines = app.run(*command, "--fail-on", "operations", code=1).stdout.splitlines()
    assert lines[0].endswith("; 11 operations broken")
    assert lines[lines.index("    src/card.ts:3: Card") + 1].strip() == (
        "Pet.name: renamed to title (src/parts.graphql:3)"
    )


def test_diff_is_incomplete_if_a_document_cannot_be_parsed(app):
    app.write("other/a.graphql", "query Safe { count }")
    command = ("diff", "old.graphql", "new.graphql", "--documents", "other", "--fail-on", "operations")
    app.run(*command)
    app.write("other/b.graphql", "query Cut {\n  gone")
    assert "`other/b.graphql:2:7`" in app.run(*command, "--markdown", code=2).stdout


def test_sync_names_them_too(app):
    app.write("src/all.graphql", OPERATIONS.replace('owners(town: "a") pet(id: 1) { title }', "count"))
    app.write(
        "src/use.ts", 'import { aliased, nullable } from "../gen/fetch";\n(await nullable()).pet?.age;\n'
    )
    assert not synced(app, OLD).error
    report = synced(app, NEW)
    assert {one.name for one in report.broken_operations} == {name for name, *_ in EXPECTED}
    assert [(one.path, one.line) for one in report.uses] == [("src/use.ts", 2)]
    changes = {one.sentence: one.breaks for one in report.changes}
    assert changes["Query.gone: removed"] == ("responses",)
    assert changes["Filter.colour: removed"] == ("requests",)
    whole = SyncReport(result="failing", apis=(report,))
    assert "    src/card.ts:3: Card\n" in as_text(whole)
    assert "- `src/card.ts:3`: `Card`" in as_markdown(whole)


def test_editing_an_operation_is_no_change_of_the_api(app):
    app.write("src/all.graphql", "query One($id: ID!) { pet(id: $id) { id } }")
    synced(app, OLD)
    snapshot = app.read("gen/.retinue/shape.json")
    app.write("src/all.graphql", "\n\nquery One($id: ID!) { pet(id: $id) { id age } }")
    synced(app, OLD)
    assert app.read("gen/.retinue/shape.json") == snapshot
    app.write("src/all.graphql", "query Two { count }")
    report = synced(app, OLD)
    assert report.files and not (report.changes or report.error)
    assert [one.id for one in load(app.read("gen/.retinue/shape.json").encode()).operations] == [
        "Card",
        "Two",
    ]
