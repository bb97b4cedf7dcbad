import os
import re
import resource
import shutil
import signal
import subprocess
from random import Random

import pytest

from retinue.services.snapshots import limits
from tests.support.agents import PROVIDERS, install, script, shell, survivors, turns
from tests.support.confinement import as_user
from tests.support.model_server import call, say
from tests.support.trees import make_dirty, random_line, state_of
from tests.support.waiting import wait_until

ALLOWED = ("--allow", "write", "--allow", "exec", "--unattended")
LINES = "".join(f"line {number}\n" for number in range(20))


def run(project, *steps, agent="coder", flags=ALLOWED, **options):
    calls = (shell(agent, step) if isinstance(step, str) else step for step in steps)
    project.server.script = script(*calls, say("Done."))
    return project.json("ask", agent, "Go.", *flags, **options)


def test_undo_restores_bytes_and_mode_and_removes_new_files_and_folders(project):
    project.write("a.sh", "\ufeffone\r\ntwo\r\n").chmod(0o750)
    before = state_of(project.root)
    run(
        project,
        call("edit", path="a.sh", old="one", new="1"),
        call("edit", path="a.sh", old="absent", new="3"),
        call("write", path="new/b.py", content=""),
        "mkdir new/__pycache__; touch new/__pycache__/b.pyc",
    )
    assert project.json("undo", "last") == {"reverted": ["a.sh", "new/b.py"], "kept": []}
    assert state_of(project.root) == before
    assert project.json("undo", "last") == {"reverted": [], "kept": []}


@pytest.mark.parametrize("agent", [*PROVIDERS[1:], "other", "bold", "plain"])
def test_every_providers_commands_are_undone(project, agent):
    make_dirty(project)
    before, line = state_of(project.root), "rm -r docs; sed -i s/m/M/ a.txt"
    if agent == "plain":
        table = f'[providers.plain]\nprotocol = "command"\ncommand = ["sh", "-c", "{line}; echo done"]'
        project.configure(f'{table}\ncapabilities = ["exec"]')
        project.run("ask", "plain", "Go.", *ALLOWED)
    elif agent == "bold":
        install(project, "other")
        settings = project.read(project.state / "config.toml")
        project.configure(settings.replace("asks = true", "").replace('.py"', '.py", "--bold"'))
        run(project, line, agent="other")
    else:
        install(project, agent)
        run(project, line, agent=agent)
    assert project.json("undo", "last")["reverted"] == ["a.txt", "docs/é.md"]
    assert state_of(project.root) == before


def test_it_works_outside_git(project):
    shutil.rmtree(project.root / ".git")
    project.write("a", "mine")
    run(project, "rm a")
    project.run("undo", "last")
    assert state_of(project.root) == {"a": ("0o100644", b"mine")}


def test_a_childs_changes_go_with_its_parents(project):
    project.write("a", "mine")
    project.write(
        project.state / "agents/boss.md", "---\ndelegates: [coder]\ntools: [exec, delegate]\n---\nBoss."
    )
    boss = script(shell("coder", "echo 1 >> a; retinue ask coder Inner; echo 3 >> a"), say("Done."))
    child = script(shell("coder", "echo 2 >> a; touch b"), say("Done."))
    project.server.script = lambda request: boss if "Boss." in request.system else child
    project.run("ask", "boss", "Go.", *ALLOWED)
    assert (
        project.read("a") == "mine1\n2\n3\n" and " of run " in project.run("show", "last", "--patch").stdout
    )
    project.run("undo", "last")
    assert state_of(project.root) == {"a": ("0o100644", b"mine")}


def test_later_edits_are_merged_and_what_is_not_restored_is_named(project):
    for name in ("apart", "together", "mode"):
        project.write(name, LINES)
    run(project, "sed -i 's/line 2$/agent/' apart together mode; mkdir new; touch new/made new/edited")
    project.write("apart", project.read("apart").replace("line 17", "mine"))
    project.write("together", project.read("together").replace("agent", "mine"))
    project.write("new/edited", "mine")
    (project.root / "mode").chmod(0o700)
    edited = state_of(project.root)
    assert project.run("undo", "last", code=1).stdout.splitlines() == [
        "reverted apart",
        "reverted mode",
        "reverted new/made",
        "kept     new/edited: it has changed since",
        "kept     together: a later edit touches the same part of it",
    ]
    assert project.read("apart") == LINES.replace("line 17", "mine")
    assert state_of(project.root)["mode"] == ("0o100700", LINES.encode())
    assert project.json("undo", "last", code=1)["reverted"] == []
    project.run("undo", "last", "--redo")
    assert state_of(project.root) == edited
    kept = project.json("undo", "last", "--keep-changed")
    assert (kept["reverted"], kept["kept"]) == (["new/made"], ["apart", "mode", "new/edited", "together"])


def test_an_edit_of_the_users_between_two_calls_is_kept_and_noted(project):
    def after_an_edit(_):
        project.write("a", project.read("a").replace("line 10", "mine"))
        return shell("coder", "sed -i 's/line 18/agent/' a")

    project.write("a", LINES)
    run(project, "sed -i 's/line 2$/agent/' a", after_an_edit)
    assert "takes them for yours: a." in project.run("show", "last").stdout
    project.run("undo", "last")
    assert project.read("a") == LINES.replace("line 10", "mine")


def test_what_snapshots_leave_out_is_named_when_a_run_has_changed_it(project):
    project.override_limits(limits, SNAPSHOT_FILE_BYTES=100)
    files = ["build/deep/out", "quiet/file", "debug.log", "node_modules/x/y", "forced.log", "build/forced"]
    for name in files:
        project.write(name, "old")
    project.write(".gitignore", "build/\nquiet/\n*.log\n")
    project.git("add", "--force", "forced.log", "build/forced")
    project.write("huge", "x" * 101)
    run(
        project,
        "for name in build/deep/out build/forced *.log huge; do echo new >> $name; done; rm node_modules/x/y",
    )
    undone = project.json("undo", "last", code=1)
    assert undone["reverted"] == ["build/forced", "forced.log"]
    assert undone["reasons"] == {
        "build/deep/": "it is ignored",
        "debug.log": "it is ignored",
        "huge": "it is too large",
        "node_modules/": "it is ignored",
    }
    assert "debug.log, huge, which cannot be undone" in project.run("show", "last").stdout


def test_a_file_tools_change_to_an_ignored_file_is_undone(project):
    project.write(".gitignore", "build/\n")
    project.write("build/a", "old")
    before = state_of(project.root)
    run(
        project,
        "true",
        call("write", path="build/a", content="new"),
        call("write", path="build/b/c", content=""),
        "echo more >> build/a",
    )
    project.run("undo", "last")
    assert state_of(project.root) == before


def test_a_file_that_is_no_longer_ignored_is_not_taken_for_new(project):
    project.write(".gitignore", "notes\nstuff/\n")
    project.write("notes", "mine")
    project.write("stuff/more", "mine")
    before = state_of(project.root)
    run(project, "rm .gitignore", "echo theirs > notes; rm -r stuff")
    project.run("undo", "last")
    assert state_of(project.root) == before


@pytest.mark.parametrize("is_ignored", [False, True])
def test_a_file_that_was_moved_keeps_a_copy(project, is_ignored):
    project.write(".gitignore", "old\n" if is_ignored else "")
    project.write("old", "the only copy")
    run(project, call("write", path="new", content="the only copy"), "rm old")
    project.run("undo", "last", code=int(is_ignored))
    assert [project.read("old"), project.read("new")] == [None, "the only copy"][:: 1 if is_ignored else -1]


@pytest.mark.parametrize(
    ("line", "copy"),
    [
        ("mv data dataset; echo more >> dataset/a", "dataset/a"),
        ("mv data/a moved", "moved"),
        ("mv x.log x.txt; echo more >> x.txt", "x.txt"),
    ],
)
def test_what_was_moved_out_of_an_ignored_place_is_kept(project, line, copy):
    project.write(".gitignore", "data/\n*.log\n")
    for name in ("data/a", "x.log"):
        project.write(name, "precious")
    run(project, line, "echo new > new")
    assert project.json("undo", "last", code=1)["reverted"] == ["new"]
    assert project.read(copy).startswith("precious")


@pytest.mark.parametrize("hiding", ["echo notes/ > .gitignore", "touch notes/CACHEDIR.TAG .gitignore"])
def test_a_run_cannot_take_files_out_of_its_snapshots(project, hiding):
    project.write("notes/a", "mine")
    before = state_of(project.root)
    run(project, hiding, "rm -r notes")
    project.run("undo", "last")
    assert state_of(project.root) == before


def test_a_killed_runs_change_to_an_ignored_folder_is_named(project):
    project.write(".gitignore", "data/\n")
    project.write("data/a", "mine")
    project.server.script = script(shell("coder", "rm data/a"), shell("coder", "touch started; sleep 600"))
    with project.start("ask", "coder", "Go.", *ALLOWED) as asking:
        wait_until((project.root / "started").exists)
        asking.send_signal(signal.SIGKILL)
    project.run("cancel", "last")
    assert project.json("undo", "last", code=1)["kept"] == ["data/"]


def test_a_secret_under_another_name_is_not_shown(project):
    def meanwhile():
        with open(project.root / ".env", "a") as file:
            file.write("B=tok-77e2b0\n")
        (project.root / "app/.env").rename(project.root / "app/old")
        project.write("go", "")

    project.write("real", "A=1\n")
    (project.root / ".env").symlink_to("real")
    project.write("app/.env", "PASSWORD=tok-4f9a1c\n")
    project.server.script = script(shell("coder", "touch started; until [ -e go ]; do :; done"), say("Done."))
    with project.start("ask", "coder", "Go.", *ALLOWED) as asking:
        wait_until((project.root / "started").exists)
        meanwhile()
        asking.wait()
    patch = project.run("show", "last", "--patch").stdout
    assert "# real changed" in patch and "# app/old changed" in patch and "tok-" not in patch


def test_secret_files_are_restored_and_never_shown_or_stored_in_the_clear(project):
    project.write(".gitignore", ".env\n")
    project.write(".env", "TOKEN=tok-4f9a1c77e2b0\n")
    project.write("notes", "dummy-openai-key\n")
    project.configure('[policy]\nallow = ["read .env"]')
    project.run("trust")
    before = state_of(project.root)
    run(project, "echo MORE=1 >> .env; rm notes")
    shown = project.run("show", "last").stdout + project.run("show", "last", "--patch").stdout
    assert "# .env changed. Its content is secret" in shown
    project.run("undo", "last")
    assert state_of(project.root) == before
    stored = b"".join(path.read_bytes() for path in project.state.rglob("*") if path.is_file())
    assert not any(word in stored + shown.encode() for word in (b"4f9a1c77e2b0", b"dummy-openai-key"))


def test_undo_follows_no_link_out_of_the_workspace(project):
    project.write("docs/b", "b")
    run(project, "echo a > docs/a; rm docs/b")
    (project.root / "docs").rename(project.home / "docs")
    (project.root / "docs").symlink_to(project.home / "docs")
    assert project.json("undo", "last", code=1)["kept"] == ["docs/b"]
    assert os.listdir(project.home / "docs") == ["a"]


def test_a_folder_that_a_command_made_read_only_is_no_obstacle(project):
    project.write("folder/a", "mine")
    before, options = state_of(project.root), as_user("ordinary", project)
    run(project, "rm folder/a; touch folder/b; chmod 500 folder", **options)
    project.run("undo", "last", **options)
    assert state_of(project.root) == before


def test_what_is_in_a_folder_that_a_command_closed_is_said_to_be_unknown(project):
    project.write("folder/a", "mine")
    options = as_user("ordinary", project)
    run(project, "echo theirs > folder/a; chmod 0 folder", **options)
    assert project.json("undo", "last", code=1, **options)["reasons"] == {"folder/*": "it cannot be read"}


def test_undo_changes_no_mode_behind_a_link(project):
    (outside := project.home / "outside/inner").mkdir(0o500, parents=True)
    project.write("a/inner/file", "mine")
    options = as_user("ordinary", project)
    run(project, f"rm -r a; ln -s {outside.parent} a", **options)
    project.run("undo", "last", **options)
    assert (outside.stat().st_mode & 0o777, project.read("a/inner/file")) == (0o500, "mine")


def test_undo_waits_for_the_run_to_end_and_a_step_must_exist(project):
    run(project, call("write", path="a", content="a"), flags=(), code=4)
    assert project.json("undo", "last", code=5)["error"]["code"] == "run_not_ended"
    project.run("cancel", "last")
    assert "has no step 99" in project.run("rewind", "last", "--to", "99", code=2).stderr
    assert "has not been undone" in project.run("undo", "last", "--redo", code=5).stderr


@pytest.mark.parametrize("agent", ["coder", "claude"])
def test_a_rewind_takes_back_later_runs_too_and_the_agent_is_told_once(project, agent):
    install(project, agent)
    one, two, three = (shell(agent, f"echo {number} >> a") for number in (1, 2, 3))
    project.server.script = script(one, two, say("Done."), three, say("Done."))
    first = project.json("ask", agent, "Go.", *ALLOWED)["id"]
    project.run("ask", agent, "More.", "--continue", "last", *ALLOWED)
    project.run("rewind", first, "--to", str(project.events(first, "file_changed")[0]["seq"]))
    assert project.read("a") == "1\n"
    for prompt in ("Again.", "And again."):
        project.run("ask", agent, prompt, "--continue", "last")
    said = "".join(turns(project)[-1].prompts)
    assert (
        said.count("put the files back as they were before your call") == 1
        and "These have changed: a." in said
    )
    assert said.index("echo 2 >> a") < said.index("Again.")


def test_rewinds_and_undos_of_one_conversation_do_not_bring_each_others_changes_back(project):
    one, two = shell("coder", "echo 1 > one"), shell("coder", "echo 2 > two")
    project.server.script = script(one, say("Done."), two, say("Done."))
    first = project.json("ask", "coder", "Go.", *ALLOWED)["id"]
    second = project.json("ask", "coder", "More.", "--continue", "last", *ALLOWED)["id"]
    end = str(len(project.events(second)))
    for command, left in [
        (("rewind", first, "--to", "0"), []),
        (("undo", first), []),
        (("rewind", second, "--to", end), ["one", "two"]),
        (("undo", first), ["two"]),
    ]:
        project.run(*command)
        assert sorted(state_of(project.root)) == left


def test_undo_fails_if_it_cannot_reach_a_worktrees_branch(project):
    project.write("b", "")
    project.commit()
    worktree = run(project, "touch a", flags=("--worktree", *ALLOWED))["worktree"]
    lock = project.write(f".git/refs/heads/{worktree['branch']}.lock", "")
    assert "The files are restored, but" in project.run("undo", "last", code=1).stderr
    lock.unlink()
    project.run("undo", "last")
    assert project.git("diff", "HEAD", worktree["branch"]) == ""
    project.git("worktree", "remove", "--force", worktree["path"])
    assert "is gone" in project.run("undo", "last", "--redo", code=5).stderr


def test_undo_in_a_worktree_reaches_its_branch(project):
    project.write("a", "old")
    project.commit()
    branch = run(project, "echo new > a; git commit -qam New; touch b", flags=("--worktree", *ALLOWED))[
        "worktree"
    ]["branch"]
    assert project.json("undo", "last")["reverted"] == ["a", "b"]
    assert project.git("diff", "HEAD", branch) == ""


def test_a_command_that_was_cut_off_is_undone_and_what_changed_long_after_is_left(project):
    project.override_limits(limits, HEARTBEAT_SECONDS=0.2)
    project.write("a", "mine")
    project.write("b", "mine")
    project.server.script = script(shell("coder", "rm a; touch started; sleep 600"))
    with project.start("ask", "coder", "Go.", *ALLOWED) as asking:
        wait_until((project.root / "started").exists)
        asking.send_signal(signal.SIGKILL)
    wait_until(lambda: not survivors(project))
    died = project.write("b", "later").stat().st_ctime
    wait_until(lambda: project.write("b", "later").stat().st_ctime > died + 0.7)
    first = project.json("show", "last")["id"]
    run(project, "touch c")
    project.run("cancel", first)
    assert project.json("undo", first, code=1)["kept"] == ["b"]
    assert {name: project.read(name) for name in os.listdir(project.root) if name != ".git"} == {
        "a": "mine",
        "b": "later",
        "c": "",
    }


def test_an_unreadable_file_stops_the_run_before_its_command(project):
    project.write("locked", "mine").chmod(0)
    options = as_user("ordinary", project)
    stopped = run(project, "rm -f locked", code=4, **options)
    assert "locked cannot be read" in stopped["detail"] and os.path.exists(project.root / "locked")
    (project.root / "locked").chmod(0o600)
    project.run("resume", "last", **options)
    project.run("undo", "last", **options)
    assert project.read("locked") == "mine"


def test_a_full_disk_stops_the_run_before_its_command(project):
    project.write("big", os.urandom(3_000_000))
    stopped = run(
        project,
        "rm big",
        code=4,
        fresh=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21)),
    )
    assert "baselines" in stopped["detail"] and (project.root / "big").exists()
    project.run("resume", "last")
    assert project.json("undo", "last")["reverted"] == ["big"]


def test_storage_grows_with_what_changed_and_prune_reclaims_it(project):
    def stored():
        folders = (project.state / name for name in ("artifacts", "baselines"))
        return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file())

    for number in range(100):
        project.write(f"src/{number}", os.urandom(50_000))
    project.commit()
    run(project, "cat src/1 > /dev/null", call("read", path="src/2"), "echo more >> src/3")
    assert 100_000 < stored() < 300_000
    project.git("rm", "--quiet", "--cached", "src/4")
    run(project, "true")
    project.git("update-ref", "-d", "HEAD")
    project.git("-c", "gc.reflogExpire=now", "gc", "--quiet", "--prune=now")
    run(project, "rm src/4")
    assert project.json("undo", "last")["reverted"] == ["src/4"]
    project.run("runs", "prune", "--older-than", "0")
    assert stored() == 0


def test_a_run_that_only_reads_takes_no_snapshot(project):
    project.write("a", "")
    run(project, call("read", path="a"), call("grep", pattern="a"))
    assert not (project.state / "baselines").exists()


@pytest.mark.parametrize("damaged", ["baselines/*.db", "snapshot.key"])
def test_a_baseline_that_cannot_be_used_is_made_again(project, damaged):
    project.write("a", "dummy-openai-key")
    run(project, "true")
    (file,) = project.state.glob(damaged)
    file.write_bytes(os.urandom(32))
    run(project, "rm a")
    project.run("undo", "last")
    assert project.read("a") == "dummy-openai-key"


def test_a_large_file_is_undone_and_is_only_in_the_patch(project):
    content = os.urandom(600_000).hex()
    project.write("large", content)
    run(project, "echo more >> large")
    assert "large changed, and is too large to show" in project.run("show", "last").stdout
    assert content in project.run("show", "last", "--patch").stdout
    project.run("undo", "last")
    assert project.read("large") == content


def test_show_gives_each_steps_changes_whichever_tool_made_them(project):
    project.write("a", "old\n")
    run(project, call("edit", path="a", old="old", new="new"), "mv a b; mkdir folder; seq 60 | xargs touch")
    shown = project.run("show", "last").stdout
    edit, command = (event["seq"] for event in project.events(type="file_changed")[:2])
    assert f"# Step {edit}: edit a\ndiff --git a/a b/a" in shown and "-old\n+new" in shown
    assert f"# Step {command}: sh -c 'mv a b" in shown and "rename from a\nrename to b" in shown
    assert "# The folder folder/ was made." in shown and "changed   12 more files" in shown


@pytest.mark.parametrize("seed", range(4))
def test_nothing_that_the_user_does_between_calls_is_taken_for_the_runs(project, seed):
    def meanwhile(request):
        line = re.sub(r"\bln (?!-)", "cp ", random_line(random))
        subprocess.run(line, shell=True, cwd=project.root, env=project.environ, capture_output=True)
        return shell("coder", f"echo {request.turn}") if request.turn < 25 else say("Done.")

    random = Random(seed)
    make_dirty(project)
    project.server.script = meanwhile
    project.run("ask", "coder", "Go.", *ALLOWED, "--max-turns", "30")
    assert project.events(type="snapshot_taken") == []
