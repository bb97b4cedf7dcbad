"""The quick parser of schemas, judged by graphql-core's."""

import re
from random import Random

import graphql

from retinue.codegen.document.graphql.scanning import scan
from tests.support import zoo
from tests.support.node import node_modules

SDL = (
    zoo.SDL
    + r'''
"About \"it\"." directive @tag(name: String = "é") repeatable on | OBJECT | FIELD_DEFINITION
schema @tag { query: Query }  # a comment with a " in it
"""
    Indented, with \""" and a \ too.
  Less so.
"""
type Cage implements & Animal & Place @tag(name: """a""") @tag {
  """One line.""" type(input: [[Int!]]! = [[-1]], o: Key = {id: 1.5e3} @tag): [Cage]!
}
union Nothing  enum Empty  extend union Admission = | Snail  scalar Last
'''
)
INSERTED = [
    '"',
    '"""',
    "!",
    "[",
    "]",
    "{",
    "}",
    "(",
    "@",
    "=",
    "$",
    "\\",
    "é",
    "1",
    "true",
    "type",
    "query",
    "\n",
]


def parsed(text):
    try:
        return list(graphql.parse(text, no_location=True).definitions)
    except graphql.GraphQLSyntaxError:
        return None


def test_it_gives_the_library_s_nodes_or_nothing():
    assert scan(SDL) == parsed(SDL) is not None
    random, words, accepted = Random(0), re.findall(r"\w+|\W", SDL), 0
    for _ in range(800):
        at = random.randrange(len(words))
        text = "".join(
            [*words[:at], random.choice(["", random.choice(INSERTED)]), *words[at + random.randrange(3) :]]
        )
        if found := scan(text):
            accepted += 1
            assert found == parsed(text), text
    assert 100 < accepted < 700


def test_it_reads_github_s_schema_as_the_library_does():
    text = (node_modules() / "@octokit/graphql-schema/schema.graphql").read_text()
    assert scan(text) == parsed(text) is not None
