from pathlib import Path

from retinue.config.extensions.contents import skill_folders
from retinue.services.context.app import AppContext
from tests.support.model_server import say
from tests.support.waiting import wait_until

TALLY = Path(__file__).parents[2] / "examples/tally"


def test_the_example_extension_is_installed_used_and_removed(project):
    app = AppContext(project.root, project.environ)
    installed = project.json("extensions", "install", TALLY)
    assert (installed["state"], installed["hooks"]) == ("enabled", "off")
    assert [folder.name for folder in skill_folders(app.folders)] == ["tally"]
    assert (
        "hooks are on" in project.run("extensions", "enable", "tally", "--sha256", installed["sha256"]).stdout
    )

    project.server.script = lambda request: say("Done.")
    run = project.json("ask", "scout", "Go")
    assert project.run("tally").stdout == "scout: 1 completed\n"
    assert wait_until(lambda: project.run("tally", "--log").stdout).split()[1:] == [run["id"], "completed"]
    row = " ".join(project.run("extensions", "list").stdout.splitlines()[1].split())
    assert row == "tally 1.0 enabled on command tally, skill tally, hook endings"

    project.run("extensions", "remove", "tally")
    project.run("tally", code=2)
    assert skill_folders(app.folders) == list(app.folders.extensions.rglob("*tally*")) == []
