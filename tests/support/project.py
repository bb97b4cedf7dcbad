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
_COMMANDS_THAT_RUN_AGENTS = {"acp", "ask", "land", "mcp", "serve", "sync", "task", "worker"}


class Project:
    """`run` forks its commands from `forks`, if given. `prices` is a price cache that projects share."""

    program = RETINUE

    def __init__(self, folder, server, *, forks=None, prices=None):
        self.server, self.forks, self.prices = server, forks, prices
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
        """Keep the ledger in PostgreSQL, whatever is configured later."""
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

    def on_startup(self, code):
        """Have each Python with the project's environment run this code first. Return the code's folder."""
        file = self.home / "startup/sitecustomize.py"
        self.write(file, f"{self.read(file) or ''}\n{code}")
        self.environ["PYTHONPATH"] = str(file.parent)
        return file.parent

    def override_limits(self, module, **values):
        """Change constants for the commands that follow, so that a test need not wait out a long timeout."""
        assert values.keys() <= vars(module).keys()
        self.on_startup(f"import {module.__name__} as limits\nvars(limits).update({values!r})")
        self.forks = None  # a fork has imported the old values

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        options = {"cwd": self.root, "env": self.environ, "text": True}
        return subprocess.check_output(["git", *identity, *arguments], **options)

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Start")

    def popen(self, *arguments, fresh=False, **options):
        """Start a command with no terminal. With `fresh` it gets a new interpreter, and is never a fork."""
        self._prepare_for(arguments)
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.root, "env": self.environ, "text": True} | pipes | options
        may_fork = self.forks and not fresh and self.program == RETINUE
        return (self.forks.popen if may_fork else subprocess.Popen)([self.program, *arguments], **options)

    def run(self, *arguments, code=0, input=None, timeout=TIMEOUT, **options):
        """Run a command to its end, and check its exit code."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.popen(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(input, timeout)
            finally:
                process.kill()
        assert "Traceback" not in str(stderr), stderr
        assert code is None or process.returncode == code, (process.returncode, stdout, stderr)
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def events(self, run="last", type=None):
        events = map(json.loads, self.run("watch", run, "--json", code=None).stdout.splitlines())
        return [event for event in events if type in (None, event["type"])]

    @contextmanager
    def start(self, *arguments, **options):
        """Start a command in a new interpreter, for a test to signal or talk to. It is killed at the end."""
        with self.popen(*arguments, fresh=True, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def terminal(self, *arguments):
        """Start a command in a new interpreter, on a real pty."""
        self._prepare_for(arguments)
        options = {"cwd": self.root, "env": self.environ, "timeout": TIMEOUT, "dimensions": (40, 200)}
        return pexpect.spawn(self.program, list(arguments), encoding="utf-8", **options)

    def share_prices(self):
        """Link to the shared price cache, since looking a price up takes longer than a short run."""
        if self.prices and not (link := self.state / "cache/prices").exists():
            self.state.mkdir(mode=0o700, exist_ok=True)
            link.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError):  # another thread was first
                link.symlink_to(self.prices)

    def _prepare_for(self, arguments):
        """Other commands find no state folder, as on a new machine."""
        if _COMMANDS_THAT_RUN_AGENTS.intersection(arguments[:1]):
            self.share_prices()

    def end_executors(self):
        """Cancel runs whose executor keeps a provider waiting, since it would stay for an hour."""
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
