"""Ordinary work inside a sandbox, which lasts for its run and has caps."""

import shlex
import shutil
import sys

import psutil
import pytest

from tests.support.agents import survivors
from tests.support.confinement import as_user
from tests.support.sandboxed import DONE, ask, suggested
from tests.support.waiting import wait_until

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
    os.makedirs("a/b")
    os.rename("a/b", "b")
    tempfile.TemporaryFile(dir="/tmp").close()
    with open("/dev/stderr", "w") as errors:
        errors.write("x")
"""
FETCH = """
import urllib.request
while True:
    try:
        exit(print(urllib.request.urlopen("http://localhost:8123/page").read().decode()))
    except OSError:
        pass
"""


def python(code):
    return shlex.join([sys.executable, "-c", f"import sys; sys.tracebacklimit = 0\n{code}"])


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


def test_a_server_that_one_command_starts_is_there_for_the_next_and_ends_with_the_run(project):
    start = f"echo served > /tmp/page; cd /tmp; setsid {sys.executable} -m http.server 8123 &"
    assert ask(project, start, python(FETCH))[1].startswith("served")
    assert survivors(project) == []


def test_a_command_that_times_out_takes_its_own_processes_with_it_and_no_others(workspace):
    def sleeping(seconds):
        found = psutil.Process().children(recursive=True)
        return [each for each in found if each.as_dict(["cmdline"])["cmdline"] == ["sleep", seconds]]

    assert workspace.shell("sleep 601 &") == DONE
    assert "Killed after 1 s" in workspace.shell("setsid sleep 602 & wait", timeout=1)
    wait_until(lambda: sleeping("601") and not sleeping("602"))


def test_a_command_cannot_end_the_sandbox_for_the_next(workspace):
    workspace.shell("echo kept > /tmp/file; kill -TERM 1; kill -KILL 1")
    assert workspace.shell("cat /tmp/file") == f"kept\n\n{DONE}"


@pytest.mark.parametrize(
    ("cap", "line"),
    [
        ("memory_mb = 64", python("import time; data = b'x' * 90_000_000; time.sleep(1.5)")),
        ("temporary_mb = 16", "head -c 20000000 /dev/zero > /tmp/file"),
        ("processes = 16", "for each in $(seq 20); do sleep 600 & done"),
    ],
    ids=["memory", "temporary", "processes"],
)
def test_a_cap_holds_and_the_line_in_its_hint_raises_it(project, cap, line):
    project.configure(cap)
    (failed,) = ask(project, line, **as_user("ordinary", project))
    assert not failed.endswith(DONE) and cap.split()[0] in failed
    project.configure(suggested(failed))
    assert ask(project, line, **as_user("ordinary", project))[0].endswith(DONE)


def test_git_status_and_diff_work_with_filters_and_submodules(workspace):
    top, workspace.root = workspace.root, workspace.root / "module"
    workspace.commit({"inner": "1\n"})
    workspace.root = top
    workspace.commit({".gitmodules": '[submodule "module"]\npath = module\nurl = ./module\n'})
    workspace.git("config", "filter.upper.clean", "tr a-z A-Z")
    workspace.commit({".gitattributes": "*.txt filter=upper", "same.txt": "one\n", "other.txt": "one\n"})
    workspace.add({"same.txt": "one\n", "other.txt": "two\n", "module/inner": "2\n"})
    assert workspace.call("git_status") == "## main\n M module\n M other.txt"
    assert workspace.shell("git status --short") == f" m module\n M other.txt\n\n{DONE}"
    assert "+TWO" in workspace.call("git_diff") and "+TWO" in workspace.shell("git diff")


@pytest.mark.parametrize(
    ("who", "status", "said"),
    [("ordinary", "ok", "Namespaces confine"), ("without namespaces", "warning", "without namespaces")],
)
def test_doctor_says_what_is_in_force(project, who, status, said):
    findings = project.json("doctor", code=None, **as_user(who, project))
    (found,) = [each for each in findings if each["area"] == "confinement"]
    assert found["level"] == status and said in found["message"]
