"""Run AI agents on a repository under one record, one policy and one budget.

The names here are the public API. Each is imported on first use, so that the command line starts quickly.
"""

from importlib import import_module

TYPE_CHECKING = False  # Importing `typing` would slow the small processes that Retinue starts.

if TYPE_CHECKING:
    from retinue.core.errors import ConflictError as ConflictError
    from retinue.core.errors import NotFoundError as NotFoundError
    from retinue.core.errors import RetinueError as RetinueError
    from retinue.core.errors import UsageError as UsageError
    from retinue.core.permissions.approvals import Approval as Approval
    from retinue.core.permissions.approvals import Verdict as Verdict
    from retinue.core.ports.drivers import Attendant as Attendant
    from retinue.core.runs.budget import Budget as Budget
    from retinue.core.runs.events import Event as Event
    from retinue.core.runs.run import Reason as Reason
    from retinue.core.runs.run import Run as Run
    from retinue.core.runs.run import State as State
    from retinue.core.runs.usage import Usage as Usage
    from retinue.hosts.python.async_client import AsyncRetinue as AsyncRetinue
    from retinue.hosts.python.sync_client import Retinue as Retinue
    from retinue.hosts.python.tasks import PlanRun as PlanRun
    from retinue.hosts.python.tasks import TaskRun as TaskRun
    from retinue.hosts.python.typed import TypedRun as TypedRun
    from retinue.services.history.costs import CostReport as CostReport
    from retinue.services.history.discarding import Discarded as Discarded
    from retinue.services.history.report import PeriodReport as PeriodReport
    from retinue.services.history.undo import Undone as Undone
    from retinue.services.tasks.report import ContestReport as ContestReport
    from retinue.services.tasks.report import PlanReport as PlanReport
    from retinue.services.tasks.report import TaskReport as TaskReport
    from retinue.tools.function import tool as tool
else:
    _EXPORTS = {
        "core.permissions.approvals": ["Approval", "Verdict"],
        "core.runs.budget": ["Budget"],
        "core.ports.drivers": ["Attendant"],
        "core.errors": ["ConflictError", "NotFoundError", "RetinueError", "UsageError"],
        "core.runs.events": ["Event"],
        "core.runs.run": ["Reason", "Run", "State"],
        "core.runs.usage": ["Usage"],
        "hosts.python.async_client": ["AsyncRetinue"],
        "hosts.python.sync_client": ["Retinue"],
        "hosts.python.tasks": ["PlanRun", "TaskRun"],
        "hosts.python.typed": ["TypedRun"],
        "services.history.costs": ["CostReport"],
        "services.history.discarding": ["Discarded"],
        "services.history.report": ["PeriodReport"],
        "services.history.undo": ["Undone"],
        "services.tasks.report": ["ContestReport", "PlanReport", "TaskReport"],
        "tools.function": ["tool"],
    }
    _MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'retinue' has no attribute {name!r}")
        return getattr(import_module(f"retinue.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
