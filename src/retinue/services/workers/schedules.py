"""Adding, removing and firing schedules."""

import asyncio
import os
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from retinue.config.workspace import Workspace
from retinue.core.errors import ConflictError, NotFoundError, RetinueError, StorageError, UsageError
from retinue.core.limits import SCHEDULES
from retinue.core.runs.run import Run, short
from retinue.core.runs.schedules import Schedule, ScheduledRequest, ScheduledTask
from retinue.core.runs.spec import RunSpec
from retinue.ledger import schedules as stored
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.drivers import default_model
from retinue.services.admission.request import RunRequest
from retinue.services.cluster import clones
from retinue.services.cluster.upstream import require_shared_agent, upstream_of
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.context.cron import CRON_HINT, Spans, Timetable, next_after
from retinue.services.context.texts import checked_text
from retinue.services.context.worktrees import plan_worktree
from retinue.services.runs.execution.execute import describe_bug
from retinue.services.runs.lifecycle import admit, submit


def add(
    app: AppContext, order: ScheduledRequest, cron: str, timezone: str | None, name: str | None
) -> Schedule:
    """Store a schedule. Its request is admitted now to find any errors, and again at each occurrence."""
    require_outside_run(app, "add a schedule")
    identifier, zone = os.urandom(8).hex(), timezone or _local_zone()
    if name is not None and not (name.isprintable() and 0 < len(name) <= 64):
        raise UsageError("bad_usage", "A schedule's name has 1 to 64 printable characters.")
    now = datetime.now(UTC)
    if (due := next_after(cron, zone, now)) is None:
        raise UsageError("bad_cron", f"`{cron}` never occurs.", CRON_HINT)
    if len(stored.schedules(app.reader, None)) >= SCHEDULES:
        raise ConflictError(
            "too_many_schedules", f"There are {SCHEDULES:,} schedules already.", "Remove some."
        )
    order = replace(order, prompt=checked_text(app, order.prompt))
    if order.task:
        order = replace(
            order, task=replace(order.task, checks=tuple(map(app.secrets.hide, order.task.checks)))
        )
    admission = admit(app, _request(app, order))
    spec = admission.spec
    upstream = upstream_of(app) if admission.request.remote else None
    if upstream:
        order = _for_any_host(app, order, spec)
    if order.worktree:
        plan_worktree(app, identifier)
    schedule = Schedule(
        id=identifier,
        name=name or short(identifier),
        workspace=app.workspace.id,
        cron=cron,
        timezone=zone,
        order=order,
        due=due,
        planned=now,
        upstream=upstream,
        policy=spec.policy if upstream else None,
    )
    stored.add(app.ledger, schedule, app.workspace.root)
    return schedule


def listed(app: AppContext, *, everywhere: bool = False) -> list[Schedule]:
    return stored.schedules(app.reader, None if everywhere else app.workspace.id)


def remove(app: AppContext, reference: str) -> Schedule:
    """Remove a schedule by its name in this workspace, or by a prefix of its id in any workspace."""
    require_outside_run(app, "remove a schedule")
    found = [each for each in listed(app) if each.name == reference]
    found = found or [
        each for each in listed(app, everywhere=True) if reference and each.id.startswith(reference)
    ]
    if len(found) != 1:
        message = f"`{reference}` is not the name or id of one schedule."
        raise NotFoundError("schedule_not_found", message, "See `retinue schedule list`.")
    stored.remove(app.ledger, found[0])
    return found[0]


async def fire_due(app: AppContext, now: datetime) -> list[Schedule]:
    """Queue one run for each due schedule, however many occurrences it missed, and return those schedules.

    A schedule whose clock has been set back is planned again. Only the worker that holds the host's scheduler
    lock calls this.
    """
    fired = []
    found = stored.of_this_host(app.ledger)
    # Hosts that went by their own clocks would each fire their own occurrences.
    shared_now = now + stored.clock_offset(app.ledger) if any(each.upstream for each in found) else now
    for schedule in found:
        if schedule.upstream and not app.config.serves(schedule.upstream.url):
            continue
        moment = shared_now if schedule.upstream else now
        is_due = schedule.due and schedule.due <= moment
        if is_due or not schedule.planned or moment < schedule.planned:
            after = await _advance(app, schedule, moment)
            has_news = after.handled != _handled(schedule) or after.error != schedule.error
            if stored.update(app.ledger, schedule, after) and has_news:
                fired.append(after)
    return fired


async def _advance(app: AppContext, schedule: Schedule, now: datetime) -> Schedule:
    """Fire a schedule if it is due, and return it with its next occurrence by this clock."""
    timetable = Timetable(schedule.cron, schedule.timezone, _handled(schedule))
    after = replace(schedule, due=None, planned=now)
    try:
        fires = schedule.due and schedule.due <= now and timetable.take(schedule.due, now)
        after = replace(after, due=timetable.due_after(now), handled=timetable.handled)
        return replace(after, last_run=(await _fire(app, schedule)).id, error=None) if fires else after
    except StorageError:
        raise
    except Exception as error:
        problem = str(error) if isinstance(error, RetinueError) else describe_bug(error)
        return replace(after, error=app.secrets.hide(problem))


def _handled(schedule: Schedule) -> Spans:
    """Return a schedule's spans. Format 1 has none, and shows only that the occurrence before `due` fired."""
    if schedule.due and schedule.last_run and not schedule.planned:
        return ((schedule.due - timedelta(seconds=1), schedule.due),)
    return schedule.handled


async def _fire(app: AppContext, schedule: Schedule) -> Run:
    """Queue a schedule's next run, unless its last has not ended.

    The key names the last run, which so gets one successor, even after a crash or from several hosts at once.
    """
    ledger, last = app.ledger, schedule.last_run
    key = f"schedule/{schedule.id}/{f'after-{last}' if last else 'first'}"
    if earlier := ledger.run_with_key(schedule.workspace, key):
        return earlier
    if last and ledger.has_run(last) and not (state := ledger.run(last).state).ended:
        message = f"It was skipped, since its run {short(last)} was still {state}."
        raise ConflictError("busy", message, f"See `retinue show {short(last)}`.")
    if schedule.upstream:
        workspace = await asyncio.to_thread(clones.check_out_tip, app, schedule.upstream, schedule.workspace)
    else:
        workspace = Workspace(ledger.workspace_root(schedule.workspace))
    if not workspace.root.is_dir():
        raise NotFoundError("workspace_not_found", f"The workspace {workspace.root} is gone.")
    there = app.at(workspace)
    if (task := schedule.order.task) and task.plan:
        _require_no_open_plan(there, task.plan)
    # Only a schedule with an upstream may go to a cluster, so any other is queued after it is admitted.
    admission = admit(there, replace(_request(there, schedule.order), queue=bool(schedule.upstream)))
    if schedule.policy:
        spec = replace(admission.spec, policy=admission.spec.policy.within(schedule.policy))
        admission = replace(admission, spec=spec)
    admission = replace(admission, request=replace(admission.request, queue=True))
    run = submit(there, admission, schedule.order.prompt, key=key)
    assert isinstance(run, Run), "it is queued"
    return run


def _for_any_host(app: AppContext, order: ScheduledRequest, spec: RunSpec) -> ScheduledRequest:
    """Return the request with its author's model and budget filled in, which other hosts do not know."""
    require_shared_agent(app, order.agent)
    agents = AgentRegistry(app, app.workspace)
    settings = agents.load(agents.find(order.agent)).settings
    default = None if settings.model else default_model(app, app.providers[settings.provider])
    return replace(order, model=order.model or default, budget=spec.budget)


def _request(app: AppContext, order: ScheduledRequest) -> RunRequest:
    flags: dict[str, Any] = {
        "model": order.model,
        "fallback": order.fallback,
        "retries": False,
        "allow": order.allow,
        "apis": order.apis,
        "budget": order.budget,
        "unattended": order.unattended,
        "queue": True,
    }
    if not order.task:
        return RunRequest(agent=order.agent, worktree=order.worktree, schema=order.schema, **flags)
    if order.schema is not None:
        raise UsageError("bad_usage", "A task gives a report, and no typed answer.", "Leave out --schema.")
    return _task_request(app, order.agent, order.task, flags)


def _task_request(app: AppContext, agent: str, task: ScheduledTask, flags: dict[str, Any]) -> RunRequest:
    from retinue.services.tasks.spec import TaskOptions, task_request
    from retinue.services.tasks.starting import plan_request

    options = msgspec.convert(asdict(task) | {"agent": agent}, TaskOptions)
    if task.plan:
        return plan_request(app, app.workspace.root / task.plan, options, task.jobs, **flags)
    if task.jobs:
        raise UsageError("bad_usage", "--jobs is for a plan.", "Give --plan FOLDER.")
    return task_request(options, **flags)


def _require_no_open_plan(app: AppContext, folder: str) -> None:
    """A second run would do the same tasks again, and only a person may give up the first."""
    from retinue.services.tasks.groups.progress import plans_of

    for run in plans_of(app, folder):
        if not run.state.ended:
            name = short(run.id)
            raise ConflictError(
                "busy", f"Run {name} of this plan has not ended.", f"See `retinue show {name}`."
            )


def _local_zone() -> str:
    from tzlocal import get_localzone_name

    try:
        return get_localzone_name() or "UTC"
    except (LookupError, ValueError, OSError):
        raise UsageError(
            "bad_timezone", "This machine's time zone is not known.", "Name one with --timezone."
        ) from None
