"""A forked command must look like a fresh one, both to itself and to other processes."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.agents import survivors
from tests.support.model_server import hang

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

REPORT = """
import atexit, json, os, signal, sys

@atexit.register
def report():
    with open("/proc/self/environ") as environ, open("/proc/self/cmdline") as cmdline:
        in_proc = [file.read().rstrip("\\0") for file in (environ, cmdline)]
    streams = [(one.encoding, one.errors, one.isatty()) for one in (sys.stdin, sys.stdout, sys.stderr)]
    handlers = [str(signal.getsignal(number)) for number in (signal.SIGTERM, signal.SIGPIPE, signal.SIGCHLD)]
    state = [sys.argv, sys.path, os.getcwd(), dict(os.environ), os.listdir("/proc/self/fd"), sys.stdin.read()]
    print(json.dumps([state, in_proc, streams, handlers]))
"""


def test_a_fork_starts_and_ends_as_a_new_interpreter_does(project, fork_server):
    project.forks = fork_server
    project.on_startup(REPORT)
    forked, fresh = (
        project.run("show", "é b", code=3, input="Given.", cwd=project.home, fresh=fresh)
        for fresh in (False, True)
    )
    assert (json.loads(forked.stdout), forked.stderr) == (json.loads(fresh.stdout), fresh.stderr)


def test_a_fork_can_be_found_waited_for_and_killed(project, fork_server):
    project.forks = fork_server
    project.server.script = [hang()]
    with project.popen("ask", "scout", "Go.") as process:
        try:
            project.wait_for_requests(1)
            assert psutil.Process(process.pid).ppid() != psutil.Process().pid
            assert process.pid in [each.pid for each in survivors(project)]
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL


def test_a_variable_that_python_reads_at_its_start_gets_a_new_interpreter(project, fork_server):
    project.forks = fork_server
    project.environ["PYTHONPROFILEIMPORTTIME"] = "1"
    assert "retinue.hosts.cli" in project.run("runs").stderr
