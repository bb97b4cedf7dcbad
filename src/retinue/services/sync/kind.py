"""A sync as a kind of run."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import asdict

from retinue.config.repository import RepositoryConfig
from retinue.core.digests import digest_of
from retinue.core.errors import UsageError
from retinue.core.permissions.effects import DELEGATE, Capability, Effect
from retinue.core.permissions.policy import Decision, Policy
from retinue.core.permissions.rules import parse_rule
from retinue.core.ports.drivers import Driver, RunContext
from retinue.core.ports.readiness import Evidence, Observed, readiness_blockers
from retinue.core.ports.tools import Tool
from retinue.core.runs.run import Run
from retinue.core.runs.spec import AgentDefinition, FrontMatter, RunSpec
from retinue.core.runs.transcript import ToolSpec
from retinue.drivers.registry import DIRECT
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.authority import Authority
from retinue.services.admission.drivers import build_driver
from retinue.services.admission.preflight import require_route
from retinue.services.admission.request import RunRequest
from retinue.services.admission.spec import build_spec
from retinue.services.codegen.generation import workspace_targets
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.runs.interface import Admission
from retinue.services.runs.lifecycle import admit
from retinue.services.runs.local.kind import LocalKind
from retinue.services.sync.committing import require_committable
from retinue.services.sync.generated.protected_files import ProtectedFiles
from retinue.services.sync.git import Git
from retinue.services.sync.spec import SYNC, ApiPaths, SyncRequest, SyncSettings, SyncSpec
from retinue.services.sync.workflow import SyncWorkflow


class SyncDriver:
    """The driver of a sync's run. It is not in `drivers`, since it is built from services."""

    tools: tuple[ToolSpec, ...] = ()

    def __init__(self, app: AppContext, settings: SyncSettings, fixer: Driver | None) -> None:
        """`fixer` is only inspected. Each child run has a driver of its own."""
        self._app = app
        self._settings = settings
        self.model = fixer.model if fixer else "none"
        self.may_block_on_approval = bool(fixer and fixer.may_block_on_approval)

    def measures(self, limit: str) -> bool:
        return True

    def evidence(self) -> Evidence:
        return Evidence(provider=DIRECT, installed=Observed(True), has_route=Observed(True))

    async def examine(self, root: Path) -> Evidence:
        return self.evidence()

    def preview(self, spec: RunSpec, prompt: str) -> bytes:
        return prompt.encode()

    async def perform(self, ctx: RunContext) -> str:
        return await SyncWorkflow(self._app, ctx, self._settings).run()

    async def close(self) -> None:
        pass


class SyncKind(LocalKind):
    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        """Validate a sync, so that any refusal comes before anything is regenerated."""
        assert isinstance(request, SyncRequest)
        require_outside_run(app, "start a sync")
        root, options = app.workspace.root, request.options
        workspace_targets(root, app.environ, maps=False, options={})
        if options.commit:
            require_committable(Git(root, app.environ))
        definition = AgentDefinition(SYNC, FrontMatter(provider=DIRECT), "")
        authority = Authority(app, definition)
        permissions = authority.permissions(request)
        config = RepositoryConfig.load(app.workspace)
        paths = tuple(ApiPaths(api.source, api.output) for api in config.apis.values())
        if options.report and os.path.exists(options.report):
            _require_unprotected(root, options.report, paths)
        fixer = _admit_fixer(app, options.agent, request, permissions.policy) if options.agent else None
        settings = SyncSettings(
            options=options,
            apis=tuple(request.apis),
            checks={name: app.secrets.hide(command) for name, command in config.checks.items()},
            paths=tuple(ApiPaths(app.secrets.hide(each.source), each.output) for each in paths),
            apis_digest=digest_of(config.apis),
        )
        driver = SyncDriver(app, settings, fixer)
        spec = build_spec(
            definition, driver, permissions, delegates=(options.agent,) if options.agent else ()
        )
        app.make_state_folder()
        return Admission(
            kind=self,
            request=request,
            spec=SyncSpec(**asdict(spec), settings=settings),
            driver=driver,
            notes=tuple(authority.notes),
        )

    def rebuild_driver(self, app: AppContext, run: Run, spec: RunSpec, tools: Sequence[Tool]) -> Driver:
        app = app.at(app.workspace_of(run))
        settings, fixer = app.ledger.spec_as(SyncSpec, run.id).settings, None
        if agent := settings.options.agent:
            # A process that could not ask the agent, as when it has no key, must not take the run.
            agents = AgentRegistry(app, app.workspace, with_team=False)
            definition = agents.load(agents.find(agent))
            fixer = build_driver(app, definition, spec.model, ())
            require_route(definition.settings.provider, fixer)
        return SyncDriver(app, settings, fixer)


def report_path(given: str) -> str:
    """Validate the file for `--report`, and return its absolute path for any process that resumes the run."""
    path = Path(os.path.realpath(given))
    folder = next(each for each in path.parents if os.path.lexists(each))
    if not given.isprintable():
        problem = "its name is not plain text"
    elif given.endswith(os.sep) or (os.path.exists(given or os.curdir) and not os.path.isfile(given)):
        problem = "that is not a file"
    elif not (folder.is_dir() and os.access(folder, os.W_OK)):
        problem = f"{folder} is not a folder that you can write to"
    else:
        return str(path)
    hint = "Name a file. `--markdown` and `--json` print the report."
    raise UsageError("bad_usage", f"The report cannot go to {given!a}: {problem}.", hint)


def _require_unprotected(root: Path, report: str, api_paths: Sequence[ApiPaths]) -> None:
    """Raise if the report would overwrite a protected file."""
    path = os.path.relpath(report, root)
    if path in ProtectedFiles.find(root, api_paths):
        message = f"The report cannot go to {path}: code is generated from that file, or into it."
        raise UsageError("bad_usage", message, "Name another file.")


def _require_write_access(agent: str, policy: Policy, *, unattended: bool) -> None:
    decision = policy.decisions[Capability.WRITE]
    if decision is Decision.DENY:
        message = f"The policy denies `write` to `{agent}`, so it cannot fix anything."
        raise UsageError("denied", message, "Name another agent, or leave out --fix.")
    has_rule = any(parse_rule(rule).subject in (Capability.WRITE, "tool") for rule in policy.allow)
    if decision is Decision.ASK and unattended and not has_rule:
        message = f"With --unattended, nobody can approve the edits of `{agent}`."
        raise UsageError("denied", message, "Add `--allow write`, or leave out --fix.")


def _admit_fixer(app: AppContext, agent: str, sync: SyncRequest, policy: Policy) -> Driver:
    """Check that the agent could be asked to fix the code, and return its driver."""
    if agent == SYNC:
        raise UsageError("bad_usage", f"A sync cannot ask an agent that is called `{SYNC}`.", "Rename it.")
    request = RunRequest(
        agent=agent,
        model=sync.model,
        allow=sync.allow,
        apis=sync.apis,
        budget=sync.budget,
        unattended=sync.unattended,
        worktree=sync.worktree,
    )
    fixer = admit(app, request)
    driver = fixer.require_driver("a sync")
    decision = policy.decide(Effect(DELEGATE, "", (Capability.DELEGATE,)))
    if decision is Decision.DENY or (decision is Decision.ASK and request.unattended):
        message = f"The policy does not allow `delegate`, so `{request.agent}` cannot be asked."
        raise UsageError("denied", message, "Allow it, or leave out --fix.")
    _require_write_access(request.agent, fixer.spec.policy, unattended=request.unattended)
    profile = app.providers[fixer.spec.definition.settings.provider]
    if profile.is_external:  # Only starting the program shows that it is signed in and recent enough.
        for blocker in readiness_blockers(profile.id, asyncio.run(driver.examine(app.workspace.root))):
            raise UsageError("provider_unavailable", blocker.detail, blocker.hint)
    return driver
