"""What a worker's own settings make of a run that somebody else admitted."""

import re
from importlib.metadata import version

from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.runs.budget import DEFAULT_BUDGET
from retinue.core.runs.run import Run
from retinue.core.runs.spec import Mandate
from retinue.models.kinds import LOCAL
from retinue.services.admission.authority import Authority
from retinue.services.context.app import Site
from retinue.services.context.trust import is_trusted


def release() -> str:
    return version("retinue")


def require_acceptable(site: Site, run: Run) -> None:
    """Another worker may take what this one does not."""
    mandate, worker = site.reader.mandate(run.id), f"The worker on {site.reader.host}"
    if _numbers(mandate.release) > _numbers(release()):
        message = f"{worker} has Retinue {release()}, and the run was queued with {mandate.release}."
        raise UsageError("worker_outdated", message, "Upgrade that worker.")
    if run.url:
        require_served_model(site, mandate.model)
    if not run.url and not is_trusted(site, site.workspace):
        message = f"{worker} works only in folders that are trusted, and {site.workspace.root} is not."
        raise UsageError("not_served", message, "Run `retinue trust` there.")


def require_served_model(site: Site, model: str) -> None:
    own = [site.config.default_model, site.environ.get("RETINUE_MODEL")]
    own += [alias.model for alias in site.config.models.values()]
    if model.strip().startswith(f"{LOCAL}:") and model not in own:
        message = f"The worker on {site.reader.host} loads only the local models that its settings name."
        raise UsageError("not_served", message, f"Give it a [models.*] table for `{model}`.")


def capped(site: Site, mandate: Mandate) -> Mandate:
    """`site` is at the run's workspace. What describes a machine comes from the worker alone."""
    config, workspace = site.config, site.workspace
    own = Authority(site, mandate.definition, None, [], trusted=is_trusted(site, workspace)).policy(())
    unstated = DEFAULT_BUDGET.capped_by(config.budget).stated
    inherited = {name: unstated.get(name, limit) for name, limit in config.budget.stated.items()}
    confinement = config.confinement(workspace)
    return replace(
        mandate,
        policy=mandate.policy.within(own),
        budget=replace(config.budget, **inherited).overridden_by(mandate.budget.capped_by(config.budget)),
        variables=config.grants(workspace).env,
        confinement=replace(confinement, enabled=confinement.enabled or mandate.confinement.enabled),
    )


def _numbers(name: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", name)[:3]]
