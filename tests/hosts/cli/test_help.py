import shlex
import shutil

import click
import pexpect
import pytest

from retinue.hosts.cli.help.examples import EXAMPLES, epilog_of
from retinue.hosts.cli.main import _MODULES, retinue
from tests.support.model_server import say
from tests.support.project import TIMEOUT

SHELLS = {
    "bash": (["--norc"], 'eval "$(retinue completion bash)"'),
    "zsh": (["-f"], 'autoload -U compinit; compinit -u; eval "$(retinue completion zsh)"'),
    "fish": (["--no-config"], "retinue completion fish | source"),
}


def commands(group, names, above=""):
    for name in names:
        command = group.get_command(click.Context(group), name)
        yield f"{above}{name}", command
        if isinstance(command, click.Group):
            yield from commands(command, command.list_commands(click.Context(command)), f"{above}{name} ")


def test_every_command_has_an_example_that_it_would_accept(project):
    known = dict(commands(retinue, _MODULES))
    assert [path for path in known if not epilog_of(path)] == []
    for path, example in EXAMPLES.items():
        words = shlex.split(example[example.index(f"retinue {path}") :].partition(" >")[0])
        known[path].make_context(path, words[1 + len(path.split()) :])
    assert EXAMPLES["team host list"] in project.run("team", "host", "list", "--help").stdout


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes_agents_and_runs(project, shell):
    if not (program := shutil.which(shell)):
        pytest.skip(f"{shell} is not installed")
    project.server.script = lambda _: say("The answer.")
    project.write(".retinue/agents/scribe;touch ran.md", "A name that is a command.")
    run, (flags, loading) = project.json("ask", "scout", "look")["id"], SHELLS[shell]
    environ = project.environ | {"TERM": "dumb"}
    terminal = pexpect.spawn(program, flags, cwd=project.root, env=environ, encoding="utf-8", timeout=TIMEOUT)
    try:
        terminal.sendline(loading)
        terminal.sendline("retinue agents show sc\t --json")
        terminal.expect('"name":"scout"')
        terminal.sendline(f"retinue show {run[0]}\t --json")
        terminal.expect(f'"id":"{run}"')
        assert run[:8] in terminal.before
    finally:
        terminal.close(force=True)
