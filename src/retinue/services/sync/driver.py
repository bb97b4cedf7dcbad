"""The driver of a sync's run. It lives among the services, since it is made of them."""

from pathlib import Path
from typing import Self

from retinue.core.ports.drivers import Driver, Execution
from retinue.core.ports.readiness import Evidence, Finding
from retinue.core.runs.spec import Mandate
from retinue.core.runs.transcript import ToolSpec
from retinue.drivers.registry import DIRECT
from retinue.services.admission.agents import Roster
from retinue.services.admission.preflight import require_route
from retinue.services.admission.review import build_driver
from retinue.services.context.app import Site
from retinue.services.sync.spec import Order
from retinue.services.sync.workflow import Course


class SyncDriver:
    tools: tuple[ToolSpec, ...] = ()

    def __init__(self, site: Site, fixer: Driver | None) -> None:
        """`fixer` is only looked at. Each child run has a driver of its own."""
        self._site = site
        self.model = fixer.model if fixer else "none"
        self.holds = bool(fixer and fixer.holds)

    @classmethod
    def restore(cls, site: Site, mandate: Mandate) -> Self:
        """A process that could not ask the agent, as for want of a key, does not take the run up."""
        if not (agent := Order.of(mandate).wishes.agent):
            return cls(site, None)
        roster = Roster(site, site.workspace, with_team=False)
        definition = roster.load(roster.find(agent))
        fixer = build_driver(site, definition, mandate.model, ())
        require_route(definition.settings.provider, fixer)
        return cls(site, fixer)

    def measures(self, limit: str) -> bool:
        return True

    def evidence(self) -> Evidence:
        return Evidence(provider=DIRECT, installed=Finding(True), has_route=Finding(True))

    async def examine(self, root: Path) -> Evidence:
        return self.evidence()

    def preview(self, mandate: Mandate, prompt: str) -> bytes:
        return mandate.instructions.encode()

    async def perform(self, execution: Execution) -> str:
        return await Course(self._site, execution).run()

    async def close(self) -> None:
        pass
