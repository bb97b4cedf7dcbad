import json
import subprocess

import pytest

from tests.support import agents
from tests.support.model_server import say
from tests.support.project import RETINUE, TIMEOUT


@pytest.mark.parametrize("provider", agents.PROVIDERS)
def test_the_real_program_lists_the_entry_until_it_is_removed(project, setup, provider):
    def listing():
        options = {"cwd": project.root, "env": project.environ, "text": True, "timeout": TIMEOUT}
        done = subprocess.run(
            [provider, "mcp", "list"], stdin=subprocess.DEVNULL, capture_output=True, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout + done.stderr

    agents.install(project, provider)
    setup.add(provider)
    assert RETINUE in listing()
    setup.remove(provider)
    assert RETINUE not in listing()


@pytest.mark.parametrize(("provider", "words"), [("claude", ["-p"]), ("codex", ["exec"])])
def test_after_setup_the_plainly_started_program_sees_the_skills_and_the_tools(project, provider, words):
    def reply(request):
        """The program does not wait for its servers, so the turn goes on until the tools are there."""
        if any(name.startswith("mcp__retinue") for name in request.tools):
            return say("Seen")
        return agents.shell(provider, "sleep 0.3") if request.tools and request.turn < 50 else say("Unseen")

    agents.install(project, provider)
    project.run("setup", "--yes")
    project.server.script = reply
    options = {"cwd": project.root, "env": project.environ, "text": True, "timeout": TIMEOUT}
    done = subprocess.run([provider, *words, "Hi"], stdin=subprocess.DEVNULL, capture_output=True, **options)
    assert (done.returncode, done.stdout.strip()) == (0, "Seen"), done.stderr
    assert "- retinue-delegate" in json.dumps(agents.turns(project)[0].body)
