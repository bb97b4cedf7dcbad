"""Choosing the worker that suits the settings."""

from collections.abc import Callable

from retinue.core.errors import extra_missing
from retinue.core.runs.run import Run
from retinue.services.context.app import AppContext
from retinue.services.workers.worker import Worker


def make_worker(
    app: AppContext,
    concurrency: int,
    on_run: Callable[[Run], None],
    tell: Callable[[str], None],
    max_cost: float | None = None,
) -> Worker:
    """Return a cluster's worker if the settings have `[cluster]`, and otherwise a local one."""
    try:
        is_clustered = bool(app.reader.address and app.config.cluster)
        if is_clustered:
            from retinue.services.workers.cluster_worker import ClusterWorker
    except ImportError as error:
        raise extra_missing("cluster", "A cluster's worker", error) from None
    return (ClusterWorker if is_clustered else Worker)(app, concurrency, on_run, tell, max_cost)
