import json
import shutil
from contextlib import suppress

import psutil

from retinue.config.extensions.store import Store
from retinue.core.runs.events import Noted
from retinue.services.admin.extensions import health
from retinue.services.context.outbox import HOOK_VARIABLE, Outbox
from tests.support.model_server import say
from tests.support.waiting import wait_until

LOGS = "#!/bin/sh\nenv >variables\ncat >>heard\n"


def hooks(*names, events='"state_changed", "noted"'):
    return "".join(f'[hooks.{name}]\nprogram = "./{name}"\nevents = [{events}]\n' for name in names)


def ask(project):
    project.server.script = lambda request: say("Done.")
    return project.json("ask", "scout", "Go")


def heard(app):
    """Once no hook is left to call."""
    outbox = Outbox(app.folders)
    wait_until(lambda: not outbox.notes())
    wait_until(outbox.lock).release()
    file = Store(app.folders).data("acme") / "heard"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def test_a_hook_hears_only_what_was_committed_while_it_was_enabled_and_unchanged(project, app, install):
    def note(text):
        app.ledger.post(run, Noted(text))
        return [event["message"] for event in heard(app)]

    install(hooks("log"), {"log": LOGS})
    run = ask(project)["id"]
    assert heard(app) == []

    extension = install(hooks("log"), {"log": LOGS}, hooks=True)
    try:
        with app.ledger.change():
            app.ledger.append(run, Noted("rolled back"))
            raise InterruptedError
    except InterruptedError:
        assert note("first") == ["first"]

    project.environ[HOOK_VARIABLE] = "log"
    assert note("caused by a hook") == ["first"]
    del project.environ[HOOK_VARIABLE]

    (Store(app.folders).folder(extension) / "log").write_text(LOGS + "\n")
    assert note("after the change") == ["first"]
    standing = health.extension_status(app, "acme")
    assert (standing.state, standing.hooks) == ("changed", "stopped")
    assert "`log` has changed" in standing.problems[0].message

    shutil.rmtree(app.folders.extensions / "outbox")
    app.ledger.post(run, Noted("with nowhere to leave it"))
    assert list(app.ledger.events(run))[-1].fact == Noted("with nowhere to leave it")


def test_a_hook_gets_its_events_in_order_and_no_key(project, app, install):
    project.environ |= {"WANTED": "yes", "OTHER": "no"}
    install(
        hooks("log", events='"run_created", "state_changed"') + 'env = ["WANTED"]', {"log": LOGS}, hooks=True
    )
    ask(project)
    expected = [each for each in project.events() if each["type"] in ("run_created", "state_changed")]
    assert heard(app) == [each | {"workspace": str(project.root)} for each in expected]
    variables = (Store(app.folders).data("acme") / "variables").read_text()
    assert ("WANTED=yes" in variables, "OTHER" in variables, "API_KEY" in variables) == (True, False, False)


def test_hooks_that_hang_or_crash_are_reported_and_touch_neither_the_run_nor_each_other(
    project, app, install
):
    programs = {
        "crash": "#!/bin/sh\necho 'no such channel' >&2\nexit 3\n",
        "flood": "#!/bin/sh\nyes >&2\n",
        "hang": "#!/bin/sh\nsleep 600 &\necho $! >child\nwait\n",
        "log": LOGS,
        "lost": "#!/no/such/shell\n",
    }
    install(hooks(*programs, events='"run_created"'), programs, hooks=True)
    assert ask(project)["output"] == "Done."
    assert [event["prompt"] for event in heard(app)] == ["Go"]
    assert [each.message.rpartition(" (")[0] for each in health.findings(app)] == [
        "The hook `crash` of `acme` ended with status 3: no such channel",
        "The hook `flood` of `acme` printed more than 1,048,576 bytes, and was ended",
        "The hook `hang` of `acme` did not finish in 5 s, and was ended",
        "The hook `lost` of `acme` could not start: the interpreter that its first line names is missing",
    ]
    child = int((Store(app.folders).data("acme") / "child").read_text())
    with suppress(psutil.NoSuchProcess):
        wait_until(lambda: psutil.Process(child).status() == "zombie")
