"""A program that follows the manual keeps working."""

import re

import msgspec
import pytest

from tests.promises import manual, surface

OLD, NEW = "command: retinue example --old VALUE", "command: retinue example --new VALUE"


@pytest.fixture(scope="module")
def current():
    return surface.lines()


def test_nothing_promised_goes_without_an_upgrade_step(current):
    assert sorted(surface.broken(current, surface.SNAPSHOT, surface.CHANGELOG.read_text())) == [], (
        "These have left the code or the manual. Put them back, or give CHANGELOG.md an upgrade step."
    )


def test_the_snapshot_is_what_the_manual_shows(current):
    assert surface.SNAPSHOT.read_text().splitlines() == [surface.HEADER, *sorted(current)], (
        "Run: python -m tests.promises.surface"
    )


def test_an_error_code_has_one_exit_code_and_says_if_something_was_not_found():
    codes = surface.error_codes()
    assert {code: exits for code, exits in codes.items() if len(exits) > 1} == {}
    assert [code for code, exits in codes.items() if code.endswith("_not_found") != (exits == {3})] == []


def test_the_manual_lists_every_error_code_under_its_exit_code():
    rows = re.findall(r"(?m)^\| (\d) \|.*\|(.*)\|$", (manual.ROOT / "docs/reference/output.md").read_text())
    listed = {code: {int(status)} for status, codes in rows for code in manual.words(codes)}
    assert listed == surface.error_codes()


@pytest.fixture
def snapshot(project):
    """A committed snapshot that promises `OLD`."""
    file = project.write("surface.txt", f"{surface.HEADER}\n{OLD}\n")
    project.commit()
    return file


def test_regenerating_the_snapshot_keeps_a_line_that_is_gone(snapshot):
    surface.update({NEW}, snapshot, "")
    assert snapshot.read_text().splitlines()[1:] == [NEW, OLD]
    assert surface.broken({NEW}, snapshot, "") == {OLD}


def test_deleting_a_line_or_the_snapshot_takes_no_promise_back(project, snapshot):
    snapshot.write_text(f"{surface.HEADER}\n{NEW}\n")
    project.commit()
    assert surface.broken({NEW}, snapshot, "") == {OLD}
    snapshot.unlink()
    project.commit()
    assert surface.broken({NEW}, snapshot, "") == {OLD}


@pytest.mark.parametrize(
    "changelog",
    [
        f"- Removed `{OLD}`.",
        f"- Removed `{OLD}`. Upgrade:",
        f"- Removed `{OLD}`.\n- Something else. Upgrade: restart.",
        "- Removed `command: retinue example`. Upgrade: use `--new`.",
        f"```markdown\n- Removed `{OLD}`. Upgrade: use `--new`.\n```",
    ],
)
def test_a_mention_is_not_an_upgrade_step(snapshot, changelog):
    assert surface.broken({NEW}, snapshot, changelog) == {OLD}


def test_an_upgrade_step_in_the_changelogs_own_format_lets_a_line_go(snapshot):
    (example,) = re.findall(r"(?s)```markdown\n(.*?)```", surface.CHANGELOG.read_text())
    surface.update({NEW}, snapshot, example)
    assert snapshot.read_text().splitlines()[1:] == [NEW]
    assert surface.broken({NEW}, snapshot, example) == set()


def test_lines_do_not_depend_on_the_names_of_classes_or_of_kwargs():
    inner = msgspec.defstruct("Anything", [("source", str)])
    outer = msgspec.defstruct("Whatever", [("apis", dict[str, inner])])
    assert list(surface.keys(outer)) == ["apis", "apis.*.source"]
    assert list(surface.calls("ask", lambda agent, *, model=None, **anything: None)) == [
        "ask(agent)",
        "ask(..., model=)",
    ]
