"""A new kind of run needs only its class and one registration. This one writes some files."""

import asyncio
import json
from typing import ClassVar

import pytest
from msgspec.structs import asdict

from retinue.core.permissions.approvals import Verdict
from retinue.core.ports.drivers import Attendant
from retinue.core.runs.events import CallFinished
from retinue.core.runs.spec import AgentDefinition, FrontMatter, RunSpec
from retinue.core.runs.transcript import ToolCall
from retinue.drivers.registry import DIRECT
from retinue.services.admission.authority import Authority
from retinue.services.admission.request import RunRequest
from retinue.services.admission.spec import build_spec
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.runs import lifecycle, registry
from retinue.services.runs.execution.execute import execute
from retinue.services.runs.interface import Admission
from retinue.services.runs.local.kind import LocalKind
from retinue.services.runs.resumption import decide
from retinue.services.workers.worker import Worker
from retinue.tools.registry import BUILT_IN


class TouchRequest(RunRequest, frozen=True, kw_only=True):
    kind: ClassVar[str] = "touch"
    paths: tuple[str, ...]


class TouchSpec(RunSpec, frozen=True, kw_only=True):
    paths: tuple[str, ...]


class TouchDriver:
    model, tools = "none", ()

    def __init__(self, paths):
        self.paths = paths

    async def perform(self, ctx):
        done = {event.fact.result.call for event in ctx.history() if isinstance(event.fact, CallFinished)}
        for path in (path for path in self.paths if path not in done):
            await ctx.call(
                ToolCall(path, "write", json.dumps({"path": path, "content": path})), BUILT_IN["write"]
            )
        return "Touched."

    async def close(self):
        pass


class TouchKind(LocalKind):
    def admit(self, app, request):
        definition, driver = (
            AgentDefinition("touch", FrontMatter(provider=DIRECT), ""),
            TouchDriver(request.paths),
        )
        spec = build_spec(definition, driver, Authority(app, definition).permissions(request))
        return Admission(
            kind=self, request=request, spec=TouchSpec(**asdict(spec), paths=request.paths), driver=driver
        )

    def rebuild_driver(self, app, run, spec, tools):
        return TouchDriver(app.ledger.spec_as(TouchSpec, run.id).paths)


@pytest.fixture
def app(project, monkeypatch):
    monkeypatch.setitem(registry.KINDS, "touch", f"{__name__}:TouchKind")
    with AppContext(project.root, project.environ) as app:
        yield app


def submit(app, **flags):
    request = TouchRequest(agent="touch", paths=("a", "b"), **flags)
    return lifecycle.submit(app, lifecycle.admit(app, request), "Touch.")


def test_it_parks_for_approval_continues_from_its_stored_settings_and_is_cancelled(project, app):
    run = asyncio.run(execute(app, submit(app), Attendant()))
    assert (run.kind, run.reason, project.read("a")) == ("touch", "approval", None)
    claimed = decide(app, queries.find_approval(app, run.approval), Verdict(approved=True))
    run = asyncio.run(execute(app, claimed, Attendant()))
    assert (run.reason, project.read("a"), project.read("b")) == ("approval", "a", None)
    assert asyncio.run(lifecycle.cancel(app, run)).state == "cancelled"


def test_it_can_be_queued_for_a_worker(project, app):
    async def work():
        await Worker(app, 1, ended.append, print).run(until_empty=True)

    ended, queued = [], submit(app, queue=True, allow=["write"])
    asyncio.run(work())
    assert [(run.id, run.output) for run in ended] == [(queued.id, "Touched.")]
    assert (project.read("a"), project.read("b")) == ("a", "b")
