"""Reading the arguments that the clients' methods share."""

from collections.abc import Sequence

from retinue.core.runs.run import Run
from retinue.services.context.app import AppContext


def as_list(words: Sequence[str]) -> Sequence[str]:
    """Wrap a lone string in a list, since it would otherwise be read as a sequence of characters."""
    return [words] if isinstance(words, str) else words


def find(app: AppContext, run: Run | str) -> Run:
    return app.find_run(run.id if isinstance(run, Run) else run)
