"""The usual kind of run: one request to an agent."""

from collections.abc import Sequence

from msgspec.structs import replace

from retinue.core.errors import ConflictError
from retinue.core.ports.drivers import Driver
from retinue.core.ports.tools import Tool
from retinue.core.runs.run import Run, short
from retinue.core.runs.spec import RunSpec
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.drivers import build_driver
from retinue.services.admission.fallback import fallback_driver, is_agent, require_delegation
from retinue.services.admission.preflight import require_capable, require_measurable, require_route
from retinue.services.admission.request import RunRequest
from retinue.services.admission.resolution import ResolvedAgent
from retinue.services.admission.skills.tool import skill_tools
from retinue.services.admission.spec import without_secrets
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted
from retinue.services.runs.interface import Admission
from retinue.services.runs.local.drift import (
    require_same_definition,
    require_same_tools,
)
from retinue.services.runs.local.kind import LocalKind


class AgentKind(LocalKind):
    def is_movable(self, request: RunRequest) -> bool:
        return True

    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        resolved = ResolvedAgent(app, request)
        spec, driver = resolved.spec, resolved.driver
        if not request.remote:  # A worker needs the key or the program, and this host does not.
            require_route(resolved.profile.id, driver)
        app.make_state_folder()
        require_capable(resolved.profile, spec, request.continues)
        ancestry = request.parent.ancestry if request.parent else []
        require_measurable(resolved.profile, driver, [spec.budget, *(each.spec.budget for each in ancestry)])
        if spec.fallback and not request.parent:
            self._try_fallback(app, request, spec, driver)
        return Admission(
            kind=self,
            request=request,
            spec=spec,
            driver=driver,
            notes=tuple(resolved.notes),
            artifacts=resolved.artifacts,
        )

    def _try_fallback(self, app: AppContext, request: RunRequest, spec: RunSpec, driver: Driver) -> None:
        if is_agent(app, spec.fallback):
            require_delegation(spec)
            self.admit(
                app,
                replace(request, agent=spec.fallback, model=None, fallback=None, tools=(), continues=None),
            )
            return
        other, profile = (
            fallback_driver(app, driver, spec.fallback),
            app.providers[spec.definition.settings.provider],
        )
        if not request.remote:
            require_route(profile.id, other)
        require_measurable(profile, other, [spec.budget])

    def preview(self, app: AppContext, request: RunRequest, prompt: str) -> bytes:
        resolved = ResolvedAgent(app, request)
        return resolved.driver.preview(resolved.spec, prompt)

    def require_unchanged(self, app: AppContext, run: Run, spec: RunSpec) -> None:
        agents = AgentRegistry(app, app.workspace, with_team=False)
        definition = agents.load(agents.find(run.agent))
        stored = replace(spec, definition=without_secrets(app, spec.definition))
        require_same_definition(run, stored, without_secrets(app, definition))

    def rebuild_driver(self, app: AppContext, run: Run, spec: RunSpec, tools: Sequence[Tool]) -> Driver:
        workspace, apis = app.workspace, None
        if spec.apis:
            from retinue.services.admission.apis import Apis

            apis = Apis.restore(app, spec.apis)
        tools = [*tools, *skill_tools(app, workspace, spec.tools)]
        driver = build_driver(app, spec.definition, spec.model, tools, apis)
        require_same_tools(run, spec, driver)
        profile = app.providers[run.provider]
        if profile.is_external and spec.trusted and not is_trusted(app, workspace, profile):
            # It would load the repository's hooks and servers as they are now.
            name = short(run.id)
            message = f"The workspace is not trusted as it stands, and it was when run {name} began."
            hint = f"Look at what changed, then run `retinue trust` there and `retinue resume {name}`."
            raise ConflictError("trust_lapsed", message, hint)
        require_route(run.provider, driver)
        return driver
