from retinue.codegen.engine.settings import Filter
from tests.support.generated import generate

DOCUMENT = {
    "openapi": "3.1.0",
    "info": {"title": "Tracker", "version": "1"},
    "paths": {"/issues": {"get": {"tags": ["issues"], "responses": {"204": {"description": "None"}}}}},
}
RIGHT, MISTYPED = Filter(tags=("issues",)), Filter(tags=("isues",))


def outcome(**filters):
    manifest = generate(DOCUMENT, ["fetch"], **filters).manifest
    return manifest.aborted, [(issue.level, issue.message) for issue in manifest.issues]


def test_a_filter_that_selects_nothing_is_named_and_never_empties_the_output():
    said = "selects nothing with `isues`. Did you mean `issues`?"
    assert outcome(include=(RIGHT,)) == (False, [])
    assert outcome(include=(MISTYPED,)) == (True, [("error", f"`include` {said}")])
    assert outcome(include=(RIGHT, MISTYPED)) == (False, [("warning", f"`include` {said}")])
    assert outcome(skip=(MISTYPED,)) == (False, [("warning", f"`skip` {said}")])
