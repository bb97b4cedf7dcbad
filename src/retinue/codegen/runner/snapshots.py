"""Taking a snapshot of the API's shape inside the worker, for a task that asks for one."""

from collections.abc import Callable, Sequence

from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.items import Model, Operation
from retinue.codegen.engine.projection import Generator
from retinue.codegen.engine.selection import is_selected
from retinue.codegen.runner.jobs import Generate


def snapshot_taker(task: Generate, generators: Sequence[Generator]) -> Callable[[Document], bytes] | None:
    """Return a function that takes the snapshot, or None if the task asks for none.

    The items that `include` and `skip` leave out of the code are left out of the snapshot too.
    """
    if not task.snapshot:
        return None
    from retinue.codegen.evolution.snapshots import take_snapshot
    from retinue.codegen.evolution.storage import dump

    def is_wanted(item: Model | Operation) -> bool:
        return not generators or any(is_selected(task.settings, one.info.name, item) for one in generators)

    return lambda document: dump(take_snapshot(document, is_wanted))
