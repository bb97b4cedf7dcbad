import stat

import pytest

from tests.support.model_server import call, say


def run_coder(project, *steps):
    project.server.script = [*steps, say("Done.")]
    project.run("ask", "coder", "Go", "--allow", "write", "--allow", "exec")


@pytest.mark.smoke
def test_undo_restores_bytes_and_mode_and_removes_new_files(project):
    original = "\ufeffone\r\ntwo\r\n".encode()
    file = project.write("a.sh", original)
    file.chmod(0o750)
    run_coder(
        project,
        call("edit", path="a.sh", old="one", new="1"),
        call("edit", path="a.sh", old="two", new="2"),
        call("edit", path="a.sh", old="absent", new="3"),
        call("write", path="new/b.txt", content="b"),
    )
    assert project.json("undo", "last") == {"reverted": ["a.sh", "new/b.txt"], "kept": []}
    assert file.read_bytes() == original and stat.S_IMODE(file.stat().st_mode) == 0o750
    assert project.read("new/b.txt") is None
    assert project.json("undo", "last") == {"reverted": [], "kept": []}


def test_undo_loses_no_later_change(project):
    run_coder(project, call("write", path="a", content="a"), call("write", path="b", content="b"))
    project.write("b", "mine now")
    assert project.json("undo", "last", code=5)["error"]["code"] == "files_changed"
    assert project.read("a") == "a"
    assert project.json("undo", "last", "--keep-changed") == {"reverted": ["a"], "kept": ["b"]}
    assert project.read("b") == "mine now"


def test_undo_loses_no_change_made_between_two_edits(project):
    project.write("a", "one\n")
    append = call("exec", argv=["sh", "-c", "echo theirs >> a"])
    run_coder(
        project,
        call("edit", path="a", old="one", new="1"),
        append,
        call("read", path="a"),
        call("edit", path="a", old="1", new="I"),
    )
    project.run("undo", "last", code=5)
    assert project.read("a") == "I\ntheirs\n"


def test_undo_follows_no_link_out_of_the_workspace(project):
    run_coder(project, call("write", path="docs/a", content="a"))
    (project.root / "docs").rename(project.home / "docs")
    (project.root / "docs").symlink_to(project.home / "docs")
    project.run("undo", "last", code=5)
    assert (project.home / "docs/a").exists()


def test_undo_waits_for_the_run_to_end(project):
    project.server.script = [call("write", path="a", content="a")]
    project.run("ask", "coder", "Go", code=4)
    assert project.json("undo", "last", code=5)["error"]["code"] == "run_not_ended"
