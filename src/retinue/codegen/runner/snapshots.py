"""Inside the worker: the snapshot of an API's shape, for a task that asks for one."""

from collections.abc import Callable, Sequence

from retinue.codegen.document.model.document import Document, Model, Operation
from retinue.codegen.engine.projection import Generator
from retinue.codegen.engine.selection import is_selected
from retinue.codegen.runner.jobs import Generate


def snapshot_taker(task: Generate, generators: Sequence[Generator]) -> Callable[[Document], bytes] | None:
    """What `include` and `skip` leave out of the code is left out of the snapshot."""
    if not task.snapshot:
        return None
    from retinue.codegen.evolution.storage import dump
    from retinue.codegen.evolution.taking import take

    def is_wanted(item: Model | Operation) -> bool:
        return not generators or any(is_selected(task.settings, one.info.name, item) for one in generators)

    return lambda document: dump(take(document, is_wanted))
