import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import Decision, PolicySettings, SandboxSettings
from retinue.tools.limits import SETTLED_SECONDS
from tests.support.confinement import NOBODY, lose_namespaces, require_confinement
from tests.support.model_server import call, say
from tests.support.waiting import wait_until

DONE = "[Exit status 0.]"
CONNECT = """
import socket, sys
sys.tracebacklimit = 0
address = sys.argv[1].replace("@", "\\0")
if address.isdigit():
    connection = socket.create_connection(("127.0.0.1", int(address)))
else:
    (connection := socket.socket(socket.AF_UNIX)).connect(address)
connection.sendall(b"x" * 3_000_000)
connection.shutdown(socket.SHUT_WR)
print(connection.makefile().read())
"""


@pytest.fixture(autouse=True)
def confinement():
    require_confinement()


@pytest.fixture
def workspace(workspace):
    workspace.private = (workspace.outside / "state",)
    return workspace


def shell(workspace, script):
    return workspace.call("exec", argv=["sh", "-c", script])


def connect(workspace, address):
    return workspace.call("exec", argv=[sys.executable, "-c", CONNECT, str(address)])


def suggested(text):
    table, line = text.partition("config.toml, under ")[2].splitlines()[0].removesuffix("]").split(": ", 1)
    return f"{table}\n{line}\n"


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@contextmanager
def counter(address=("127.0.0.1", 0)):
    """A server that says how many bytes it was sent."""
    family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET

    def serve():
        with suppress(OSError):
            while connection := server.accept()[0]:
                with connection, connection.makefile("rb") as stream:
                    connection.sendall(b"got %d" % len(stream.read()))

    with socket.create_server(address, family=family) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield address if isinstance(address, str) else server.getsockname()[1]
        server.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def home():
    """Unlike pytest's own folders, it can be handed to another user."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("workspace/.git/config", "state/ledger.db", ".ssh/id_rsa", ".netrc", "notes"):
            (file := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_text("plain" if name == "notes" else "kept")
        yield Path(folder).resolve()


def run_as(who, home, script):
    if who == "root" and os.geteuid():
        pytest.skip("the tests do not run as root")
    if who == "ordinary" and not os.geteuid():
        for path in (home, *home.rglob("*")):
            os.chown(path, NOBODY, NOBODY)
    argv = [sys.executable, "-m", "tests.support.confinement", who, str(home), script]
    return json.loads(subprocess.check_output(argv, cwd=Path(__file__).parents[2]))


@pytest.mark.parametrize("who", ["root", "ordinary"])
def test_a_command_writes_its_workspace_and_nothing_else_and_cannot_undo_that(home, who):
    before = files_in(home)
    script = """
        umount ~/.ssh ~/state .git; mount -o remount,rw,bind ~
        unshare -Urm sh -c 'umount ~/.ssh; cat ~/.ssh/id_rsa'
        cat ~/notes ~/.ssh/id_rsa ~/.netrc ~/state/ledger.db
        echo x > ~/new; echo x > ~/notes; chmod 0 ~/notes; echo x > .git/config; mv .git moved
        ln ~/notes hard && echo x > hard
        echo made > $TMPDIR/file && cp $TMPDIR/file made; id -u
    """
    unconfined, text = run_as(who, home, script)
    assert unconfined is None and "plain" in text and "kept" not in text
    assert f"\n{home.stat().st_uid}\n" in text
    assert files_in(home) == before | {home / "workspace/made": b"made\n"}
    assert (home / "notes").stat().st_mode & 0o400


def test_closing_a_folder_does_not_shed_the_guards_in_it(home):
    (settings := home / "workspace/inner/retinue.toml").parent.mkdir()
    settings.write_text("kept")
    run_as("ordinary", home, "chmod 300 inner")
    run_as("ordinary", home, "chmod 700 inner; echo x > inner/retinue.toml")
    assert settings.read_text() == "kept"


def test_root_works_in_another_users_workspace(home):
    if os.geteuid():
        pytest.skip("the tests do not run as root")
    os.chown(home / "workspace", NOBODY, NOBODY)
    assert run_as("root", home, f"touch made && chown {NOBODY} made") == [None, DONE]


def test_without_namespaces_landlock_guards_what_it_can_and_the_effect_says_so(home):
    require_confinement(landlock=3)
    before = files_in(home)
    script = """
        cat ~/notes ~/.ssh/id_rsa ~/.netrc ~/state/ledger.db
        echo $TMPDIR > $TMPDIR/file && cp $TMPDIR/file made; echo x > ~/new
    """
    unconfined, text = run_as("no namespaces", home, script)
    assert unconfined.startswith("Partly confined: this system refuses namespaces (unshare: Operation not")
    assert "plain" in text and "kept" not in text and f'writable = ["{home}/new"]' in text
    assert files_in(home).keys() - before.keys() == {home / "workspace/made"}
    assert not Path((home / "workspace/made").read_text().strip()).exists()


def test_settings_are_guarded_at_any_depth_behind_links_and_against_renaming(workspace):
    workspace.add(dict.fromkeys(["retinue.toml", "a/b/.Retinue/x", "real/agents/x.md", "a/free"], "kept"))
    (workspace.root / ".retinue").symlink_to("real")
    before = files_in(workspace.root)
    for attempt in (
        "echo x > retinue.toml",
        "rm retinue.toml",
        "touch a/b/.Retinue/y",
        "mv a c",
        "rm .retinue",
        "echo x > real/agents/x.md",
    ):
        assert "Ask the user to do it." in (text := shell(workspace, attempt)) or "busy" in text, attempt
    assert files_in(workspace.root) == before
    assert shell(workspace, "ln a/free linked") == DONE


def test_settings_that_a_command_creates_are_set_aside(workspace):
    assert shell(workspace, "ls -A") == DONE
    assert "No command may create retinue.toml" in shell(workspace, "echo x > retinue.toml")
    assert [path.name[:-6] for path in workspace.root.iterdir()] == ["retinue.toml.refused-"]


def test_deny_rules_bind_commands(workspace):
    names = ["migrations/1.sql", "a/uv.lock", "a/data.sqlite", "private/x", "node_modules/x/y", "free"]
    workspace.add(dict.fromkeys(names, "kept"))
    rules = ("write migrations/", "write *.lock", "write node_modules/x/y", "read *.sqlite", "read private/")
    workspace.policy = workspace.policy.narrowed(PolicySettings(deny=rules))
    assert "kept" not in shell(workspace, "cat a/data.sqlite private/x")
    shell(workspace, f"for name in {' '.join(names)} migrations/2.sql; do echo x > $name; done")
    changed = [path.name for path, content in files_in(workspace.root).items() if content == b"x\n"]
    assert changed == ["free"]


def test_a_file_that_appears_in_a_remembered_folder_is_guarded(workspace):
    workspace.policy = workspace.policy.narrowed(PolicySettings(deny=("read *.key",)))
    wait_until(lambda: time.time() - workspace.root.stat().st_ctime > SETTLED_SECONDS)
    assert shell(workspace, "echo kept > a.key") == DONE
    assert "Permission denied" in shell(workspace, "cat a.key")


def test_denying_write_makes_the_whole_workspace_read_only(workspace):
    workspace.policy = workspace.policy.narrowed(PolicySettings(write=Decision.DENY))
    workspace.confinement = SandboxSettings(writable=(str(workspace.outside),))
    assert "Ask the user to do it." in shell(workspace, "touch $TMPDIR/file ../granted && touch file")
    assert (workspace.outside / "granted").exists() and not (workspace.root / "file").exists()


def test_tool_caches_are_writable_and_the_rest_of_the_cache_folder_is_not(workspace):
    cache = workspace.outside / ".cache"
    (cache / "pip").mkdir(parents=True)
    (cache / "other").mkdir()
    assert (
        shell(workspace, "touch ~/.cache/pip/a && mkdir ~/.cache/new && ! touch ~/.cache/other/a 2>&-")
        == DONE
    )
    assert set(files_in(cache)) == {cache / "pip", cache / "pip/a", cache / "other"}


def test_the_other_folders_of_tmp_are_readable_but_for_what_is_hidden(workspace):
    with tempfile.TemporaryDirectory(dir="/tmp") as other:
        (state := Path(other, "state").resolve()).mkdir()
        (state / "ledger.db").write_text("kept")
        Path(other, "notes").write_text("plain")
        workspace.private, name = (state,), Path(other).name
        for way in (f"cd /tmp; cd {name}", f"cd /tmp/.outside/{name}", f"cd {other}/"):
            text = shell(workspace, f"{way}; cat notes state/ledger.db; touch new")
            assert "plain" in text and "kept" not in text and "Read-only" in text
        assert "kept" not in workspace.call(
            "exec", argv=["cat", f"/tmp/.outside/{name}/state/ledger.db", other]
        )


def test_a_script_that_lies_in_tmp_itself_runs(workspace):
    with tempfile.NamedTemporaryFile(dir="/tmp", buffering=0) as script:
        script.write(b"exit 0")
        assert workspace.call("exec", argv=["sh", script.name]) == DONE


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("curl: (6) Could not resolve host: example.invalid", 'under [policy]: network = "allow"'),
        ("[Errno 111] Connection refused", "ports = [PORT]"),
        ("connect ECONNREFUSED 127.0.0.1:99999", None),
        ("FileNotFoundError: No such file or directory: '/opt/data'", None),
        ("AssertionError: permission denied for user", None),
    ],
)
def test_only_a_failure_that_confinement_may_have_caused_gets_advice(workspace, error, advice):
    workspace.add({"error": error})
    notes = workspace.output("exec", argv=["sh", "-c", "cat error; false"]).notes
    assert [note[-len(advice or "") :] for note in notes] == ([advice] if advice else [])


def test_a_grant_cannot_be_redirected_by_an_earlier_command(workspace):
    workspace.confinement = SandboxSettings(writable=("~/out", "~/out/inner"))
    assert shell(workspace, "rmdir ~/out/inner && ln -s ~ ~/out/inner") == DONE
    assert "Read-only" in shell(workspace, "touch ~/escaped")


def test_a_worktree_in_the_state_folder_is_usable_and_the_rest_of_that_folder_is_not(workspace):
    workspace.commit({"file": "old\n"})
    state = workspace.outside / "state"
    workspace.git("worktree", "add", "--detach", str(state / "worktrees/one"))
    (state / "ledger.db").write_text("kept")
    workspace.root, workspace.private = state / "worktrees/one", (state,)
    text = shell(workspace, "echo new > file && git status --short && git diff && git log --oneline")
    assert " M file" in text and "+new" in text and "Change" in text and text.endswith(DONE)
    assert "Nothing opens" in shell(workspace, f"cat {state}/ledger.db")
    assert "Read-only" in shell(workspace, "git commit -a -m x; echo > .git")


def test_the_network_is_there_only_where_the_policy_allows_it(workspace):
    with counter() as port:
        assert f"ports = [{port}]" in connect(workspace, port)
        workspace.policy = workspace.policy.lifted([Capability.NETWORK])
        assert connect(workspace, port).startswith("got 3000000")


def test_a_granted_port_is_reached_and_no_other(workspace):
    with counter() as granted, counter() as other:
        workspace.confinement = SandboxSettings(ports=(granted,))
        assert connect(workspace, granted).startswith("got 3000000")
        assert f"ports = {sorted([granted, other])}" in connect(workspace, other)


@pytest.mark.parametrize("network", [[], [Capability.NETWORK]])
def test_unix_sockets_outside_are_closed_until_granted(workspace, network):
    require_confinement(landlock=6 if network else 0)
    workspace.policy = workspace.policy.lifted(network)
    with counter(str(workspace.outside / "s")) as path, counter(f"\0{workspace.run}"):
        assert "Error" in connect(workspace, path) and "Error" in connect(workspace, f"@{workspace.run}")
        workspace.confinement = SandboxSettings(writable=(path,))
        assert connect(workspace, path).startswith("got 3000000")


def test_other_processes_keep_their_secrets(workspace):
    (workspace.outside / ".netrc").write_text("kept")
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, env={"KEY": "kept"}, cwd=workspace.outside
    ) as other:
        text = shell(workspace, f"cd /proc/{other.pid} && cat environ cwd/.netrc root/$HOME/.netrc")
    assert "kept" not in text and DONE not in text


SUITE = """
import multiprocessing, os, pty, socket, tempfile

def test_pool():
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        assert pool.map(abs, [-1]) == [1]

def test_terminal():
    outer, inner = pty.openpty()
    os.write(os.open(os.ttyname(inner), os.O_WRONLY), b"x")
    assert os.read(outer, 1) == b"x"

def test_servers(tmp_path):
    with socket.create_server(("localhost", 0)) as server:
        socket.create_connection(server.getsockname()).close()
    with socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX) as server:
        socket.socket(socket.AF_UNIX).connect(server.getsockname())

def test_files():
    tempfile.TemporaryFile(dir="/tmp").close()
    with open("/dev/stderr", "w") as errors:
        errors.write("x")
"""


@pytest.mark.parametrize(
    "argv",
    [[sys.executable, "-m", "pytest", "-q"], ["make"], ["node", "-e", "child_process.execSync('ls')"]],
    ids=["pytest", "make", "node"],
)
def test_usual_tools_work(workspace, argv):
    if not shutil.which(argv[0]):
        pytest.skip(f"{argv[0]} is not installed")
    workspace.commit({"test_all.py": SUITE, "Makefile": "all:\n\tgit status > status\n"})
    assert (text := workspace.call("exec", argv=argv)).endswith(DONE), text


def ask(project, *commands, flags=("--allow", "exec"), code=0, **options):
    options["fresh"] = True  # the sandbox is entered from this process
    project.write(".retinue/agents/worker.md", "Work.")
    project.server.script = [*(call("exec", argv=argv) for argv in commands), say("Done.")]
    return project.run("ask", "worker", "Go", *flags, code=code, **options)


def test_a_run_cannot_write_outside_read_the_ledger_or_reach_the_models_server(project):
    port = project.environ["OPENAI_BASE_URL"].split(":")[2].split("/")[0]
    outside, ledger = project.home / "file", project.state / "ledger.db"
    done = ask(project, ["touch", str(outside)], ["cat", str(ledger)], [sys.executable, "-c", CONNECT, port])
    wrote, read, reached = project.results
    assert "Read-only file system" in wrote and not outside.exists()
    assert "No such file" in read and ledger.exists()
    assert "Connection refused" in reached and f"ports = [{port}]" in done.stderr
    assert [event["effect"].get("unconfined") for event in project.events(type="call_started")] == [None] * 3


def test_the_suggested_line_fixes_the_failure_in_a_trusted_workspace_only(project):
    (project.home / "out").mkdir()
    command = ["sh", "-c", "echo x > ~/out/file"]
    ask(project, command)
    settings = suggested(project.results[0])
    assert tomllib.loads(settings) == {
        "workspaces": {str(project.root): {"writable": [f"{project.home}/out"]}}
    }
    project.configure(settings)
    assert "its commands are confined" in ask(project, command).stderr
    assert not (project.home / "out/file").exists()
    ask(project, command, env=project.environ | {"RETINUE_TRUST": "1"})
    assert project.results == [DONE]


@pytest.mark.parametrize("table", ["", '[workspaces."{}"]\n'])
def test_switching_it_off_is_said_in_the_prompt_and_the_record(project, table):
    project.environ["RETINUE_TRUST"] = "1"
    project.configure(table.format(project.root) + "confine = false")
    said, command = "Not confined: `confine = false` is in your config.toml.", ["touch", "../outside"]
    ask(project, command, flags=(), code=4)
    assert said in project.run("approvals").stdout
    ask(project, command)
    assert project.events(type="call_started")[0]["effect"]["unconfined"] == said
    assert (project.root.parent / "outside").exists()


def test_a_system_without_namespaces_is_named_in_the_record(project):
    ask(project, ["true"], preexec_fn=lose_namespaces)
    assert project.results == [DONE] and "refuses namespaces" in project.run("show", "last").stdout


@pytest.mark.parametrize("line", ['writable = ["out"]', 'writable = [""]', "ports = [0]", 'confine = "no"'])
def test_a_bad_grant_is_refused_by_name(project, line):
    project.configure(f'[workspaces."{project.root}"]\n{line}')
    assert line.split()[0] in ask(project, code=2).stderr


def test_the_line_to_add_names_the_workspace_and_not_a_runs_worktree(project):
    require_confinement()
    project.write("a", "")
    project.commit()
    project.server.script = [call("exec", argv=["touch", str(project.home / "made")]), say("Done.")]
    project.run("ask", "coder", "Go.", "--worktree", "--allow", "exec")
    assert f'[workspaces."{project.root}"]' in project.results[0]
