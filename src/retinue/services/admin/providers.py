"""Checks whether each provider is ready, by starting it without sending a prompt."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from retinue.core.errors import NotFoundError, UsageError, suggest
from retinue.core.ports.providers import Capabilities, Profile
from retinue.core.ports.readiness import Blocker, Evidence, Observed, readiness_blockers
from retinue.core.runs.spec import AgentDefinition, FrontMatter
from retinue.core.runs.usage import Payer
from retinue.drivers.registry import DIRECT
from retinue.services.admission.drivers import build_driver, default_model
from retinue.services.context.app import AppContext
from retinue.services.context.sandboxes import workspace_sandboxes


class Readiness(Struct, frozen=True):
    id: str
    title: str
    ready: bool
    version: str | None
    payer: Payer | None
    """What a ready program's requests are charged to."""
    blockers: tuple[Blocker, ...]
    capabilities: Capabilities


async def probe_providers(app: AppContext, names: Sequence[str] = ()) -> list[Readiness]:
    """Return the readiness of the named providers, or of all of them."""
    known = {name: profile for name, profile in app.providers.items() if name != DIRECT}
    for name in names:
        if name not in known:
            raise NotFoundError("provider_not_found", f"There is no provider `{name}`.", suggest(name, known))
    return await asyncio.gather(*(_examine(app, known[name]) for name in names or known))


async def _examine(app: AppContext, profile: Profile) -> Readiness:
    definition = AgentDefinition(profile.id, FrontMatter(provider=profile.id), "")
    try:
        driver = build_driver(app, definition, default_model(app, profile), ())
        evidence = await driver.examine(app.workspace.root, workspace_sandboxes(app))
    except UsageError as error:
        present, lacking = Observed(True), Observed(False, error.message, error.hint)
        evidence = Evidence(
            provider=profile.id,
            installed=present,
            identity_verified=present,
            transport_ready=present,
            permission_ready=lacking,
        )
    blockers = readiness_blockers(profile.id, evidence)
    payer = None if blockers else evidence.payer
    return Readiness(
        profile.id, profile.title, not blockers, evidence.version, payer, blockers, profile.capabilities
    )
