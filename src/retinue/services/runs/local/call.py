"""A call with no agent: a run of one step, which passes the gate like any other."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from retinue.core.ports.drivers import Driver
from retinue.core.ports.tools import Tool
from retinue.core.runs.budget import Budget
from retinue.core.runs.run import Run
from retinue.core.runs.spec import AgentDefinition, FrontMatter, RunSpec
from retinue.drivers.registry import DIRECT
from retinue.services.admission.authority import Authority
from retinue.services.admission.drivers import build_driver
from retinue.services.admission.request import RunRequest
from retinue.services.admission.spec import Permissions, build_spec
from retinue.services.context.app import AppContext
from retinue.services.runs.interface import Admission
from retinue.services.runs.local.drift import require_same_tools
from retinue.services.runs.local.kind import LocalKind
from retinue.tools.registry import BUILT_IN

if TYPE_CHECKING:
    from retinue.services.admission.apis import Apis


class CallRequest(RunRequest, frozen=True, kw_only=True):
    """A request to call the one tool in `tools`, which `agent` names. The prompt is its arguments as JSON."""

    kind: ClassVar[str] = "call"

    granted: Sequence[str] = ()
    """Capabilities that the user allowed. Unlike `allow`, they do not make an equal call a different one."""
    generated_apis: "Apis | None" = None
    """The APIs that the tool was made from."""

    def further_choices(self) -> list[object]:
        return []  # The server supplies these, and the client does not choose them.


class CallKind(LocalKind):
    """A call that an outside agent makes through MCP, under the whole of the user's policy."""

    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        assert isinstance(request, CallRequest)
        definition = AgentDefinition(request.agent, FrontMatter(provider=DIRECT), "")
        apis = request.generated_apis
        authority = Authority(app, definition)
        driver = build_driver(app, definition, None, request.tools)
        permissions = self.permissions(app, authority, request)
        app.make_state_folder()
        return Admission(
            kind=self,
            request=request,
            spec=build_spec(definition, driver, permissions, apis=apis.grants if apis else ()),
            driver=driver,
            notes=tuple(authority.notes),
            artifacts=tuple(apis.catalogs.values()) if apis else (),
        )

    def rebuild_driver(self, app: AppContext, run: Run, spec: RunSpec, tools: Sequence[Tool]) -> Driver:
        tool = next(tool for tool in self.tools(app, spec) if tool.spec.name == run.agent)
        driver = build_driver(app, spec.definition, spec.model, [tool])
        require_same_tools(run, spec, driver)
        return driver

    def permissions(self, app: AppContext, authority: Authority, request: CallRequest) -> Permissions:
        """Return what the call may do."""
        budget = Budget(seconds=app.config.budget.seconds)
        return Permissions(policy=authority.policy(request.granted), budget=budget)

    def tools(self, app: AppContext, spec: RunSpec) -> Sequence[Tool]:
        """Return the tools among which a stored run's is found."""
        if not spec.apis:
            return list(BUILT_IN.values())
        from retinue.services.admission.apis import Apis

        return Apis.restore(app, spec.apis).tools(app)
