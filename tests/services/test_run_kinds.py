"""A new kind of run needs only its class and one registration. See tests/support/example_kind.py."""

import sys

import pytest

from retinue.core.errors import ConflictError
from retinue.services.context.app import AppContext
from retinue.services.runs import lifecycle, registry
from tests.support import example_kind
from tests.support.agents import approve, script
from tests.support.example_kind import CopyRequest, CopySettings
from tests.support.model_server import call, say


@pytest.fixture(autouse=True)
def registered(project, monkeypatch):
    monkeypatch.setitem(registry.KINDS, "copy", example_kind.REGISTRATION["copy"])
    program = project.write(
        project.home / "retinue-with-copy", f'#!/bin/sh\nexec {sys.executable} {example_kind.__file__} "$@"\n'
    )
    program.chmod(0o700)
    project.program = str(program)
    project.server.script = script(call("write", path="a", content="text"), say("Written."))


def submit(project, target="b", key=None, **flags):
    """Commit a run, and leave it as a process that died would."""
    with AppContext(project.root, project.environ) as app:
        request = CopyRequest(settings=CopySettings("coder", "a", target), **flags)
        submitted = lifecycle.submit(app, lifecycle.admit(app, request), "Copy.", key=key)
        if request.queue:
            return submitted.id
        submitted.claim.release()
        return submitted.claim.run


def test_it_is_resumed_parks_for_approvals_and_repeats_no_step(project):
    run = project.json("resume", submit(project), code=4)
    assert (run["kind"], run["reason"], project.read("a")) == ("copy", "approval", None)
    assert approve(project, run) == 4
    assert (project.read("a"), project.read("b")) == ("text", None)
    project.write("a", "changed since it was read")
    assert approve(project, project.json("show", run["id"])) == 0
    assert (project.read("b"), len(project.server.requests)) == ("text", 2)


def test_cancelling_it_cancels_its_child(project):
    run = project.json("resume", submit(project), code=4)
    project.run("cancel", run["id"])
    assert [(each["kind"], each["state"]) for each in project.json("runs")] == [
        ("agent", "cancelled"),
        ("copy", "cancelled"),
    ]


def test_its_key_covers_its_own_settings(project):
    assert submit(project, key="k", queue=True) == submit(project, key="k", queue=True)
    with pytest.raises(ConflictError, match="asked something else"):
        submit(project, target="c", key="k", queue=True)


def test_a_worker_executes_it_in_a_worktree(project):
    project.write("README.md", "")
    project.commit()
    run = submit(project, queue=True, worktree=True, allow=["write"])
    project.run("worker", "--until-empty")
    assert project.git("show", f"{project.json('show', run)['worktree']['branch']}:b") == "text"
    assert project.read("b") is None


def test_a_worker_on_another_host_executes_it(project, cluster):
    del project.environ["OPENAI_API_KEY"]
    host = cluster.host()
    host.program = project.program
    host.work()
    run = cluster.settled(submit(project, queue=True, allow=["write"]))
    assert (run.output, run.host) == ("Copied.", host.name)
    assert "+++ b/b\n" in project.run("show", run.id, "--patch").stdout
