"""A task as a kind of run: what is refused at the start, and what is frozen."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from retinue.config.repository import RepositoryConfig, check_argv
from retinue.config.workspace import SETTINGS_FILE
from retinue.core.errors import ConflictError, RetinueError, UsageError
from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import Decision
from retinue.core.runs.events import Noted
from retinue.core.runs.run import CONTEST, TASK, Run, Worktree, short
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.context.checkout import Checkout
from retinue.services.context.journal import Journal
from retinue.services.context.worktrees import plan_worktree
from retinue.services.fixing.checks import decision_on
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.interface import Admission
from retinue.services.runs.local.workflow import WorkflowKind, WorkflowSpec, try_agent
from retinue.services.tasks import limits, records
from retinue.services.tasks.branch import commits_of
from retinue.services.tasks.clean_checks import CleanCheckout
from retinue.services.tasks.commits import Commits
from retinue.services.tasks.landing import is_rebasing
from retinue.services.tasks.review import VERDICT, is_confined, reviewer_request
from retinue.services.tasks.spec import GRANTED, TaskRequest, TaskSettings
from retinue.services.tasks.workflow import TaskWorkflow
from retinue.system.threads import run_to_completion

_Request = TypeVar("_Request", bound=RunRequest)


class TaskKind(WorkflowKind[TaskSettings]):
    settings_type = TaskSettings

    def is_movable(self, request: RunRequest) -> bool:
        """What lands, or builds on this host's branches, stays here."""
        assert isinstance(request, TaskRequest)
        return not (request.options.land or request.options.base or request.options.after)

    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        assert isinstance(request, TaskRequest)
        admission = super().admit(
            app, with_grants(app, replace(request, worktree=True), request.options.agents)
        )
        spec = admission.spec
        assert isinstance(spec, WorkflowSpec)
        settings: TaskSettings = spec.settings
        for command in (*settings.setup, *settings.checks.values()):
            if decision_on(command, spec.policy) is Decision.DENY:
                raise UsageError("denied", f"The policy denies `{command}`, so nothing could be verified.")
        if settings.review:
            asked = reviewer_request(app, settings.review, VERDICT, spec.budget)
            trial = replace(request, model=None, fallback=None, apis=(), policy=asked.policy)
            try_agent(app, settings.review, trial, spec.policy).require_driver("a review")
        if request.remote:  # A worker has not got this user's choice of model.
            admission = replace(admission, spec=replace(spec, settings=replace(settings, model=spec.model)))
        is_new = not (request.parent or request.remote or settings.earlier or settings.landing)
        return replace(admission, notes=(*admission.notes, *(uncommitted_note(app) if is_new else ())))

    def plan(self, app: AppContext, request: RunRequest) -> TaskSettings:
        assert isinstance(request, TaskRequest)
        options, earlier, commits = request.options, request.continues, commits_of(app)
        config = RepositoryConfig.load(app.workspace)
        if options.attempts is not None and not 1 <= options.attempts <= limits.MOST_ATTEMPTS:
            raise UsageError("bad_usage", f"A task has 1 to {limits.MOST_ATTEMPTS} attempts.")
        if not request.parent:
            require_outside_run(app, "start a task")
            require_settled(app, commits)
        if earlier:
            settings = _continued(app, request, earlier)
        else:
            base, target = base_and_target(commits, options.base)
            settings = TaskSettings(
                agent=options.agent,
                model=request.model,
                apis=tuple(request.apis),
                checks={},
                setup=tuple(map(app.secrets.hide, config.worktree.commands)),
                attempts=options.attempts or limits.DEFAULT_ATTEMPTS,
                review=options.review,
                base=base,
                target=request.target or target,
                after=tuple(_dependency(app, each) for each in options.after),
                land=options.land,
                entry=request.entry,
                landing=request.landing,
                earlier=None,
            )
        settings = replace(settings, checks=_checks(app, config.checks | settings.checks, options.checks))
        if request.landing and request.landing.adopts:
            from retinue.services.tasks.adoption import adopted

            settings = adopted(app, commits, settings, app.reader.run(request.landing.adopts))
        if settings.land:
            _require_landable(app, commits, settings)
        return settings

    def agent_of(self, settings: TaskSettings) -> str:
        return settings.agent

    def check_agent(self, app: AppContext, agent: Admission) -> None:
        if agent.spec.policy.decisions[Capability.WRITE] is Decision.DENY:
            message = f"The policy denies `write` to `{agent.request.agent}`, so it cannot do a task."
            raise UsageError("denied", message, "Name another agent.")

    def other_agents(self, settings: TaskSettings) -> Sequence[str]:
        return [settings.review] if settings.review else []

    def choose_worktree(self, app: AppContext, admission: Admission, run: str) -> Worktree:
        earlier, spec = admission.request.continues, admission.spec
        assert isinstance(spec, WorkflowSpec)
        worktree = earlier.worktree if earlier and earlier.worktree else plan_worktree(app, run)
        return replace(worktree, base=spec.settings.base)

    async def after_execution(self, journal: Journal, checkout: Checkout) -> None:
        """Free the folder of a task that has landed. Its branch stays, for `show` and `--continue`."""
        if journal.is_worktree_committed and records.report_of(journal.app, journal.run).landed:
            with suppress(RetinueError):
                await run_to_completion(checkout.free)

    def clean_up(self, journal: Journal) -> None:
        with suppress(RetinueError):
            CleanCheckout(journal.app, journal.run).remove()

    async def perform(self, app: AppContext, settings: TaskSettings, ctx: LiveRunContext) -> str:
        return await TaskWorkflow(app, ctx, settings).run()


def with_grants(app: AppContext, request: _Request, agents: Iterable[str]) -> _Request:
    """Return a request that may write and run commands. Outside a sandbox, commands need `--allow exec`."""
    granted = GRANTED if is_confined(app, agents) else (Capability.WRITE,)
    return replace(request, allow=(*request.allow, *granted))


def require_settled(app: AppContext, commits: Commits) -> None:
    """Refuse a workspace that has no commit to start from, or is in the middle of a rebase."""
    plan_worktree(app, "")
    if is_rebasing(commits.git.folder):
        raise ConflictError("busy", f"A rebase is under way in {commits.git.folder}.", "Finish or abort it.")


def base_and_target(commits: Commits, name: str | None) -> tuple[str, str | None]:
    """Return the commit to start from, and the branch to land on: the named one, or else the current one."""
    if name and (tip := commits.tip_of(name)):
        return tip, name
    if not (base := commits.resolve("HEAD" if name is None else name)):
        raise UsageError("bad_usage", f"There is no commit or branch `{name}` to start from.")
    return base, commits.git.line("branch", "--show-current") or None


def uncommitted_note(app: AppContext) -> list[Noted]:
    changed = commits_of(app).git.line("status", "--porcelain", "--untracked-files=no")
    return [Noted("It starts from the last commit, without your uncommitted changes.")] if changed else []


def _continued(app: AppContext, request: TaskRequest, earlier: Run) -> TaskSettings:
    options = request.options
    if earlier.kind != TASK or not earlier.worktree:
        raise UsageError("bad_usage", f"Run {short(earlier.id)} is not a task.")
    if options.base or options.after:
        raise UsageError(
            "bad_usage", "A task that is continued keeps its base.", "Leave out --base and --after."
        )
    before, report = records.settings_of(app, earlier), records.report_of(app, earlier)
    is_same_agent = options.agent == before.agent
    commits = commits_of(app)
    target = before.target or base_and_target(commits, None)[1]
    tip = commits.tip_of(earlier.worktree.branch) or report.commit
    is_on_target = tip and target and commits.contains(f"refs/heads/{target}", tip)
    chosen: dict[str, Any] = {
        "agent": options.agent,
        "model": request.model or (before.model if is_same_agent else None),
        "apis": tuple(request.apis) or before.apis,
        "attempts": options.attempts or before.attempts,
        "review": options.review or before.review,
        "base": tip if is_on_target else earlier.worktree.base,
        "target": target,
        "land": options.land,
        "landing": request.landing,
        "earlier": earlier.id,
        "adopted": None,
    }
    return TaskSettings(**asdict(before) | chosen)


def _dependency(app: AppContext, reference: str) -> str:
    run = app.find_run(reference)
    if run.kind not in (TASK, CONTEST) or run.is_remote or run.workspace != app.workspace.id:
        raise UsageError("bad_usage", f"Run {short(run.id)} is not a task of this workspace on this host.")
    return run.id


def _checks(app: AppContext, named: dict[str, str], further: Sequence[str]) -> dict[str, str]:
    checks = {name: app.secrets.hide(command) for name, command in named.items()}
    for command in map(app.secrets.hide, further):
        try:
            check_argv(command)
        except ValueError as error:
            hint = """For a shell, write: --check "sh -c 'cd web && npm test'"."""
            raise UsageError("bad_usage", f"{command!a} cannot be a check: {error}.", hint) from None
        if command not in checks.values():
            checks[f"check {len(checks) + 1}"] = command
    return checks


def _require_landable(app: AppContext, commits: Commits, settings: TaskSettings) -> None:
    if not settings.checks:
        hint = f"Run `retinue init`, add [checks] to {SETTINGS_FILE}, or give --check COMMAND."
        raise UsageError("no_checks", "Only checked work lands, and there are no checks.", hint)
    if not settings.target:
        raise UsageError("bad_usage", "No branch is checked out to land on.", "Check one out.")
    if settings.landing and settings.landing.is_pull_request:
        from retinue.services.tasks.pull_requests import PullRequests

        PullRequests(commits.git, app.environ, settings.target)
