"""The limits that a worker's own settings put on a run that another host admitted."""

import re
from importlib.metadata import version

from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.runs.budget import DEFAULT_BUDGET
from retinue.core.runs.run import Run
from retinue.core.runs.spec import RunSpec
from retinue.models.kinds import LOCAL
from retinue.services.admission.authority import Authority
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted


def release() -> str:
    """Return the installed version of Retinue."""
    return version("retinue")


def require_acceptable(app: AppContext, run: Run) -> None:
    """Refuse a run that this worker is too old for or does not serve. Another worker may take it."""
    spec, worker = app.reader.spec(run.id), f"The worker on {app.reader.host}"
    if _numbers(spec.release) > _numbers(release()):
        message = f"{worker} has Retinue {release()}, and the run was queued with {spec.release}."
        raise UsageError("worker_outdated", message, "Upgrade that worker.")
    if run.url:
        require_served_model(app, spec.model)
    if not run.url and not is_trusted(app, app.workspace):
        message = f"{worker} works only in folders that are trusted, and {app.workspace.root} is not."
        raise UsageError("not_served", message, "Run `retinue trust` there.")


def require_served_model(app: AppContext, model: str) -> None:
    """Refuse a local model that this worker's settings do not name."""
    own = [app.config.default_model, app.environ.get("RETINUE_MODEL")]
    own += [alias.model for alias in app.config.models.values()]
    if model.strip().startswith(f"{LOCAL}:") and model not in own:
        message = f"The worker on {app.reader.host} loads only the local models that its settings name."
        raise UsageError("not_served", message, f"Give it a [models.*] table for `{model}`.")


def capped(app: AppContext, spec: RunSpec) -> RunSpec:
    """Return the spec limited by this worker's policy and budget. `app` must be at the run's workspace.

    The variables and the sandbox's folders and ports describe a machine, so they come from the worker alone.
    """
    config, workspace = app.config, app.workspace
    own = Authority(app, spec.definition).policy(())
    unstated = DEFAULT_BUDGET.capped_by(config.budget).stated
    inherited = {name: unstated.get(name, limit) for name, limit in config.budget.stated.items()}
    confinement = config.confinement(workspace)
    return replace(
        spec,
        policy=spec.policy.within(own),
        budget=replace(config.budget, **inherited).overridden_by(spec.budget.capped_by(config.budget)),
        variables=config.grants(workspace).env,
        confinement=replace(confinement, enabled=confinement.enabled or spec.confinement.enabled),
    )


def _numbers(name: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", name)[:3]]
