"""No real process can be made to survive SIGKILL here, so a driver stands in that says one did."""

import asyncio

from retinue.core.ports.drivers import Attendant
from retinue.core.runs.run import Reason, Stop
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.execute import execute
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.lifecycle import admit, cancel, submit


class Unstoppable:
    def __init__(self):
        self.working = asyncio.Event()

    async def perform(self, _):
        try:
            self.working.set()
            await asyncio.Event().wait()
        finally:
            raise Stop(Reason.RECONCILIATION, "It is still there.")


def test_a_cancel_that_fails_parks_the_run_and_a_second_one_ends_it(project):
    async def scenario(app):
        claim, driver = submit(app, admit(app, RunRequest(agent="scout")), "Go.").claim, Unstoppable()
        executing = asyncio.create_task(execute(app, ClaimedRun(claim, driver), Attendant()))
        await driver.working.wait()
        parked = await cancel(app, app.ledger.run(claim.run))
        await executing
        return parked, await cancel(app, parked)

    with AppContext(project.root, project.environ) as app:
        parked, ended = asyncio.run(scenario(app))
    assert (parked.state, parked.reason, ended.state) == ("waiting", "reconciliation", "cancelled")
