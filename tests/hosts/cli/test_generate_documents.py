import pytest

from tests.hosts.cli.test_generate_watch import watching
from tests.support import zoo

API = """
[apis.zoo]
source = "schema.graphql"
documents = %s
generators = ["typed-document-node"]
output = "src/gen"
"""


def query(name):
    return f"export const q = gql`query {name} {{ count }}`;"


def generated(project):
    return sorted(path.stem for path in (project.root / "src/gen/documents/operations").iterdir())


@pytest.fixture
def app(project):
    project.write("schema.graphql", zoo.SDL)
    project.write("retinue.toml", API % '["./src/**/*.{ts,tsx}", "queries", "!**/*.test.ts"]')
    project.write("src/[id]/page.tsx", query("Page"))
    project.write("queries/deep/list.graphql", "query List { count }")
    return project


def test_only_the_user_s_own_files_are_read_and_an_edit_is_not_hidden_by_the_cache(app):
    for path in ("src/node_modules/a.ts", "src/gen/mine.ts", "src/.cache/a.ts", "src/a.test.ts", "a.ts"):
        app.write(path, query("Stray"))
    app.run("generate")
    assert generated(app) == ["list", "page"]
    app.write("src/[id]/page.tsx", query("Other") + "\ngql`query Bad { cont }`")
    assert "src/[id]/page.tsx:2:17" in app.run("generate", code=1).stderr
    assert generated(app) == ["list", "other"]


@pytest.mark.parametrize(
    ("patterns", "problem"),
    [
        ('"scr/**/*.ts"', "`scr/**/*.ts` matches no"),
        ('"src/*.tsx"', "matches no"),
        ('"{..,src}/*.ts"', "outside the workspace"),
        ('"links/*.ts"', "outside the workspace"),
        ('"schema.graphql"', "hold no operation"),
    ],
)
def test_patterns_that_give_nothing_leave_the_output_as_it_was(app, patterns, problem):
    app.write("links/empty.ts", "").with_name("out.ts").symlink_to(app.write(app.home / "a.ts", query("Out")))
    app.run("generate")
    app.write("retinue.toml", API % patterns)
    assert problem in app.run("generate", code=1).stderr
    assert generated(app) == ["list", "page"]


def test_a_new_document_is_seen_while_watching(app):
    arguments = (
        "schema.graphql",
        "--documents",
        "src/**/*.ts*",
        "-g",
        "typed-document-node",
        "-o",
        "src/gen",
    )
    with watching(app, *arguments) as following:
        following()
        app.write("draft", query("Fresh")).replace(app.root / "src/fresh.ts")
        following()
        assert generated(app) == ["fresh", "page"]
