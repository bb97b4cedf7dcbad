"""A git repository, a fresh HOME and a scripted model, with the real `retinue` command to run there."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pexpect

from retinue.core.errors import RetinueError
from retinue.ledger.reader import LedgerReader
from tests.support.waiting import wait_until

RETINUE = str(Path(sys.executable).with_name("retinue"))
TIMEOUT = 120
MODELS = {
    "anthropic": "anthropic:claude-sonnet-4-5",
    "openai": "openai:gpt-5",
    "openai-chat": "openai-chat:gpt-4.1",
}


class Project:
    program = RETINUE
    prices = None
    """A price cache, for the first run to find."""

    def __init__(self, folder, server):
        self.server = server
        self.root = folder / "repo"
        self.home = folder / "home"
        self.state = self.home / "retinue"
        self.root.mkdir()
        self.home.mkdir()
        programs = dict.fromkeys(
            [Path(sys.executable).parent, Path(shutil.which("git")).parent, "/usr/bin", "/bin"]
        )
        self.environ = {
            "PATH": os.pathsep.join(map(str, programs)),
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "RETINUE_HOME": str(self.state),
            "RETINUE_MODEL": MODELS["openai-chat"],
            **server.environ,
        }
        self.address, self._first_settings = None, ""
        self.git("init", "--quiet")

    def share_ledger(self, address, more=""):
        """It stays so, whatever is configured later."""
        self.address, self._first_settings = address, f'ledger = "{address}"\n{more}\n'
        self.configure("")

    def reader(self):
        return closing(LedgerReader(self.state, self.address))

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def read(self, path):
        file = self.root / path
        return file.read_text() if file.exists() else None

    def configure(self, toml):
        return self.write(self.state / "config.toml", self._first_settings + toml if self.address else toml)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        options = {"cwd": self.root, "env": self.environ, "text": True}
        return subprocess.check_output(["git", *identity, *arguments], **options)

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Start")

    def run(self, *arguments, code=0, **options):
        """Run a command with no terminal, and check its exit code."""
        self._lend_prices(arguments)
        options = {"cwd": self.root, "env": self.environ, "text": True, "timeout": TIMEOUT} | options
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run([self.program, *arguments], capture_output=True, **options)
        assert "Traceback" not in str(done.stderr)
        assert code is None or done.returncode == code, (done.returncode, done.stdout, done.stderr)
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def events(self, run="last", type=None):
        events = map(json.loads, self.run("watch", run, "--json", code=None).stdout.splitlines())
        return [event for event in events if type in (None, event["type"])]

    @contextmanager
    def start(self, *arguments, **options):
        self._lend_prices(arguments)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.root, "env": self.environ, "text": True} | pipes | options
        with subprocess.Popen([self.program, *arguments], **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def terminal(self, *arguments):
        """Start a command on a real pty."""
        self._lend_prices(arguments)
        options = {"cwd": self.root, "env": self.environ, "timeout": TIMEOUT, "dimensions": (40, 200)}
        return pexpect.spawn(self.program, list(arguments), encoding="utf-8", **options)

    def _lend_prices(self, arguments):
        if (
            self.prices
            and arguments[:1] in (("ask",), ("sync",), ("acp",))
            and not (self.state / "cache").exists()
        ):
            self.state.mkdir(mode=0o700, exist_ok=True)
            shutil.copytree(self.prices, self.state / "cache/prices")

    def end_executors(self):
        """One that holds a provider's process would stay for an hour."""
        with suppress(RetinueError), self.reader() as ledger:
            for run in ledger.runs(None, 1000):
                if run.approval and not run.parent and ledger.is_owned(run.id):
                    self.run("cancel", run.id, code=None)

    def wait_for_requests(self, count):
        wait_until(lambda: len(self.server.requests) >= count)

    @property
    def results(self):
        """The tool results in the model's latest request."""
        return self.server.requests[-1].results


def finish(terminal):
    """Wait for a command on a pty to end, and return its exit code."""
    terminal.expect(pexpect.EOF)
    terminal.wait()
    terminal.close()
    return terminal.exitstatus
