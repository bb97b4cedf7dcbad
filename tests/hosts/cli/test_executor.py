"""The process that executes a run which may keep an agent program waiting, apart from its command."""

import os
import signal

import psutil
import pytest

from retinue.drivers.registry import BUILT_IN
from retinue.hosts.cli.running import daemonize
from tests.support.agents import approve, install, running, script, shell, survivors, turns
from tests.support.model_server import hang, say
from tests.support.waiting import wait_until

# The first is known from the command line to need an executor, and the second only once it is admitted.
AGENTS = ["claude", "other"]
LATE = "retinue.hosts.cli.running.executor"


def test_every_built_in_program_is_known_from_the_command_line():
    assert set(daemonize.PROGRAMS) == {name for name, profile in BUILT_IN.items() if profile.is_external}


@pytest.mark.parametrize("agent", AGENTS)
def test_the_command_exits_at_an_approval_and_no_fork_executes_the_run(project, agent):
    install(project, agent)
    forked = project.home / "forked"
    project.on_startup(f"import os\nos.register_at_fork(after_in_child=lambda: open({str(forked)!r}, 'w'))")
    project.server.script = script(shell(agent, "touch made"), say("Done."))

    run = project.json("ask", agent, "Go.", code=4, fresh=True)

    assert bool(running(project, LATE)) == (agent == "other")
    with project.reader() as ledger:
        assert ledger.is_owned(run["id"])
    assert approve(project, run) == 0
    assert (project.read("made"), len(turns(project)), forked.exists()) == ("", 2, False)


@pytest.mark.parametrize("agent", AGENTS)
def test_the_executor_dies_with_its_command(project, agent):
    install(project, agent)
    project.server.script = script(hang())
    with project.start("ask", agent, "Go.") as command:
        wait_until(lambda: turns(project))
        command.kill()
    wait_until(lambda: not survivors(project))
    assert project.json("show", "last")["reason"] == "interrupted"


def test_ctrl_c_cancels_a_run_whose_executor_is_still_starting(project):
    install(project, "other")
    os.mkfifo(gate := project.home / "gate")
    project.on_startup(f"import sys\nif {LATE!r} in sys.orig_argv: open({str(gate)!r}).read()")
    with project.start("ask", "other", "Go.", start_new_session=True) as command:
        with gate.open("w"):
            os.killpg(command.pid, signal.SIGINT)
        assert "Stopped with Ctrl-C." in command.communicate(timeout=60)[1]
    assert project.json("show", "last")["state"] == "cancelled"


def test_ctrl_c_before_there_is_a_run_is_reported_once(project):
    os.mkfifo(schema := project.home / "schema.json")
    arguments = ["ask", "claude", "Go.", "--schema", schema]
    with project.start(*arguments, start_new_session=True) as command, schema.open("w"):
        assert len(psutil.Process(command.pid).children()) == 1
        os.killpg(command.pid, signal.SIGINT)
        said = command.stderr.readline() + command.stderr.readline()
        while command.poll() is None:  # The relayed one may come at any moment.
            command.send_signal(signal.SIGINT)
        said += command.stderr.read()
    assert (command.returncode, said.strip()) == (1, "error: Interrupted.")
