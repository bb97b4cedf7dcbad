import json
import os
import re
import shlex

import click
import pytest

from retinue.core.errors import UsageError
from retinue.core.settings.extensions import MANIFEST_FILE
from retinue.hosts.cli.main import retinue as cli
from retinue.services.admission.skills.reading import SKILL_FILES, read_skill
from retinue.services.admission.skills.sources import installable_skills
from retinue.services.context.app import AppContext
from retinue.services.setup.skills import inventory
from tests.support.agents import approve
from tests.support.model_server import call, say

NOTES = "---\nname: notes\ndescription: Write release notes\nlicense: MIT\n---\nBegin with the tag.\n"
MANIFEST = 'name = "notes"\nversion = "1"\nskills = ["./notes"]\n'


def states(project):
    with AppContext(project.root, project.environ) as app:
        return {each.provider: each.state for each in inventory(app)[0] if each.name == "notes"}


def test_a_users_skill_is_renewed_from_its_folder_except_where_a_copy_was_edited(project, setup):
    setup.write("claude", "{}")
    setup.write("codex", "")
    source = project.write("mine/SKILL.md", NOTES)
    project.write("mine/scripts/tag.sh", "git describe").chmod(0o755)
    project.write("mine/.env", "KEY=1")
    project.run("skills", "install", "mine")
    claude, codex = (project.home / name / "skills/notes" for name in (".claude", ".codex"))
    assert os.access(claude / "scripts/tag.sh", os.X_OK) and not (claude / ".env").exists()
    assert [each["state"] for each in project.json("skills") if each["name"] == "notes"] == ["installed"] * 2

    (codex / "scripts/tag.sh").write_text("git tag")
    source.write_text(NOTES + "End with thanks.\n")
    (project.root / "mine/scripts/tag.sh").unlink()
    assert states(project) == {"claude": "stale", "codex": "edited"}
    for survey in (setup.perform("refresh"), setup.perform("install skills", (str(source.parent),))):
        assert [each.message for each in survey.findings] == [
            f"You have edited {codex}, and it stays as it is."
        ]
    assert (os.listdir(claude), (claude / "SKILL.md").read_text()) == (["SKILL.md"], source.read_text())

    assert "You have edited" in project.run("skills", "remove", "notes").stderr
    assert not (project.home / ".claude").exists() and states(project) == {}
    assert ((codex / "SKILL.md").read_text(), (codex / "scripts/tag.sh").read_text()) == (NOTES, "git tag")


def test_a_folder_of_the_same_name_stays_and_two_providers_may_share_their_skills(project, setup):
    setup.write("claude", "{}")
    setup.write("codex", "")
    mine = project.write(project.home / ".claude/skills/retinue-team/SKILL.md", NOTES)
    (project.home / ".codex/skills").symlink_to("../.claude/skills")
    home = setup.home()
    survey = setup.perform("install skills")
    assert [each.message for each in survey.findings] == [
        f"{mine.parent} is not Retinue's, and stays as it is."
    ]
    assert len(survey.edits) == 3 and setup.order("install skills").edits == []
    setup.perform("uninstall")
    assert setup.home() == home


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("SKILL.md", "Only text", "SKILL.md:1: there is no front matter"),
        ("SKILL.md", NOTES.replace("name: notes", "name: ../up"), "SKILL.md:2: `name`: it must be"),
        ("SKILL.md", "---\nname: a\n---\n", "`description`: it must say"),
        (
            "SKILL.md",
            "---\nname: a\ndescription: Use: it\n---\n",
            "SKILL.md:3: mapping values are not allowed",
        ),
        ("SKILL.md", NOTES.encode("utf-16"), "not UTF-8"),
        ("link", None, "link is not a plain file"),
        ("", "", f"more than {SKILL_FILES} files"),
    ],
)
def test_a_bad_skill_is_refused_with_its_place(project, setup, name, content, complaint):
    folder = project.write("mine/SKILL.md", NOTES).parent
    if content is None:
        (folder / name).symlink_to(project.write("secret", ""))
    else:
        for each in [name] if name else map(str, range(SKILL_FILES)):
            project.write(folder / each, content)
    with pytest.raises(UsageError, match=re.escape(complaint)):
        setup.order("install skills", (str(folder),))


def test_a_skill_as_windows_saves_it_reads_the_same(project):
    folder = project.write("mine/SKILL.md", NOTES).parent
    clean = read_skill(folder)
    project.write("mine/SKILL.md", "\ufeff\r\n" + NOTES.replace("\n", "\r\n"))
    assert read_skill(folder) == clean


def test_every_command_in_the_shipped_skills_is_one_that_retinue_accepts(project):
    skills, faults = installable_skills(AppContext(project.root, project.environ))
    assert (len(skills), faults) == (4, [])
    for skill in skills.values():
        lines = re.findall(r"^retinue (.*)", skill.body, re.M)
        assert lines
        for line in lines:
            command, words = cli, shlex.split(line.partition(" < ")[0], comments=True)
            while words and isinstance(command, click.Group):
                command = command.get_command(click.Context(command), words.pop(0))
            command.make_parser(click.Context(command)).parse_args(words)


def test_a_native_agent_knows_a_skill_by_its_description_until_it_loads_it(project):
    project.write(".agents/skills/notes/SKILL.md", NOTES)
    project.write(".agents/skills/notes/sample.md", "A sample")
    project.write(".agents/skills/notes/private.md", "Private")
    project.write(".retinue/skills/broken/SKILL.md", "No front matter")
    project.configure('[policy]\ndeny = ["read .agents/skills/notes/private.md"]\n')
    files = ("", "sample.md", "private.md", "../../../.git/config")
    project.server.script = [*(call("load_skill", name="notes", file=file) for file in files), say("Done")]

    assert "broken/SKILL.md:1" in project.run("ask", "coder", "Write the notes").stderr

    first = json.dumps(project.server.requests[0].body)
    assert "- notes: Write release notes" in first and "Begin with the tag" not in first
    body, sample, private, outside = project.results
    assert body.startswith("Begin with the tag.") and sample == "A sample"
    assert "Private" not in private and "has no file" in outside


@pytest.mark.parametrize("had_skills", [True, False])
def test_a_run_resumes_with_its_frozen_tools_after_the_skills_have_changed(project, had_skills):
    skill = ".retinue/skills/notes/SKILL.md"
    if had_skills:
        project.write(skill, NOTES)
    project.server.script = [call("write", path="a", content="b"), say("Done")]
    run = project.json("ask", "coder", "Go", code=4)
    (project.root / skill).unlink() if had_skills else project.write(skill, NOTES)
    assert approve(project, run) == 0
    assert ["load_skill" in request.tools for request in project.server.requests] == [had_skills] * 2


def test_an_enabled_extensions_skill_reaches_providers_and_native_agents(project, setup):
    setup.write("claude", "{}")
    project.write("extension/notes/SKILL.md", NOTES)
    project.write(f"extension/{MANIFEST_FILE}", MANIFEST)
    project.run("extensions", "install", "extension")
    setup.perform("setup")
    assert states(project) == {"claude": "installed"}
    project.server.script = [call("load_skill", name="notes"), say("Done")]
    project.run("ask", "coder", "Go")
    assert project.results == ["Begin with the tag."]
