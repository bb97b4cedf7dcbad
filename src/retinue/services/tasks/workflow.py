"""A task from start to end: ask, commit, check, look for weakened tests, review, and land."""

from functools import partial
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from retinue.core.errors import RetinueError
from retinue.core.runs.events import FellBack
from retinue.core.runs.run import AGENT, Reason, Run, State, Stop, short
from retinue.core.runs.usage import cost_text
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.context.journal import LAND_STEP, MOVE_STEP
from retinue.services.fixing.checks import Check
from retinue.services.fixing.loop import FixLoop, OpenProblem
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.steps import Steps
from retinue.services.tasks import dependencies, limits, prompts, records
from retinue.services.tasks.branch import TaskBranch, Work
from retinue.services.tasks.clean_checks import CleanChecks
from retinue.services.tasks.commits import Merge
from retinue.services.tasks.inspection import (
    MARKERS,
    UNRESOLVED,
    Inspection,
    abridged_flags,
    conflict_flags,
    inspect,
)
from retinue.services.tasks.landing import fast_forward, merge_queue, users_checkout
from retinue.services.tasks.messages import commit_message, subject_of
from retinue.services.tasks.rendering import next_command, task_text
from retinue.services.tasks.report import Review, TaskCheck, TaskFlag, TaskReport
from retinue.services.tasks.review import VERDICT, reviewer_request
from retinue.services.tasks.spec import TaskSettings
from retinue.system.locks import Lock

# An agent that was stopped for one of these may do better when it is told how things stand.
_WORTH_ANOTHER_TRY = (
    Reason.LOOP_FAILURE,
    Reason.LOOP_CYCLE,
    Reason.LOOP_REPEAT,
    Reason.ANSWER_EMPTY,
    Reason.ANSWER_TRUNCATED,
)


class TaskWorkflow(FixLoop):
    def __init__(self, app: AppContext, ctx: LiveRunContext, settings: TaskSettings) -> None:
        self._run = run = ctx.journal.run
        assert run.worktree
        request = RunRequest(
            agent=settings.agent,
            model=settings.model,
            apis=settings.apis,
            budget=ctx.spec.budget,
            continues=records.author_of(app, run, settings.agent),
        )
        super().__init__(ctx, Steps(app.ledger, ctx), request, settings.attempts)
        self._app = app
        self._settings = settings
        self._branch = TaskBranch(app, run)
        self._commits = self._branch.commits
        self._checks = CleanChecks(ctx, self._steps, settings)
        self._requests = list(records.requests_of(app, run)) or [run.title]
        self._earlier = records.report_of(app, app.ledger.run(settings.earlier)) if settings.earlier else None
        self._accepted: set[tuple[str, str, str]] = set()
        """The flags that a reviewer or a person has accepted."""
        is_open = self._earlier and self._earlier.base == settings.base
        self._unlanded = self._earlier if is_open else None
        """The report of the run before, unless its work is now the base."""
        self._conflicts = (
            [flag for flag in self._unlanded.flags if flag.kind == UNRESOLVED] if self._unlanded else []
        )
        self._awaited: str | None = None
        """A task that must land before this one."""
        self._work = Work()
        self._rebases = 0
        self._returns = 0
        self._report = TaskReport(
            subject=subject_of(self._requests[-1 if self._earlier and not is_open else 0]),
            author=settings.agent,
            base=settings.base,
            branch=run.worktree.branch,
            target=settings.target,
            flags=tuple(self._conflicts),
        )

    async def run(self) -> str:
        try:
            if self._settings.checks:
                await self._checks.require_own_code()
            async with self._checks.kept_ready():
                stop = await self._start() or await self.fix(await self._first_problem())
        except Stop as imposed:
            if imposed.reason.state is not State.FAILED:
                raise
            stop = imposed
        if stop:
            self._update(notes=(*self._report.notes, stop.detail or ""))
            raise Stop(stop.reason, stop.detail, self._publish(is_final=True))
        return self._publish(is_final=True)

    def before_round(self) -> None:
        self._ctx.journal.is_worktree_committed = False
        self._update(result="unchecked")
        self._publish()

    async def after_round(self, problem: OpenProblem) -> OpenProblem | None:
        was_stopped = self.stop
        if (fallback := self._ctx.spec.fallback) and self.child and self._has_fallen_back(self.child):
            self._update(fallback=fallback)
        has_edited = await self._take_work()
        if was_stopped:  # Its work may pass the checks, and still be half done.
            self._update(result="unchecked" if self._report.commit else "unchanged", checks=())
            if was_stopped.reason not in _WORTH_ANOTHER_TRY:
                return OpenProblem(was_stopped)
            self.stop = None
            return self._problem(was_stopped.reason, was_stopped.detail, prompts.WAS_STOPPED)
        if self._unlanded and self._report.commit and self._report.commit == self._unlanded.commit:
            self._update(notes=(*self._report.notes, "The agent changed nothing this time."))
        if left := await self._verify(has_edited):
            return left
        return await self._deliver()

    async def _start(self) -> Stop | None:
        """Wait for the tasks that it comes after, and put their work, or adopted work, in the worktree."""
        settings = self._settings
        base = settings.base
        has_begun = self._earlier and self._earlier.attempts
        for identifier in () if has_begun else settings.after:
            name, wait = short(identifier), partial(dependencies.verified_commit, self._app, identifier)
            with self._ctx.uncharged():
                commit = await self._steps.awaited_once(
                    f"after:{name}", str | None, wait, f"wait for run {name}"
                )
            join = partial(dependencies.joined, self._commits, base, commit or "")
            joined = await self._steps.once(f"join:{name}", str | None, join) if commit else None
            if not joined:
                self._update(result="unchanged")
                why = "conflicts with its base" if commit else "is not verified"
                return Stop(Reason.TASKS_FAILED, f"It comes after {name}, which {why}.")
            base = joined
        if base != settings.base or settings.adopted:
            await self._move("start", settings.adopted or base, base)
        return None

    async def _first_problem(self) -> OpenProblem | None:
        earlier, landing = self._unlanded, self._settings.landing
        if earlier:
            self._update(commit=earlier.commit if earlier.base == self._report.base else None)
            if earlier.result == "verified" or (landing and landing.accepts):
                self._accept(earlier.flags)
        if not landing:
            commands = self._settings.checks.values()
            whole, latest = (prompts.first(each, commands) for each in (self._brief, self._requests[-1]))
            return OpenProblem(Stop(Reason.UNCHECKED), whole, latest)
        has_edited = await self._take_work()
        if has_edited or not (
            earlier and earlier.commit and (earlier.result == "verified" or landing.accepts)
        ):
            return await self._verify(True) or await self._deliver()
        notes = ("A person has accepted it as it is.",) if earlier.result != "verified" else ()
        self._update(result="verified", flags=earlier.flags, review=earlier.review, notes=notes)
        return await self._deliver()

    async def _take_work(self) -> bool:
        """Commit what is in the worktree, and return whether it differs from the last commit."""
        before = self._report.commit
        take = partial(self._branch.take_work, self._report.base, self._message(), before)
        self._work = work = await self._steps.once(f"commit:{self.rounds}", Work, take)
        self._ctx.journal.is_worktree_committed = not work.unfinished
        self._update(commit=work.commit, diff_size=work.size, notes=work.notes)
        return work.commit != before

    async def _verify(self, has_edited: bool) -> OpenProblem | None:
        """Decide the result of the work as it stands."""
        report, settings = self._report, self._settings
        remark = "" if has_edited else f"{prompts.NO_EDITS} "
        self._update(result="failing", checks=(), flags=tuple(self._conflicts), review=None)
        if self._work.unfinished:
            return self._unfinished(", ".join(self._work.unfinished))
        if not report.commit:
            return await self._unchanged()
        inspection = await self._inspect()
        merged = {flag.path for flag in self._conflicts}
        if marked := [flag.path for flag in inspection.flags if flag.kind == MARKERS and flag.path in merged]:
            return self._unfinished(f"conflict markers in {', '.join(marked)}")
        if not await self._check():
            return self._failing(remark + prompts.failing(self._report.checks))
        old_tests = await self._flag(inspection)
        self._update(result="unchecked")
        if settings.review and (problem := await self._review(settings.review, old_tests, remark)):
            return problem
        if not settings.checks:
            return OpenProblem(Stop(Reason.UNCHECKED, "Nothing was checked, since there are no checks."))
        return self._verified_unless_flagged()

    async def _inspect(self) -> Inspection:
        report, worktree = self._report, self._run.worktree
        assert report.commit and worktree
        checks = self._settings.checks.values()
        look = partial(
            inspect, self._commits, report.base, report.commit, checks, worktree.prefix, self._conflicts
        )
        return await self._steps.once(f"inspect:{report.commit}", Inspection, look)

    async def _flag(self, inspection: Inspection) -> list[Check]:
        """Work out the flags, and return the checks that fail with the base's tests."""
        flags, failed = list(inspection.flags), []
        for trial in inspection.trials if self._settings.checks else ():
            results = await self._checks.on(trial.commit, "its code with the base's tests")
            if failed := [check for check in results if not check.passed]:
                text = f"{', '.join(check.name for check in failed)} fails without this edit"
                edits = (flag for each in inspection.trials for flag in each.flags)
                flags += [replace(flag, text=text) for flag in edits]
                break
        self._update(flags=abridged_flags(flags))
        return failed

    def _verified_unless_flagged(self) -> OpenProblem | None:
        if not self._accepted.issuperset(flag.identity for flag in self._report.flags):
            self._update(result="flagged")
            return OpenProblem(Stop(Reason.FLAGGED, "The checks pass, but it has edits that need a look."))
        self._update(result="verified")
        return None

    async def _unchanged(self) -> OpenProblem:
        detail = f"`{self._settings.agent}` changed nothing."
        self._update(result="unchanged", flags=())
        # If the checks fail already, their output may be what the agent lacked.
        if await self._check() or not all(check.ran for check in self._report.checks):
            return OpenProblem(Stop(Reason.UNCHANGED, detail))
        return self._problem(
            Reason.UNCHANGED, detail, f"{prompts.NO_EDITS} {prompts.failing(self._report.checks)}"
        )

    async def _check(self) -> bool:
        """Run the checks on its commit, and on the base if they fail. Return whether they pass."""
        report = self._report
        if not self._settings.checks:
            return True
        results = await self._checks.on(report.commit or report.base, "its commit", self.rounds)
        on_base = (
            () if all(each.passed for each in results) else await self._checks.on(report.base, "the base")
        )
        old = {check.name for check in on_base if not check.passed}
        checks = (
            TaskCheck(**asdict(each), fails_on_base=not each.passed and each.name in old) for each in results
        )
        self._update(checks=tuple(checks))
        return not on_base

    async def _review(self, reviewer: str, old_tests: list[Check], remark: str) -> OpenProblem | None:
        report, ctx = self._report, self._ctx
        assert report.commit
        patch = self._commits.patch(report.base, report.commit)
        prompt = prompts.review(self._brief, report.base, patch, report.flags, old_tests)
        request = reviewer_request(self._app, reviewer, VERDICT, ctx.spec.budget)
        answer = await self._steps.gated(
            f"review:{report.commit[:12]}", lambda call: ctx.start_child(call, request, prompt)
        )
        if answer.error:
            cause = answer.text.partition("\n")[0]
            return OpenProblem(Stop(Reason.UNCHECKED, f"`{reviewer}` gave no verdict. {cause}"))
        review = replace(msgspec.json.decode(answer.text, type=Review, strict=False), reviewer=reviewer)
        self._update(review=review)
        if review.verdict == "reject":
            self._update(result="rejected")
            return self._problem(
                Reason.REJECTED, f"`{reviewer}` has rejected it.", remark + prompts.rejected(review)
            )
        if review.accepts_flags:
            self._accept(report.flags)
        return None

    async def _deliver(self) -> OpenProblem | None:
        """Land verified work, or open its pull request, if that was asked for."""
        settings, target = self._settings, self._settings.target
        if not (settings.land and target):
            return None
        self._publish()
        try:
            if settings.landing and settings.landing.is_pull_request:
                return await self._open_pull_request(target)
            if name := dependencies.first_unlanded(self._app, self._commits, settings.after, target):
                self._awaited = name
                return OpenProblem(Stop(Reason.NOT_LANDED, f"It comes after {name}, which has not landed."))
            async with merge_queue(self._ctx, self._commits, target) as lock:
                return await self._land(target, lock)
        except RetinueError as error:
            if error.code not in ("busy", "git_failed", "gh_failed"):
                raise
            return OpenProblem(Stop(Reason.NOT_LANDED, f"It has not landed. {error.message}"))

    async def _land(self, target: str, lock: Lock) -> OpenProblem | None:
        for _ in range(limits.LANDING_ROUNDS):
            self._rebases += 1
            step, rebase = str(self._rebases), partial(self._rebase, target)
            tip, commit, merge = await self._steps.once(f"rebase:{step}", tuple[str, str, Merge], rebase)
            if merge.conflicts:
                prompt = prompts.conflicting(target, (self._report.commit or "")[:12], merge.conflicts)
                await self._move(step, tip, tip, merge.tree)
                self._conflicts = conflict_flags(self._commits, merge.tree, merge.paths)
                self._update(result="failing", commit=None, checks=(), flags=tuple(self._conflicts))
                self._grant_return()
                return self._problem(Reason.CHECKS_FAILED, f"It conflicts with {target}.", prompt)
            has_moved = tip != self._report.base
            if has_moved:
                await self._move(step, commit, tip)
                self._update(commit=commit, diff_size=self._commits.size(tip, commit))
            if not await self._check():
                self._update(result="failing")
                self._grant_return()
                return self._failing(prompts.failing(self._report.checks, target if has_moved else None))
            if has_moved:  # The target may have gained tests that its edits switch off.
                await self._flag(await self._inspect())
                if problem := self._verified_unless_flagged():
                    return problem
            advance = partial(fast_forward, self._commits, self._app.environ, target, tip, commit, lock)
            async with users_checkout(self._ctx):
                if await self._steps.once(LAND_STEP + step, bool, advance, f"land on {target}"):
                    self._update(landed=True)
                    return None
        return OpenProblem(Stop(Reason.NOT_LANDED, f"It has not landed, since {target} keeps moving."))

    def _rebase(self, target: str) -> tuple[str, str, Merge]:
        """Return the target's tip, the commit that is to follow it, and the merge that made it."""
        commits, base, commit = self._commits, self._report.base, self._report.commit
        assert commit
        if not (tip := commits.tip_of(target)):
            raise RetinueError("git_failed", f"The branch {target} is gone.")
        if tip == base:
            return tip, commit, Merge("")
        # A ledger that was restored from a backup may not know that the task has landed.
        if not self._earlier and records.has_landed(commits, self._run, target, commit):
            return tip, tip, Merge("")
        merge = commits.rebase(commit, base, tip, target)
        if merge.conflicts or [merge.tree] == commits.trees_of(tip):
            return tip, tip, merge
        return tip, commits.create(merge.tree, commits.message_of(commit), tip), merge

    async def _open_pull_request(self, target: str) -> OpenProblem | None:
        from retinue.services.tasks.pull_requests import PullRequests

        if not await self._check():
            self._update(result="failing")
            return self._failing(prompts.failing(self._report.checks))
        self._publish()
        work = partial(PullRequests(self._commits.git, self._app.environ, target).open, self._report)
        self._update(pull_request=await self._steps.once("pull request", str, work, "open a pull request"))
        return None

    async def _move(self, step: str, commit: str, base: str, files: str | None = None) -> None:
        """Put the worktree at a commit on another base."""
        journal, report = self._ctx.journal, self._report
        move = partial(self._branch.move, commit, report.commit or report.base, files)
        async with self._ctx.changing_files(MOVE_STEP + step):
            await self._steps.once(MOVE_STEP + step, None, move, f"rebase onto {base[:12]}")
        assert journal.run.worktree
        worktree = replace(journal.run.worktree, base=base)
        self._app.ledger.move_worktree(journal.claim, worktree)
        self._run = journal.run = replace(journal.run, worktree=worktree)
        self._branch = TaskBranch(self._app, self._run)
        self._update(base=base)

    def _has_fallen_back(self, child: Run) -> bool:
        return any(isinstance(event.fact, FellBack) for event in self._app.ledger.events(child.id))

    def _grant_return(self) -> None:
        self._returns += 1
        if self._returns <= limits.LANDING_RETURNS:
            self.limit = max(self.limit, self.rounds + 1)

    def _unfinished(self, what: str) -> OpenProblem:
        return self._problem(Reason.CHECKS_FAILED, f"Its work has {what}.", prompts.unfinished(what))

    def _failing(self, prompt: str) -> OpenProblem:
        failed = [check for check in self._report.checks if not check.passed]
        if broken := [check.name for check in failed if check.fails_on_base and not check.ran]:
            return OpenProblem(
                Stop(Reason.CHECKS_FAILED, f"These checks cannot run here: {', '.join(broken)}.")
            )
        detail = "The checks fail."
        if all(check.fails_on_base for check in failed):
            detail = "The checks fail, as they already do on its base."
        return self._problem(Reason.CHECKS_FAILED, detail, prompt)

    def _problem(self, reason: Reason, detail: str | None, follow_up: str) -> OpenProblem:
        request = f"Another agent has begun this in the files here:\n\n{self._brief}\n\n---\n{follow_up}"
        return OpenProblem(Stop(reason, detail), request, follow_up)

    def _accept(self, flags: tuple[TaskFlag, ...]) -> None:
        self._accepted.update(flag.identity for flag in flags)

    @property
    def _brief(self) -> str:
        return "\n\n".join(self._requests)

    def _message(self) -> str:
        settings, child = self._settings, self.child
        adopts = settings.landing.adopts if settings.landing else None
        adopted = self._app.ledger.run(adopts) if adopts else None
        child = child or adopted
        is_summary = child and child.kind == AGENT and child.state is State.COMPLETED
        summary = (child.output or "") if child and is_summary else ""
        runs = [*([adopted.conversation] if adopted else []), self._run.conversation, self._run.id]
        return commit_message(self._report.subject, summary, runs, settings.entry)

    def _update(self, **fields: Any) -> None:
        self._report = replace(self._report, **fields)

    def _publish(self, *, is_final: bool = False) -> str:
        before = self._earlier.attempts if self._earlier else 0
        self._update(
            attempts=before + self.rounds, cost=self._ctx.usage.cost, cost_text=cost_text(self._ctx.usage)
        )
        if is_final and self._checks.flaky:
            note = (
                f"These failed, and then passed on the same commit: {', '.join(sorted(self._checks.flaky))}."
            )
            self._update(notes=(*self._report.notes, note))
        if is_final:
            self._update(next=next_command(self._run, self._report, self._awaited))
        text = self._ctx.hide_secrets(task_text(self._report))
        self._steps.report(text, msgspec.json.encode(self._report).decode())
        return text
