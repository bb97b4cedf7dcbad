"""What is generated from GitHub's GraphQL schema, judged by compilers and by graphql-core."""

import graphql

from retinue.codegen.document.parse import parse
from retinue.codegen.document.sources import Sources
from tests.codegen.corpus.trial import errors, generate
from tests.support.generated import check_python
from tests.support.node import check_types, node_modules

GENERATORS = ["typescript", "zod", "pydantic", "fetch", "python-client", "tanstack-query"]


def schema_file():
    return node_modules() / "@octokit/graphql-schema/schema.graphql"


def test_the_output_passes_the_strict_checkers(tmp_path):
    manifest = generate(schema_file(), tmp_path, GENERATORS)
    assert errors(manifest) == []
    check_types(tmp_path / "gen")
    check_python(tmp_path, "gen")


def test_every_default_selection_is_a_valid_query():
    text = schema_file().read_bytes()
    document, _ = parse(Sources("schema", {"schema": text}))
    schema = graphql.build_schema(text.decode(), assume_valid=True, no_location=True)
    assert [
        error for one in document.operations for error in graphql.validate(schema, graphql.parse(one.graphql))
    ] == []
    assert len(document.operations) > 300
