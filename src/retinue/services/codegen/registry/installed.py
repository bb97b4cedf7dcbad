"""Lists the generators that a workspace can use, with the details that each declares."""

import msgspec

from retinue.codegen.document.sources import Sources
from retinue.codegen.runner.jobs import Inspect, Listing
from retinue.services.codegen.generators import list_generators
from retinue.services.codegen.registry.worker_pool import WorkerPool
from retinue.services.context.app import AppContext
from retinue.system.threads import run_to_completion


class InstalledGenerator(Listing, frozen=True, kw_only=True):
    origin: str
    """Where the generator comes from: `stock`, `clone` or `own`."""
    description: str


async def installed_generators(app: AppContext, workers: WorkerPool) -> list[InstalledGenerator]:
    entries = await run_to_completion(list_generators, app)
    task = Inspect(tuple(entry.name for entry in entries))
    artifacts = (await workers.perform(app, task, Sources("", {})))[0].artifacts
    try:
        listings = {one.name: one for one in msgspec.json.decode(artifacts.files[""], type=list[Listing])}
    except (KeyError, msgspec.DecodeError):
        listings = {}
    problems = " ".join(issue.message for issue in artifacts.manifest.issues)
    return [
        InstalledGenerator(
            **msgspec.structs.asdict(listings.get(entry.name) or Listing(name=entry.name, error=problems)),
            origin=entry.origin,
            description=entry.description,
        )
        for entry in entries
    ]
