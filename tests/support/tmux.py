"""A private tmux server, with a project's scrubbed environment."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress

import psutil

from tests.support.project import TIMEOUT
from tests.support.waiting import wait_until

SHELL = ("bash", "--norc", "--noprofile")


class TmuxServer:
    def __init__(self, project):
        self.project = project
        # A socket's path is limited to about 100 bytes, which a test's own folder can exceed.
        self.folder = os.path.realpath(tempfile.mkdtemp(prefix="tmux"))
        self.socket = os.path.join(self.folder, "socket")

    def __call__(self, *arguments):
        done = self._run(*arguments)
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).removesuffix("\n")

    def open(self):
        """A new window with a plain bash that shows its prompt. Returns the pane's id."""
        options = ["-d", "-P", "-F", "#{pane_id}", "-c", str(self.project.root)]
        if self._run("has-session").returncode:
            pane = self("new-session", "-s", "work", "-x", "120", "-y", "40", *options, *SHELL)
        else:
            pane = self("new-window", *options, *SHELL)
        wait_until(lambda: self.screen(pane).strip())
        return pane

    def type(self, pane, line):
        if line:
            self("send-keys", "-t", pane, "-l", "--", f"{line[:-1]}\\;" if line.endswith(";") else line)
        self("send-keys", "-t", pane, "Enter")

    def screen(self, pane):
        return self("capture-pane", "-p", "-J", "-t", pane)

    def kill(self):
        """As a power cut would: the server and all that runs in it get no time to react."""
        processes = []
        if pid := self._run("display-message", "-p", "#{pid}").stdout.strip():
            with suppress(psutil.Error):
                server = psutil.Process(int(pid))
                processes = [server, *server.children(recursive=True)]
        while processes := processes or self._strays():
            for act in (psutil.Process.suspend, psutil.Process.kill):
                for process in processes:
                    with suppress(psutil.Error):
                        act(process)
            wait_until(lambda: not any(map(_lives, processes)))
            processes.clear()

    def close(self):
        self.kill()
        shutil.rmtree(self.folder)

    def _strays(self):
        """What was started in a pane of this server, and has left its parent."""
        return [
            process
            for process in psutil.process_iter()
            if _variable(process, "TMUX").startswith(f"{self.socket},") and _lives(process)
        ]

    def _run(self, *arguments):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
        options = {"env": self.project.environ, "cwd": self.project.root, "timeout": TIMEOUT}
        return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, **options)


def _variable(process, name):
    with suppress(psutil.Error, OSError):
        return process.environ().get(name, "")
    return ""


def _lives(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
