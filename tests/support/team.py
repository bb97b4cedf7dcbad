"""A team of stand-ins on a private tmux server."""

import json
import shlex
import sys
from contextlib import closing
from datetime import timedelta
from itertools import count
from pathlib import Path

import psutil
from msgspec.structs import replace

from retinue.core.team.members import DeliveryStep
from retinue.drivers.pane.limits import CONFIRM_SECONDS
from retinue.ledger import team as stored
from retinue.ledger.writer import Ledger
from tests.support.agents import running
from tests.support.waiting import wait_until

_WIDER_DEADLINE = """
import sys
if "hook" in sys.orig_argv:
    from retinue.drivers.pane import limits
    limits.HOOK_SECONDS = 30
"""


def widen_hook_deadline(project):
    """Give hooks more time, since a busy machine can miss the real deadline. Call it before a pane opens."""
    project.on_startup(_WIDER_DEADLINE)


class Team:
    def __init__(self, project, tmux):
        self.project, self.tmux = project, tmux
        self.panes = {}
        self._numbers = count()
        self.program = project.write(
            project.home / "bin" / "claude",
            f"#!{sys.executable} -IS\n{Path(__file__).with_name('stand_in.py').read_text()}",
        )
        self.program.chmod(0o755)
        self.settings = f"[providers.claude]\ncommand = [{json.dumps(str(self.program))}]\n"
        project.configure(self.settings)

    def arguments(self, name):
        return ["--name", name, f"--log={self.project.home / name}.log"]

    def launch(self, name, *flags, extra=(), pane=None):
        """Returns the pane, once the member is idle."""
        words = ["team", "launch", name, "claude", *flags, "--", *self.arguments(name), *extra]
        return self._start(name, words, pane)

    def resume(self, name, pane=None):
        return self._start(name, ["team", "resume", name], pane)

    def _start(self, name, words, pane):
        starts = len(self.log(name, "ready"))
        self.panes[name] = pane = pane or self.tmux.open()
        self.tmux.type(pane, shlex.join(["retinue", *words]))
        try:
            wait_until(
                lambda: len(self.log(name, "ready")) > starts and self.stored(name).activity != "unknown"
            )
        except AssertionError as error:
            raise AssertionError(self.tmux.screen(pane)) from error
        return pane

    def quit(self, name):
        """As a person ends it, which leaves the pane's shell."""
        pid = self.log(name, "ready")[-1]["pid"]
        self.tmux("send-keys", "-t", self.panes[name], "C-d")
        wait_until(lambda: not psutil.pid_exists(pid))

    def say(self, name, prompt):
        """As a person at its keyboard."""
        self.tmux.type(self.panes[name], prompt)

    def runs(self, name, command):
        """Have its agent run a shell command. Returns the exit code and the output."""
        before = len(self.log(name, "ran"))
        self.say(name, f"%%run {command}%%")
        ran = wait_until(lambda: self.log(name, "ran")[before:])[0]
        return ran["code"], ran["text"]

    def at_shell(self, pane, command):
        """Type a command at a pane's shell. Returns the exit code and the output."""
        result = self.project.home / f"result-{next(self._numbers)}"
        self.tmux.type(pane, f"{command} >{result}.text 2>&1; echo $? >{result}")
        code = wait_until(lambda: result.exists() and result.read_text())
        return int(code), Path(f"{result}.text").read_text()

    def environ_of(self, pane):
        return self.project.environ | {"TMUX": f"{self.tmux.socket},0,0", "TMUX_PANE": pane}

    def send(self, name, text, *flags):
        return self.project.json("ask", name, "-", "--detach", *flags, input=text)["id"]

    def log(self, name, kind):
        file = self.project.home / f"{name}.log"
        lines = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
        return [entry for entry in map(json.loads, lines) if entry["kind"] == kind]

    def texts(self, name, kind="read"):
        return [entry["text"] for entry in self.log(name, kind)]

    def standing(self, name):
        return next((one for one in self.project.json("team", "list") if one["name"] == name), None)

    def stored(self, name):
        with self.project.reader() as ledger:
            return stored.named(ledger, name)

    def request(self, run):
        with self.project.reader() as ledger:
            return ledger.run(run)

    def ended(self, run):
        return wait_until(lambda: (now := self.request(run)).state.ended and now)

    def held(self, run, why):
        wait_until(lambda: why in (self.request(run).detail or ""))
        assert self.request(run).state == "queued"

    def wait_for(self, name, activity):
        wait_until(lambda: self.stored(name).activity == activity)

    def expire_delivery(self, name):
        """Wait until a message has been entered, then backdate it until its confirmation is overdue."""
        wait_until(lambda: (turn := self.stored(name).turn) and turn.step is DeliveryStep.ENTERED)
        with closing(Ledger(self.project.state, self.project.address)) as ledger, ledger.change():
            member = stored.named(ledger, name)
            sent = member.turn.sent - timedelta(seconds=CONFIRM_SECONDS)
            stored.save(ledger, replace(member, turn=replace(member.turn, sent=sent)))

    def wait_for_hooks(self):
        """A hook goes on to offer mail and take a snapshot after its program has been answered."""
        wait_until(lambda: not running(self.project, "hook"))
