"""Saying something more to an agent while it works."""

from retinue.core.errors import UsageError
from retinue.core.events import SteerRequested
from retinue.core.runs import Run
from retinue.services.callers import require_outsider
from retinue.services.site import Site
from retinue.services.texts import checked_text


def steer(site: Site, run: Run, text: str) -> Run:
    """The text is committed, and whoever executes the run hands it over at the next chance."""
    require_outsider(site, "steer a run")
    profile = site.providers.get(run.provider)
    if not (profile and profile.capabilities.steer):
        hint = "Let the run end or cancel it, then use `retinue ask --continue`."
        raise UsageError("unsupported", f"`{run.provider}` cannot be steered while it works.", hint)
    site.ledger.post(run.id, SteerRequested(checked_text(site, text)))
    return site.ledger.run(run.id)
