from retinue.services.context.git import Git
from retinue.services.sync.committing import draft, land
from retinue.services.sync.generated.protected_files import ProtectedFiles
from tests.support.model_server import call, say
from tests.support.pets import ALLOW, APP, CHECK, MEND, MENDED, rename_a_field, write_schema

COMMIT = ("sync", "--fix", "coder", "--commit", *ALLOW)


def test_the_commit_has_the_agents_lines_and_none_of_the_users_work(project):
    project.write("staged.txt", "old\n")
    project.write(".gitignore", "private/\n")
    project.write("private/notes", "mine\n")
    rename_a_field(project, app=CHECK)
    project.write("staged.txt", "new\n")
    project.write("app.py", f"# staged\n{APP}")
    project.git("add", "staged.txt", "app.py")
    project.write("app.py", f"# unstaged\n# staged\n{APP}")
    project.write("draft.py", "mine\n")
    project.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n").chmod(0o755)
    more = call("exec", argv=["sh", "-c", "echo more >> draft.py; echo new > 'a *b.py'; echo > .gitignore"])
    project.server.script = [*MEND, more, say("Mended.")]
    run = project.json(*COMMIT, "--report", "report.md")
    committed = project.git("show", "--name-only", "--format=").splitlines()
    assert [path for path in committed if "/.retinue/" not in path] == [
        ".gitignore",
        "a *b.py",
        "api/models/pet.py",
        "app.py",
        "pets.json",
    ]
    assert project.git("show", "HEAD:app.py") == MENDED
    assert project.git("show", ":app.py") == f"# staged\n{MENDED}"
    status = "MM app.py\nM  staged.txt\n?? draft.py\n?? private/\n?? report.md\n"
    assert project.git("status", "--porcelain") == status
    assert "draft.py" in run["notes"][0]
    subject, _, *body = project.git("log", "-1", "--format=%B").splitlines()
    assert subject == "Sync with the pets API (1 breaking)"
    assert body[:2] == ["pets:", "- Pet.name: renamed to title (breaking)"]


def test_nothing_is_committed_where_the_agent_edits_the_users_uncommitted_line(project):
    rename_a_field(project, app=CHECK)
    project.write("app.py", APP.replace("pet.name", "pet.name.upper()"))
    project.server.script = [*MEND, say("Mended.")]
    run = project.json(*COMMIT, code=1)
    assert (run["result"], run["reason"], run["commit"]) == ("fixed", "commit_failed", None)
    assert "app.py" in run["detail"]
    assert project.git("rev-list", "--count", "HEAD") == "1\n"
    assert project.git("diff", "--cached") == ""


def test_a_draft_lands_once_and_never_over_a_commit_that_came_between(project):
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.invalid")
    git, nothing = Git(project.root, project.environ), ProtectedFiles({}, {}, {})
    project.write("a", "1")
    first = draft(git, [], nothing, ["a"], {}, "First")
    assert land(git, first)
    project.write("a", "2")
    second = draft(git, [], nothing, ["a"], {}, "Second")
    project.git("commit", "--quiet", "--allow-empty", "--message", "Between")
    assert (land(git, first), land(git, second)) == (True, False)
    assert project.git("log", "--format=%s") == "Between\nFirst\n"


def test_another_version_of_the_schema_stays_staged(project):
    rename_a_field(project)
    write_schema(project, "label")
    project.git("add", "pets.json")
    staged = project.read("pets.json")
    write_schema(project, "title")
    project.run("sync", "--commit")
    assert project.git("show", "HEAD:pets.json") == project.read("pets.json")
    assert project.git("show", ":pets.json") == staged
    assert project.git("status", "--porcelain") == "MM pets.json\n"
