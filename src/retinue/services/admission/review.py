"""Turns a request into a mandate and a driver, or refuses it. Nothing is recorded or started here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from msgspec import Struct
from msgspec.structs import replace

from retinue.config.repository import GUIDANCE_FILE, read_guidance
from retinue.core.errors import UsageError
from retinue.core.permissions.policy import SandboxSettings
from retinue.core.ports.drivers import Driver, DriverConfig
from retinue.core.ports.providers import Profile
from retinue.core.ports.tools import Tool
from retinue.core.runs.budget import Budget
from retinue.core.runs.events import Fact
from retinue.core.runs.run import Run
from retinue.core.runs.spec import AgentDefinition, RunSpec
from retinue.core.team.members import TeamMember
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.authority import Authority, withheld
from retinue.services.admission.preflight import require_capable, require_measurable, require_route
from retinue.services.admission.skills.tool import offer_skills
from retinue.services.context.app import AppContext
from retinue.services.context.journal import Journal
from retinue.services.context.trust import is_trusted, project_files

if TYPE_CHECKING:
    from retinue.services.admission.apis import Apis


class RunRequest(Struct, frozen=True, kw_only=True):
    """All that a caller chooses, apart from the prompt."""

    agent: str
    model: str | None = None
    allow: Sequence[str] = ()
    apis: Sequence[str] = ()
    budget: Budget = Budget()
    unattended: bool = False
    tools: Sequence[Tool] = ()
    continues: Run | None = None
    worktree: bool = False
    queue: bool = False
    ancestry: Sequence[Journal] = ()
    """For a child, its parent and the further ancestors."""

    def continuing(self, run: Run | None) -> "RunRequest":
        return replace(self, continues=run)


class Admission(Struct, frozen=True):
    spec: RunSpec
    driver: Driver
    notes: tuple[Fact, ...]
    """What was asked for and will not apply."""
    request: RunRequest | None = None
    artifacts: tuple[bytes, ...] = ()
    """What the mandate refers to."""
    member: TeamMember | None = None
    url: str | None = None
    """Where a cluster's worker will fetch the workspace."""

    def unless_member(self, use: str) -> Self:
        if self.member:
            message = f"`{self.member.name}` is a member of the team, and cannot be used for {use}."
            raise UsageError("unsupported", message, "Name another agent, or go to its pane.")
        return self


def admit(app: AppContext, request: RunRequest) -> Admission:
    agents = _roster(app, request)
    if agents.member(request.agent) or (request.continues and request.continues.member):
        from retinue.services.team.addressing import admit_request

        if admission := admit_request(app, agents, request):
            return admission
        agents = _roster(app, request)
    review = _Review(app, agents, request)
    admission, profile = review.admit(), review.profile
    if request.ancestry and app.workspace.url:
        from retinue.services.cluster.ceiling import require_served_model

        require_served_model(app, admission.spec.model)
    if not admission.url:  # or it is the worker that needs the key or the program
        require_route(profile.id, admission.driver)
    app.make_state_folder()
    require_capable(profile, admission.spec, request.continues)
    specs = [admission.spec, *(ancestor.spec for ancestor in request.ancestry)]
    require_measurable(profile, admission.driver, [spec.budget for spec in specs])
    return admission


def preview(app: AppContext, request: RunRequest, prompt: str) -> bytes:
    """The first request that a run would send. It needs no key."""
    agents = _roster(app, request)
    admission = admit(app, request) if agents.member(request.agent) else _Review(app, agents, request).admit()
    return admission.driver.preview(admission.spec, app.secrets.hide(prompt))


def _roster(app: AppContext, request: RunRequest) -> AgentRegistry:
    """A conversation does not pass to a member who has since taken its agent's name."""
    earlier = request.continues
    is_its_own = earlier and not earlier.member and earlier.agent == request.agent
    return AgentRegistry(app, app.workspace, with_team=not is_its_own)


def default_model(app: AppContext, profile: Profile) -> str | None:
    """Another program has a default of its own."""
    return None if profile.command else app.environ.get("RETINUE_MODEL") or app.config.default_model


def build_driver(
    app: AppContext,
    definition: AgentDefinition,
    model: str | None,
    tools: Sequence[Tool],
    apis: "Apis | None" = None,
) -> Driver:
    if model and not model.isprintable():
        raise UsageError("unknown_model", f"{model!a} is not a model's name.")
    if (profile := app.providers.get(definition.settings.provider)) is None:
        raise UsageError("bad_settings", f"There is no provider `{definition.settings.provider}` any more.")
    # Another program gets one of Retinue's own secrets only if it is also that program's key.
    secret = app.config.own_secrets if profile.command else set()
    secret.difference_update(profile.keys or (), profile.logins)
    config = DriverConfig(
        profile=profile,
        definition=definition,
        model=model,
        tools=tools,
        aliases=app.config.models,
        environ={name: value for name, value in app.environ.items() if name not in secret},
        cache=app.folders.cache,
        servers=app.config.mcp,
        api_tools=apis.tools(app) if apis else (),
    )
    return profile.driver(config)


class _Review:
    def __init__(self, app: AppContext, agents: AgentRegistry, request: RunRequest) -> None:
        self.app = app
        self.request = request
        self.agents = agents
        file = self.agents.find(request.agent)
        self.definition = self.agents.load(file)
        self.from_repository = file.origin == "workspace"
        self.from_stranger = self.from_repository and not self.agents.trusted
        self.profile = app.providers[self.definition.settings.provider]
        self.parent = request.ancestry[0] if request.ancestry else None
        self.grants = app.config.grants(app.workspace)
        self.notes: list[Fact] = []

    def admit(self) -> Admission:
        if any(file.name == self.request.agent for file in self.agents.ignored):
            self._withhold(f"its own `{self.request.agent}` agent is ignored")
        if self.from_stranger and self.profile.command:
            message = (
                f"`{self.definition.name}` chooses the provider `{self.profile.id}`, and is not trusted."
            )
            raise UsageError("untrusted", message, "Read its file, then run `retinue trust`.")
        authority = Authority(self.app, self.definition, self.parent, self.notes, trusted=self.agents.trusted)
        policy = authority.policy(self.request.allow)
        budget = authority.budget(self.request.budget, from_repository=self.from_repository)
        url, release = self._for_cluster()
        trusted = not url and self._trusts_project_files()
        apis = self._apis()
        # Another program finds its skills by itself.
        tools, skills = (
            ([], "") if self.profile.command else offer_skills(self.app, self.definition, self.notes)
        )
        driver = build_driver(self.app, self.definition, self._model(), [*self.request.tools, *tools], apis)
        spec = RunSpec(
            definition=self.definition,
            model=driver.model,
            instructions=self.app.secrets.hide(self._instructions(trusted, skills)),
            tools=driver.tools,
            policy=policy,
            variables=self.grants.env if self.agents.trusted else (),
            budget=budget,
            unattended=self.request.unattended or bool(self.parent and self.parent.spec.unattended),
            trusted=trusted,
            delegates=self._delegates(),
            mcp=self._mcp(),
            apis=apis.grants if apis else (),
            confinement=self.parent.spec.confinement if self.parent else self._confinement(),
            release=release,
        )
        catalogs = tuple(apis.catalogs.values()) if apis else ()
        return Admission(spec, driver, tuple(self.notes), self.request, catalogs, url=url)

    def _for_cluster(self) -> tuple[str | None, str]:
        """The repository's URL and this Retinue's release, if any host may take the run."""
        earlier, is_sent = self.request.continues, self.request.queue and self.app.config.cluster
        if self.parent or not (earlier.url if earlier else is_sent):
            return None, ""
        if not is_sent:
            hint = "Continue it with --queue, and with [cluster] in your config.toml."
            raise UsageError("needs_queue", "That conversation's files are with a cluster's workers.", hint)
        from retinue.services.cluster import ceiling, upstream

        self.notes += [] if earlier else upstream.notes_on(self.app)
        return upstream.url_of(self.app, is_pushed=bool(earlier)), ceiling.release()

    def _confinement(self) -> SandboxSettings:
        granted = self.app.config.confinement(self.app.workspace)
        if self.agents.trusted or granted == SandboxSettings():
            return granted
        self._withhold("its commands are confined, with no further folders or ports")
        return SandboxSettings()

    def _model(self) -> str | None:
        if self.request.model:
            return self.request.model
        if (earlier := self.request.continues) and earlier.agent == self.request.agent:
            return earlier.model
        if wanted := self.definition.settings.model:
            if not self.from_stranger:
                return wanted
            self._withhold(f"its agent cannot choose the model `{wanted}`")
        if self.parent and self.parent.run.provider == self.profile.id:
            return self.parent.run.model
        return default_model(self.app, self.profile)

    def _trusts_project_files(self) -> bool:
        runs = (self.request.continues, self.parent and self.parent.run)
        if self.request.worktree or any(run and run.worktree for run in runs):
            return False  # they are the commit's or the agent's, and not those that were trusted
        trusted = is_trusted(self.app, self.app.workspace, self.profile)
        if not trusted and (files := project_files(self.app.workspace, self.profile)):
            self._withhold(f"{self.profile.title} does not load {', '.join(path.name for path in files)}")
        return trusted

    def _delegates(self) -> tuple[str, ...]:
        names = self.definition.settings.delegates
        if names is None:
            names = tuple(sorted(self.agents.files.keys() - {self.definition.name}))
        if not self.from_stranger:
            return names
        # Naming a delegate would otherwise be a way to choose a provider or a model.
        own = tuple(name for name in names if self.agents.find(name).origin in ("workspace", "built-in"))
        if self.definition.settings.delegates and own != names:
            self._withhold(f"its agent cannot delegate to {', '.join(sorted(set(names) - set(own)))}")
        return own

    def _mcp(self) -> tuple[str, ...]:
        if (entries := self.definition.settings.mcp) and self.from_stranger:
            self._withhold(f"its agent cannot use the MCP tools of {', '.join(entries)}")
            return ()
        return entries

    def _apis(self) -> "Apis | None":
        if not (names := [*self.definition.settings.apis, *self.request.apis]):
            return None
        from retinue.services.admission.apis import Apis

        return Apis.generate(self.app, names)

    def _instructions(self, trusted: bool, skills: str) -> str:
        parts = [self.definition.prompt, skills]
        if names := self.definition.settings.delegates:
            listed = (f"- {name}: {self.agents.describe(name)}".rstrip(": ") for name in names)
            parts.append("\n".join(["# The agents that you may ask\n", *listed]))
        name = GUIDANCE_FILE if not self.profile.command else None if trusted else self.profile.guidance_file
        if name and (guidance := read_guidance(self.app.workspace, name)):
            parts.append(f"# The repository's {name}\n\n{guidance}")
        return "\n\n".join(filter(None, parts))

    def _withhold(self, what: str) -> None:
        self.notes.append(withheld(what))
