import json
import os
import sys

from retinue.services.admin.extensions import installing
from retinue.services.admin.extensions.commands import external_commands
from retinue.services.team import host_programs

ECHO = f"""#!{sys.executable} -IS
import json, os, sys
print(json.dumps([os.getpid(), *sys.argv[1:]]))
sys.exit(7)
"""


def on_path(project, **programs):
    for name, text in programs.items():
        project.write(project.home / "bin" / f"retinue-{name.replace('_', '-')}", text).chmod(0o755)
    project.environ["PATH"] += f"{os.pathsep}{project.home / 'bin'}"


def test_retinue_becomes_a_program_on_path_with_its_arguments_untouched(project):
    on_path(project, foo=ECHO)
    arguments = ["--", "--help", "--json", "", "a b", "*", "$HOME", "é\udcff"]
    with project.start("foo", *arguments) as process:
        assert (json.load(process.stdout), process.wait()) == ([process.pid, *arguments], 7)


def test_built_in_commands_win_and_help_lists_both_kinds(project, install):
    on_path(project, foo=ECHO, runs=ECHO, host_zed=ECHO)
    install('[commands.greet]\nprogram = "./run"\ndescription = "Say hello."', {"run": ECHO})
    assert project.json("runs") == []
    built_in, _, external = project.run("--help").stdout.partition("External commands:")
    assert "\n  runs " in built_in
    assert "".join(external.split()) == f"foo{project.home}/bin/retinue-foogreetSayhello."


def test_neither_a_relative_folder_nor_a_pane_host_gives_a_command(project):
    on_path(project, host_zed=ECHO, foo="echo no first line")
    project.write("retinue-fooo", ECHO).chmod(0o755)
    project.environ["PATH"] = f".{os.pathsep}{project.environ['PATH']}"
    assert "no command `fooo`.\nDid you mean `foo`?" in project.run("fooo", code=2).stderr
    assert "no command `host-zed`" in project.run("host-zed", code=2).stderr
    assert "it has no `#!` line" in project.run("foo", code=2).stderr


def test_a_command_finds_its_companions_until_it_is_changed_or_disabled(project, app, write):
    files = {"run": "#!/bin/sh\nretinue-host-zed\n", "bin/retinue-host-zed": "#!/bin/sh\necho companion\n"}
    folder = write('programs = "./bin"\n[commands.greet]\nprogram = "./run"', files)
    (folder / "bin/retinue-host-zed").chmod(0o755)
    installing.install(app, folder, [])
    assert project.run("greet").stdout == "companion\n"
    assert [(each.name, each.state) for each in host_programs.list_programs(app)] == [("zed", "unapproved")]
    external_commands(app)["greet"].program.write_text("#!/bin/sh\n")
    assert "`acme` is not as it was installed: `run` has changed" in project.run("greet", code=5).stderr
    installing.disable(app, "acme", only_hooks=False)
    assert "retinue extensions enable acme" in project.run("greet", code=2).stderr
    assert host_programs.list_programs(app) == []
