import json
import os
import random
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinue.codegen.runner.output import locked, staged
from retinue.codegen.runner.ownership import Changes, OutputFolder, Owned, is_safe
from retinue.core.errors import ConflictError


def write(root, files, force=False):
    os.makedirs(root, exist_ok=True)
    with locked(str(root)):
        survey = OutputFolder(str(root), files)
        survey.refuse_conflicts(force=force)
        with staged([str(root)]) as (staging,):
            staging.add_code(survey, Owned(survey.digests))
    return survey.changes


def tree(root):
    """Every file, and every folder that is empty."""
    paths = [path for path in root.rglob("*") if ".retinue" not in path.parts]
    return {
        path.relative_to(root).as_posix(): path.read_bytes() if path.is_file() else None
        for path in paths
        if path.is_file() or not any(path.iterdir())
    }


def test_only_what_changed_is_written_and_stale_files_go_with_their_folders(tmp_path):
    write(tmp_path, {"a/same": b"1", "a/other": b"1", "b/c/stale": b"1"})
    (tmp_path / "a/mine").write_bytes(b"mine")
    (tmp_path / "a/other").chmod(0o755)
    before = (tmp_path / "a/same").stat()
    files = {"a/same": b"1", "a/other": b"2", "d/new": b"3"}
    assert write(tmp_path, files) == Changes(["d/new"], ["a/other"], ["b/c/stale"])
    assert tree(tmp_path) == files | {"a/mine": b"mine"}
    after = (tmp_path / "a/same").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert (tmp_path / "a/other").stat().st_mode & 0o777 == 0o755
    assert sorted(os.listdir(tmp_path / ".retinue")) == [".gitignore", "files.json"]


@pytest.mark.parametrize(
    ("path", "why"), [("kept", "edited by hand"), ("stale", "edited by hand"), ("new", "not generated")]
)
def test_a_persons_work_is_only_discarded_by_force(tmp_path, path, why):
    write(tmp_path, {"kept": b"1", "stale": b"1"})
    (tmp_path / path).write_bytes(b"mine")
    before, files = tree(tmp_path), {"kept": b"2", "new": b"2"}
    with pytest.raises(ConflictError, match=f"{path} was {why}"):
        write(tmp_path, files)
    assert tree(tmp_path) == before
    write(tmp_path, files, force=True)
    assert tree(tmp_path) == files


def test_a_checkout_with_crlf_is_neither_edited_nor_out_of_date(tmp_path):
    write(tmp_path, {"a": b"1\n", "b": b"1\n"})
    for name in ("a", "b", ".retinue/files.json"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"\n", b"\r\n"))
    assert write(tmp_path, {"a": b"1\n", "b": b"2\n"}) == Changes(changed=["b"])


def test_the_list_of_owned_files_is_the_same_in_any_order(tmp_path):
    write(tmp_path / "one", {"a": b"1", "b": b"2"})
    write(tmp_path / "two", {"b": b"2", "a": b"1"})
    assert len({(tmp_path / name / ".retinue/files.json").read_bytes() for name in ("one", "two")}) == 1


def test_a_list_of_owned_files_that_a_merge_damaged_is_named(tmp_path):
    write(tmp_path, {"a": b"1"})
    (tmp_path / ".retinue/files.json").write_text("<<<<<<< HEAD")
    with pytest.raises(ConflictError, match=r"files\.json is damaged"):
        write(tmp_path, {"a": b"1"})
    write(tmp_path, {"a": b"1"}, force=True)
    assert write(tmp_path, {"a": b"2"}) == Changes(changed=["a"])


@pytest.mark.parametrize("link", ["folder", ".retinue"])
def test_nothing_is_written_through_a_linked_folder(tmp_path, link):
    for name in ("out", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "out" / link).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ConflictError, match=link):
        write(tmp_path / "out", {"folder/a": b"1"}, force=True)
    assert os.listdir(tmp_path / "elsewhere") == []


def test_force_replaces_a_linked_file_and_not_its_target(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "mine").write_bytes(b"mine")
    (tmp_path / "out/a").symlink_to(tmp_path / "mine")
    with pytest.raises(ConflictError, match="a is a link"):
        write(tmp_path / "out", {"a": b"1"})
    write(tmp_path / "out", {"a": b"1"}, force=True)
    assert tree(tmp_path) == {"mine": b"mine", "out/a": b"1"}


def test_a_committed_list_cannot_claim_a_file_outside_the_output(tmp_path):
    (tmp_path / "mine").write_bytes(b"mine")
    write(tmp_path / "out", {})
    (tmp_path / "out/link").symlink_to(tmp_path)
    claims = dict.fromkeys(["../mine", "link/mine", str(tmp_path / "mine")], "")
    (tmp_path / "out/.retinue/files.json").write_text(json.dumps({"files": claims}))
    assert not write(tmp_path / "out", {}, force=True)
    assert (tmp_path / "mine").exists()


@pytest.mark.parametrize(
    "path", ["", "/a", "../a", "a/../../b", "a//b", ".git/x", "a/.GIT/x", ".retinue/x", "a\0"]
)
def test_a_path_that_leaves_the_generators_own_ground_is_not_safe(path):
    assert not is_safe(path)


def test_a_failure_while_files_are_moved_puts_all_back(tmp_path):
    old, new = {"a": b"1", "stale": b"1", "z": b"1"}, {"a": b"2", "new/b": b"2", "z": b"2"}
    write(tmp_path, old)
    with pytest.raises(FileNotFoundError), staged([str(tmp_path)]) as (staging,):
        survey = OutputFolder(str(tmp_path), new)
        staging.add_code(survey, Owned(survey.digests))
        os.unlink(f"{staging.folder}/new/z")
    assert tree(tmp_path) == old
    write(tmp_path, new)
    assert tree(tmp_path) == new


def test_a_folder_that_stays_busy_is_a_conflict(tmp_path):
    with locked(str(tmp_path)), pytest.raises(ConflictError, match="Another"), locked(str(tmp_path), 0):
        pass


@settings(max_examples=40)
@given(st.lists(st.dictionaries(st.sampled_from(["a", "b/a", "b/b", "c/a/a", "c/b"]), st.binary(max_size=2))))
def test_after_any_history_the_folder_holds_the_last_generation(history):
    with tempfile.TemporaryDirectory() as folder:
        for files in history:
            write(folder, files)
            assert tree(Path(folder)).keys() == files.keys()
            assert not OutputFolder(folder, files).changes


def test_a_generated_file_can_become_a_folder(tmp_path):
    write(tmp_path, {"models": b"1"})
    write(tmp_path, {"models/a": b"1"})
    assert tree(tmp_path) == {"models/a": b"1"}


KILLED = """
import os, signal, sys
from retinue.codegen.runner.output import locked, staged
from retinue.codegen.runner.ownership import OutputFolder, Owned
root, files, steps = sys.argv[1], eval(sys.argv[2]), int(sys.argv[3])
def count(event, _):
    global steps
    if event in ("os.rename", "os.link", "os.remove", "os.rmdir") and (steps := steps - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
with locked(root):
    survey = OutputFolder(root, files)
    survey.refuse_conflicts(force=False)
    with staged([root]) as (staging,):
        staging.add_code(survey, Owned(survey.digests))
"""


def test_kills_at_any_step_are_put_right_by_the_next_run(tmp_path):
    def version(number):
        return {"a": b"%d" % number, f"d{number}/x": b"1", f"both/{number}": b"1", "both/b": b"%d" % number}

    def killed(root, files, step):
        status = subprocess.run([sys.executable, "-c", KILLED, root, repr(files), str(step)]).returncode
        assert status in (0, -signal.SIGKILL)
        return status != 0

    chance = random.Random(1)
    for step in range(100):
        write(root := tmp_path / str(step), version(0))
        if not killed(root, version(1), step):
            break
        killed(root, version(2), chance.randrange(20))
        write(root, version(3))
        assert tree(root) == version(3)
        assert sorted(os.listdir(root / ".retinue")) == [".gitignore", "files.json"]
    assert 10 < step < 99
