import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from tests.support.waiting import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")

CONFINED = """
import json, os, resource, socket, subprocess, sys, threading
from retinue.system.confinement import confine
port = int(sys.argv[1])
enforced = confine([*sys.path[1:], "open"], cpu_seconds=int(sys.argv[2]), memory_bytes=2**30)
try:
    exec(sys.argv[3])
    outcome = "done"
except (OSError, ValueError, MemoryError) as error:
    outcome = type(error).__name__
print(json.dumps([enforced, outcome]))
"""


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture
def confined(tmp_path, server):
    (tmp_path / "open").mkdir()
    for name in ("open/file", "private"):
        (tmp_path / name).write_text("text")

    def attempt(code, seconds=60):
        argv = [sys.executable, "-c", CONFINED, str(server.getsockname()[1]), str(seconds), code]
        done = subprocess.run(argv, cwd=tmp_path, env={}, capture_output=True, text=True, timeout=120)
        if done.returncode:
            return done.returncode
        enforced, outcome = json.loads(done.stdout)
        if not (enforced.get("landlock") and enforced.get("seccomp")):
            pytest.skip("needs Landlock and seccomp")
        return outcome

    return attempt


@pytest.mark.parametrize(
    "code",
    [
        "assert open('open/file').read() == 'text' and os.listdir('open') == ['file']",
        "import colorsys, unicodedata",
        "thread = threading.Thread(target=int); thread.start(); thread.join()",
    ],
)
def test_a_confined_process_can_still_compute_import_and_read_what_it_was_given(confined, code):
    assert confined(code) == "done"


@pytest.mark.parametrize(
    "code",
    [
        "open('private')",
        "os.listdir('.')",
        "open('open/file', 'w')",
        "open('open/new', 'x')",
        "os.truncate('open/file', 0)",
        "os.unlink('open/file')",
        "os.rename('open/file', 'open/moved')",
        "os.mkdir('open/folder')",
        "os.chmod('open/file', 0)",
        "socket.create_connection(('127.0.0.1', port))",
        "socket.socket(type=socket.SOCK_DGRAM)",
        "subprocess.run([sys.executable, '-c', ''])",
        "os.fork() or os._exit(0)",
        "os.execv(sys.executable, [sys.executable, '-c', ''])",
        "os.kill(os.getpid(), 0)",
        "resource.setrlimit(resource.RLIMIT_CPU, (1, 1))",
    ],
)
def test_the_kernel_refuses_everything_else(confined, tmp_path, server, code):
    assert confined(code) == "PermissionError"
    assert {path.name: path.read_text() for path in (tmp_path / "open").iterdir()} == {"file": "text"}
    with pytest.raises(BlockingIOError):
        server.accept()


def test_memory_and_processor_time_are_limited(confined):
    assert confined("bytearray(2**31)") == "MemoryError"
    assert confined("while True: pass", seconds=1) in (-signal.SIGKILL, -signal.SIGXCPU)


def test_a_process_can_die_with_its_parent():
    child = (
        "import os, signal; from retinue.system.confinement import die_with; "
        "die_with(os.getppid()); print(os.getpid(), flush=True); signal.alarm(100); signal.pause()"
    )
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    with subprocess.Popen([sys.executable, "-c", parent], stdout=subprocess.PIPE, env={}) as process:
        orphan = psutil.Process(int(process.stdout.readline()))
        os.kill(process.pid, signal.SIGKILL)

    def ended():
        try:
            return orphan.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(ended, timeout=30)
