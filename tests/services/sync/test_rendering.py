import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from retinue.codegen.evolution.changes import Change
from retinue.services.fixing.checks import Check
from retinue.services.fixing.suspects import Flag
from retinue.services.sync import limits
from retinue.services.sync.reporting.rendering import as_markdown, as_text
from retinue.services.sync.reporting.report import (
    ApiReport,
    ChangedDefinition,
    ChangedFile,
    SyncReport,
    Use,
)

MARKUP = [
    "`",
    "```",
    "\n",
    "\r",
    " ",
    "\t",
    "# ",
    "<img src=x>",
    "[a](b)",
    "**",
    "|",
    "\\",
    "</details>",
    "@a",
]


def change(subject, detail="removed", breaks=("responses",), location="/Pet", operations=("getPet",)):
    where = {"location": location, "operations": operations}
    return Change(kind="removed", part="property", subject=subject, detail=detail, breaks=breaks, **where)


def saying(text):
    """A report with the text wherever a schema, a repository or a program has a say."""
    api = ApiReport(
        name=text,
        error=text,
        changes=(change(text, text, location=text, operations=(text, "other")),),
        files=(ChangedFile(text, "added"),),
        definitions=(ChangedDefinition(text, text, text),),
        uses=(Use(text, 1, text, text),),
        notes=(text,),
    )
    checks, flags = (
        (Check(name=text, command=text, passed=False, output=text),),
        (Flag(kind="changed_test", path=text, text=text),),
    )
    edits = {"agent": text, "attempts": 1, "edited": (text,), "flags": flags}
    return SyncReport(result="failing", apis=(api,), checks=checks, notes=(text,), **edits)


def outside_code(markdown):
    tokens = [one for block in MarkdownIt().parse(markdown) for one in block.children or [block]]
    return [(one.type, "" if one.type in ("fence", "code_inline") else one.content) for one in tokens]


def test_text():
    api = ApiReport(
        name="pets",
        changes=(change("Pet.name"), change("Pet.age", "added", ())),
        files=(ChangedFile("api/pet.py", "changed"),),
        definitions=(ChangedDefinition("api/pet.py", "Pet", "pydantic"),),
        uses=(Use("app.py", 5, "return pet.name", "Pet.name: removed"),),
    )
    check = Check(name="types", command="mypy", passed=False, output="app.py:5: error\n")
    report = SyncReport(result="failing", apis=(api, ApiReport(name="toys")), checks=(check,))
    assert as_text(report).splitlines() == [
        "pets: 2 changes, 1 breaking; 1 generated file changed",
        "  Breaking changes",
        "    Pet.name: removed (breaks responses)",
        "        at /Pet, in getPet",
        "  Hand-written lines that use what changed",
        "    app.py:5: return pet.name",
        "        Pet.name: removed",
        "  Other changes",
        "    Pet.age: added",
        "        at /Pet, in getPet",
        "  Generated definitions that it touches",
        "    api/pet.py: Pet",
        "  Generated files",
        "    changed api/pet.py",
        "",
        "toys: unchanged",
        "",
        "Checks",
        "  types failed: mypy",
        "    app.py:5: error",
        "",
        "Result: failing",
    ]


@given(st.lists(st.sampled_from([*MARKUP, "x"]), max_size=6), st.lists(st.sampled_from(MARKUP), max_size=6))
def test_markup_stays_text_in_markdown(before, after):
    text = "".join([*before, "x", *after])
    assert outside_code(as_markdown(saying(text))) == outside_code(as_markdown(saying("x")))


@pytest.mark.parametrize("render", [as_text, as_markdown])
def test_nothing_steers_the_terminal(render):
    assert set(render(saying("a\x1b[2J\x07\x9b\u202e\rb"))).isdisjoint("\x1b\x07\x9b\u202e\r")


@pytest.mark.parametrize(("apis", "ending"), [(1, " more\n"), (400, "`retinue sync --json` has it.\n")])
def test_markdown_fits_a_pull_request(apis, ending):
    api = ApiReport(name="pets", changes=tuple(change(f"{n}{'🐈' * 200}") for n in range(500 // apis + 1)))
    markdown = as_markdown(SyncReport(result="failing", apis=(api,) * apis))
    assert (
        limits.MARKDOWN_CHARACTERS / 2 < len(markdown.encode("utf-16-le")) / 2 <= limits.MARKDOWN_CHARACTERS
    )
    assert markdown.startswith("## Result: failing\n")
    assert markdown.endswith(ending)
