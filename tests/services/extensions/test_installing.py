import os
import re
from pathlib import Path

import pytest

from retinue.config.extensions import contents, files
from retinue.config.extensions.store import Store
from retinue.core.errors import RetinueError
from retinue.services.admin.extensions import health, installing
from retinue.services.admin.extensions.commands import external_commands
from tests.support.project import finish
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[3]
COMMAND = '[commands.greet]\nprogram = "./run"\n'
HOOK = '[hooks.tell]\nprogram = "./run"\nevents = ["state_changed"]\n'
RUN = {"run": "#!/bin/sh\necho first\n"}
PROVIDER = '[providers.mine]\ncommand = ["x"]\nprotocol = "acp"\n'


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        ("[comands.greet]", ":2: `comands`: unknown key. Did you mean `commands`?"),
        ("version = ", ":2: `version`: Invalid value"),
        ("api = 2", ":2: `api`: `2` is not a choice here."),
        (COMMAND.replace("greet", "ask"), ":2: `commands.ask`: Retinue uses this name itself."),
        (COMMAND.replace("greet", '"a b"'), ":2: `commands.a b`: a name is"),
        (COMMAND.replace("./run", "./lost"), ":3: `commands.greet.program`: the extension has no `./lost`."),
        (COMMAND.replace("./run", "./../acme/run"), "is not a path inside the extension"),
        (COMMAND.replace("./run", "./windows"), "could not read the `#!` line of `./windows`"),
        (HOOK.replace("./run", "/bin/true"), ":3: `hooks.tell.program`: `/bin/true` is not a path inside"),
        (HOOK.replace("state_changed", "state_change"), "is not an event. Did you mean `state_changed`?"),
        ('skills = ["./run"]', ":2: `skills`: `./run` is not a skill's folder"),
        ("[mcp.shop]\nenv = []", "`mcp.shop.command`: a server has either"),
        (PROVIDER.replace("mine", "claude"), ":2: `providers.claude`: Retinue uses this name itself."),
        ("[providers.mine]", ":2: `providers.mine`: a provider needs `command` and `protocol`."),
        (
            PROVIDER + '[providers.mine.pane]\ncommand = ["x"]\ninput = ">"\nresume = ["--last"]',
            ":8: `providers.mine.pane.resume`: this takes arguments, of which one holds `{session}`.",
        ),
    ],
)
def test_a_bad_manifest_is_refused_with_its_line_and_nothing_is_written(project, install, manifest, expected):
    with pytest.raises(RetinueError, match=re.escape(expected)):
        install(manifest, RUN | {"windows": "#!/bin/sh\r\n"})
    assert not project.state.exists()


def test_the_manuals_manifest_installs(app, write):
    manual = (ROOT / "docs/guides/extensions.md").read_text()
    text = "".join(re.findall(r"^```toml\n(.*?)^```", manual, re.M | re.S))
    names = ["skills/triage/SKILL.md", "bin/x", "triage", "announce", "server.py", "agent"]
    folder = write(text.partition("\n")[2], dict.fromkeys(names, ""))
    copy = Store(app.folders).folder(installing.install(app, folder, []))
    assert app.config.mcp["tracker"].command == ("python3", str(copy / "server.py"))
    assert contents.skill_folders(app.folders) == [copy / "skills/triage"]
    assert external_commands(app)["triage"].program == copy / "triage"


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda path: path.symlink_to(path.parents[1]), "leads out of the extension"),
        (os.mkfifo, "is not a regular file"),
        (lambda path: (path.touch(), os.truncate(path, 2**30)), "holds over"),
    ],
)
def test_an_update_that_fails_leaves_the_old_version(app, install, write, spoil, expected):
    old = install(COMMAND, RUN)
    spoil(write(COMMAND, {"run": "#!/bin/sh\necho second\n"}) / "z")
    with pytest.raises(RetinueError, match=expected):
        installing.install(app, Path(old.source), [])
    assert external_commands(app)["greet"].program.read_text() == RUN["run"]
    assert os.listdir(Store(app.folders).copies) == [old.copy]


def test_an_update_that_is_killed_leaves_a_whole_version_and_the_next_change_tidies(
    project, app, install, write
):
    old, store = install(COMMAND, RUN), Store(app.folders)
    folder = write(COMMAND, {f"many/{number}": "" for number in range(1500)} | {"run": "#!/bin/sh\n"})
    with project.start("extensions", "install", folder) as process:
        wait_until(lambda: os.listdir(store.copies) != [old.copy])
        process.kill()
    assert health.extension_status(app, "acme").problems == []
    assert len((kept := installing.disable(app, "acme", only_hooks=True)).files) in (2, 1502)
    assert os.listdir(store.copies) == [kept.copy]


def test_links_inside_are_kept_and_git_is_left_out(app, write):
    folder = write(COMMAND, {"bin/real": RUN["run"], ".git/config": ""})
    (folder / "run").symlink_to(folder / "bin/real")
    copy = Store(app.folders).folder(installing.install(app, folder, []))
    assert files.listing(copy) == ["bin/real", "extension.toml", "run"]
    assert (os.readlink(copy / "run"), (copy / ".git").exists()) == ("bin/real", False)


def test_two_enabled_extensions_cannot_bring_one_name(app, install):
    install(COMMAND, RUN)
    with pytest.raises(RetinueError, match="`other` and `acme` both provide the command `greet`"):
        install(COMMAND, RUN, name="other")
    installing.disable(app, "acme", only_hooks=False)
    install(COMMAND, RUN, name="other")
    with pytest.raises(RetinueError, match="both provide"):
        installing.enable(app, "acme")


def test_hooks_stay_enabled_only_through_an_update_that_changes_nothing(app, install):
    first = install(HOOK, RUN, hooks=True)
    assert install(HOOK, RUN).is_hooked
    assert not install(HOOK, RUN | {"library": ""}).is_hooked
    assert not app.folders.hooked_events.exists()
    with pytest.raises(RetinueError, match="not the one given"):
        installing.enable(app, "acme", first.sha256)


def test_enabling_hooks_asks_a_person(project, app, install):
    extension = install(HOOK, RUN)
    assert extension.sha256 in project.run("extensions", "enable", "acme", "--hooks", code=2).stderr
    assert health.extension_status(app, "acme").hooks == "off"
    terminal = project.terminal("extensions", "enable", "acme", "--hooks")
    terminal.expect(f"(?s)run runs on state_changed.*{extension.sha256}.*Enable them")
    terminal.sendline("y")
    assert (finish(terminal), health.extension_status(app, "acme").hooks) == (0, "on")


def test_a_run_can_change_no_extension(project, app, install):
    extension = install(HOOK, RUN)
    project.environ["RETINUE_RUN"] = "0" * 32
    for change in (
        lambda: install(HOOK, RUN),
        lambda: installing.enable(app, "acme", extension.sha256),
        lambda: installing.disable(app, "acme", only_hooks=False),
        lambda: installing.remove(app, "acme"),
    ):
        with pytest.raises(RetinueError, match="a run cannot"):
            change()


def test_a_damaged_record_is_reported_breaks_nothing_and_can_be_removed(app, install):
    install(PROVIDER)
    (store := Store(app.folders)).record("acme").write_text("{")
    assert "mine" not in app.providers
    assert [(each.level, "extensions remove acme" in each.hint) for each in health.findings(app)] == [
        ("error", True)
    ]
    installing.remove(app, "acme")
    assert (health.findings(app), os.listdir(store.copies)) == ([], [])
