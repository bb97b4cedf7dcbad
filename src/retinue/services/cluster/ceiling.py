"""The limits that a worker's own settings put on a run that another host admitted."""

import re
from collections.abc import Sequence
from importlib.metadata import version

from msgspec.structs import replace

from retinue.core.errors import UsageError, suggest
from retinue.core.runs.budget import DEFAULT_BUDGET
from retinue.core.runs.run import AGENT, Run
from retinue.core.runs.spec import RunSpec
from retinue.core.settings.cluster import ClusterSettings
from retinue.drivers.registry import DIRECT
from retinue.models.kinds import LOCAL
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.authority import Authority
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted
from retinue.system.programs import find_program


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
    if run.url and run.kind != AGENT:
        _require_served_agents(app, spec.delegates)
    if not run.url and not is_trusted(app, app.workspace):
        message = f"{worker} works only in folders that are trusted, and {app.workspace.root} is not."
        raise UsageError("not_served", message, "Run `retinue trust` there.")


def served_providers(app: AppContext, settings: ClusterSettings) -> list[str]:
    """Return the providers whose runs this worker takes from other hosts."""
    known = {name: profile for name, profile in app.providers.items() if name != DIRECT}
    for name in settings.providers or ():
        if name not in known:
            raise UsageError("bad_settings", f"[cluster] names no provider: `{name}`.", suggest(name, known))
    installed = (
        name
        for name, one in known.items()
        if not one.is_external or find_program(one.command[0], app.environ)
    )
    chosen = installed if settings.providers is None else settings.providers
    return list(dict.fromkeys(chosen)) if app.config.repositories else []


def _require_served_agents(app: AppContext, names: Sequence[str]) -> None:
    """Refuse a multi-step run whose agents need a provider that this worker does not take."""
    served = served_providers(app, app.config.cluster) if app.config.cluster else []
    agents = AgentRegistry(app, app.workspace, with_team=False)
    for name in names:
        if (provider := agents.load(agents.find(name)).settings.provider) not in served:
            message = f"The worker on {app.reader.host} does not take the runs of `{provider}`."
            raise UsageError("not_served", message, "Start a worker that has that provider.")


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
    config, workspace, budget = app.config, app.workspace, app.config.budget.of_run
    own = Authority(app, spec.definition).policy(())
    unstated = DEFAULT_BUDGET.capped_by(budget).stated
    inherited = {name: unstated.get(name, limit) for name, limit in budget.stated.items()}
    confinement = config.confinement(workspace)
    return replace(
        spec,
        policy=spec.policy.within(own),
        budget=replace(budget, **inherited).overridden_by(spec.budget.capped_by(budget)),
        variables=config.grants(workspace).env,
        confinement=replace(confinement, enabled=confinement.enabled or spec.confinement.enabled),
    )


def _numbers(name: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", name)[:3]]
