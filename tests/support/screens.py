"""The agent programs' real screens, in the panes of a private tmux server."""

import json
import re
import shlex
import time

import tomlkit

from retinue.drivers.pane.adapters import built_in_adapter
from retinue.system.tmux.host import Tmux
from tests.support import agents
from tests.support.model_server import call, say
from tests.support.team import Team
from tests.support.waiting import wait_until

# A busy machine has taken half a minute to start one.
PATIENCE = 120
# As a user who has trusted Retinue's hooks, and wants to be asked before commands
USUAL = {
    "claude": ["--permission-mode", "manual"],
    "codex": ["--dangerously-bypass-hook-trust"],
    "gemini": [],
    "opencode": [],
}


def install(project, *providers):
    """Past the questions that a program asks at its first start."""
    agents.install(project, *providers)
    root = str(project.root)
    if "claude" in providers:
        settings = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [project.environ["ANTHROPIC_API_KEY"][-20:]]},
            "projects": {root: {"hasTrustDialogAccepted": True}},
        }
        project.write(project.home / ".claude.json", json.dumps(settings))
    if "codex" in providers:
        with open(project.home / ".codex/config.toml", "a") as file:
            file.write(f'[projects.{json.dumps(root)}]\ntrust_level = "trusted"\n')
    if "gemini" in providers:
        project.write(project.home / ".gemini/trustedFolders.json", json.dumps({root: "TRUST_FOLDER"}))
    if "opencode" in providers:
        project.environ["OPENCODE_CONFIG_CONTENT"] = json.dumps({"permission": {"bash": "ask"}})


def add_own_hook(project, provider):
    """A hook of the user's, which makes the file `heard-PROVIDER`. Returns the arguments that it needs."""
    heard = project.home / f"heard-{provider}"
    table = [{"hooks": [{"type": "command", "command": f"touch {heard}"}]}]
    if provider == "claude":
        return ["--settings", json.dumps({"hooks": {"UserPromptSubmit": table}})]
    if provider == "codex":
        with open(project.home / ".codex/config.toml", "a") as file:
            file.write(tomlkit.dumps({"hooks": {"UserPromptSubmit": table}}))
    elif provider == "gemini":
        folder = project.home / ".gemini/extensions/own"
        project.write(folder / "gemini-extension.json", json.dumps({"name": "own", "version": "1"}))
        project.write(folder / "hooks/hooks.json", json.dumps({"hooks": {"BeforeAgent": table}}))
    else:
        plugin = f"export const Own = async ({{ $ }}) => (await $`touch {heard}`, {{}});"
        file = project.home / ".config/opencode/opencode.json"
        own = {"plugin": [project.write(project.home / "own.js", plugin).as_uri()]}
        file.write_text(json.dumps(json.loads(file.read_text()) | own))
    return []


def guarded_shell(provider, command):
    """A call that the program asks a person about."""
    if provider == "codex":
        return call("exec_command", cmd=command, sandbox_permissions="require_escalated", justification="Do")
    return agents.shell(provider, command)


def retinue_tool(provider, name, /, **arguments):
    return call(agents.CALLBACK_TOOLS[provider].format(name), **arguments)


class Scenes:
    """A script in which the latest `%%NAME%%` in a conversation chooses the steps that follow it."""

    def __init__(self):
        self.steps = {}
        self.requests = {}
        """Those that each scene got."""

    def add(self, name, *steps):
        self.steps[name] = steps
        return f"%%{name}%%"

    def __call__(self, request):
        names = re.findall(r"%%([\w-]+)%%", "\n".join(request.prompts))
        if not (request.tools and names):
            return say("<state_snapshot>A summary</state_snapshot>")
        seen, steps = self.requests.setdefault(names[-1], []), self.steps[names[-1]]
        seen.append(request)
        return steps[min(request.turn - seen[0].turn, len(steps) - 1)]


class RealTeam(Team):
    """Its members are the real programs."""

    def __init__(self, project, tmux):
        self.project, self.tmux = project, tmux
        self.panes, self.providers = {}, {}
        self.scenes = project.server.script = Scenes()

    def start(self, name, provider, *arguments):
        self.providers[name], self.panes[name] = provider, self.tmux.open()
        self.tmux.type(
            self.panes[name], shlex.join(["retinue", "team", "launch", name, provider, "--", *arguments])
        )

    def launch(self, name, provider, *arguments):
        self.start(name, provider, *USUAL[provider], *arguments)
        self.wait_for_box(name)

    def box(self, name):
        host = Tmux(self.project.environ)
        pane = next(each for each in host.list(self.tmux.socket) if each.place.pane == self.panes[name])
        return built_in_adapter(self.providers[name]).input_box(host.capture(pane))

    def wait_for_box(self, name, text=""):
        self.until(lambda: (box := self.box(name)) and box.text == text)

    def wait_for(self, name, activity):
        self.until(lambda: self.stored(name).activity == activity)

    def shows(self, name, text):
        self.until(lambda: text in self.tmux.screen(self.panes[name]))

    def press(self, name, *keys):
        self.tmux("send-keys", "-t", self.panes[name], *keys)

    def confirm(self, name, has_effect):
        """Press Enter until it has its effect, since a dialog that has just opened may ignore keys."""
        next_press = 0

        def attempt():
            nonlocal next_press
            if has_effect():
                return True
            if time.monotonic() > next_press:
                self.press(name, "Enter")
                next_press = time.monotonic() + 1
            return False

        self.until(attempt)

    def say(self, name, text):
        """Type a prompt as a person does, with a pause before Enter."""
        self.press(name, "-l", text)
        self.shows(name, text)
        time.sleep(built_in_adapter(self.providers[name]).PAUSE_SECONDS + 0.2)
        self.press(name, "Enter")

    def ended(self, run):
        try:
            return self.until(lambda: (now := self.request(run)).state.ended and now)
        except AssertionError as error:
            raise AssertionError(self.request(run)) from error

    def until(self, condition):
        """Wait for a condition. It is checked seldom, to leave the processor to the programs."""
        try:
            return wait_until(lambda: condition() or time.sleep(0.1), PATIENCE)
        except AssertionError as error:
            raise AssertionError("\n".join(map(self.tmux.screen, self.panes.values()))) from error
