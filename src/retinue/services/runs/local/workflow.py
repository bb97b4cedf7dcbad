"""The base of every multi-step kind of run: Retinue's own code does the steps, and may ask an agent."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

from msgspec.structs import asdict

from retinue.core.errors import UsageError
from retinue.core.permissions.effects import DELEGATE, Capability, Effect
from retinue.core.permissions.policy import Decision, Policy
from retinue.core.ports.drivers import Driver, RunContext
from retinue.core.ports.tools import Tool
from retinue.core.runs.run import Run
from retinue.core.runs.spec import AgentDefinition, FrontMatter, RunSpec
from retinue.drivers.direct.driver import ModellessDriver
from retinue.drivers.registry import DIRECT
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.authority import Authority
from retinue.services.admission.drivers import build_driver
from retinue.services.admission.preflight import require_route
from retinue.services.admission.request import RunRequest
from retinue.services.admission.spec import build_spec
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.interface import Admission
from retinue.services.runs.lifecycle import admit
from retinue.services.runs.local.kind import LocalKind

Settings = TypeVar("Settings")


class WorkflowSpec(RunSpec, Generic[Settings], frozen=True, kw_only=True):
    """The spec of a multi-step run. It is named after its kind, and `delegates` holds its agents."""

    settings: Settings


class WorkflowKind(LocalKind, Generic[Settings]):
    """A multi-step kind. A subclass supplies `settings_type`, `plan` and `perform`."""

    settings_type: type[Settings]
    """The Struct that is stored with each run, where no later edit of a file can change it."""

    @abstractmethod
    def plan(self, app: AppContext, request: RunRequest) -> Settings:
        """Check a request and return its settings. Whatever can be refused is refused here."""

    @abstractmethod
    async def perform(self, app: AppContext, settings: Settings, ctx: LiveRunContext) -> str:
        """Do the steps, and return the answer or raise `Stop`.

        It starts from the top on every resume, so each step goes through `Steps`, which remembers results.
        """

    def agent_of(self, settings: Settings) -> str | None:
        """Return the agent that `perform` asks through `ctx.start_child`, if any."""
        return None

    def other_agents(self, settings: Settings) -> Sequence[str]:
        """Return any further agents that it may ask, which `plan` has tried."""
        return ()

    def check_agent(self, app: AppContext, agent: Admission) -> None:
        """Refuse an agent that could be asked, but could not do this kind's job."""

    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        settings = self.plan(app, request)
        definition = AgentDefinition(request.kind, FrontMatter(provider=DIRECT), "")
        authority = Authority(app, definition, request.parent)
        permissions = authority.permissions(request)
        agent, agent_driver = self.agent_of(settings), None
        if agent:
            trial = try_agent(app, agent, request, permissions.policy)
            agent_driver = trial.require_driver(f"a {request.kind}")
            self.check_agent(app, trial)
        driver = self._driver(app, settings, agent_driver)
        delegates = tuple(filter(None, [agent, *self.other_agents(settings)]))
        spec = build_spec(definition, driver, permissions, delegates=delegates)
        app.make_state_folder()
        return Admission(
            kind=self,
            request=request,
            spec=WorkflowSpec(**asdict(spec), settings=settings),
            driver=driver,
            notes=tuple(authority.notes),
        )

    def rebuild_driver(self, app: AppContext, run: Run, spec: RunSpec, tools: Sequence[Tool]) -> Driver:
        settings = app.ledger.spec_as(WorkflowSpec[self.settings_type], run.id).settings  # type: ignore[name-defined]
        agent_driver = None
        if agent := self.agent_of(settings):
            # A process that could not ask the agent, as when it has no key, must not take the run.
            agents = AgentRegistry(app, app.workspace, with_team=False)
            definition = agents.load(agents.find(agent))
            agent_driver = build_driver(app, definition, spec.model, ())
            require_route(definition.settings.provider, agent_driver)
        return self._driver(app, settings, agent_driver)

    def _driver(self, app: AppContext, settings: Settings, agent: Driver | None) -> Driver:
        """The agent's driver is only inspected, since each child run builds its own."""
        driver = _WorkflowDriver(partial(self.perform, app, settings))
        driver.model = agent.model if agent else driver.model
        driver.may_block_on_approval = bool(
            self.other_agents(settings) or (agent and agent.may_block_on_approval)
        )
        return driver


class _WorkflowDriver(ModellessDriver):
    def __init__(self, perform: Callable[[LiveRunContext], Awaitable[str]]) -> None:
        self._perform = perform

    async def perform(self, ctx: RunContext) -> str:
        assert isinstance(ctx, LiveRunContext)
        return await self._perform(ctx)


def try_agent(app: AppContext, agent: str, request: RunRequest, policy: Policy) -> Admission:
    """Admit a request to the workflow's agent as a trial, so that a problem shows before any step is done."""
    if agent == request.kind:
        message = f"A {request.kind} cannot ask an agent that is called `{agent}`."
        raise UsageError("bad_usage", message, "Rename it.")
    trial = RunRequest(
        agent=agent,
        model=request.model,
        fallback=request.fallback,
        allow=request.allow,
        apis=request.apis,
        budget=request.budget,
        unattended=request.unattended,
        worktree=request.worktree,
        remote=request.remote,
        policy=request.policy,
    )
    admission = admit(app, trial)
    decision = policy.decide(Effect(DELEGATE, "", (Capability.DELEGATE,)))
    if decision is Decision.DENY or (decision is Decision.ASK and request.unattended):
        message = f"The policy does not allow `delegate`, so `{agent}` cannot be asked."
        raise UsageError("denied", message, "Allow it, or name no agent.")
    return admission
