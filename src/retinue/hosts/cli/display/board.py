"""The progress of a plan or a contest: a row for each task, in place of all their events."""

from msgspec.structs import replace
from rich.console import Console
from rich.live import Live
from rich.text import Text

from retinue.core.runs import events
from retinue.core.runs.run import Run
from retinue.hosts.cli.display.progress import Progress
from retinue.hosts.cli.display.timeline import excerpt
from retinue.hosts.cli.output import tell
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.services.tasks.groups.children import name_of, rows_of
from retinue.services.tasks.rendering import HEADINGS, aligned, cells
from retinue.services.tasks.report import TaskRow
from retinue.system.terminal import visible_line


class BoardProgress(Progress):
    """Shows a live table on a terminal, and otherwise a line whenever a task's status changes."""

    def __init__(self, app: AppContext, run: Run, *, is_live: bool) -> None:
        super().__init__()
        self._app = app
        self._run = run
        self._console = Console(stderr=True) if is_live else None
        self._live: Live | None = None
        self._rows: dict[str, TaskRow] = {}
        self._tasks: dict[str, Run] = {}
        """The task that each descendant belongs to."""
        self._activities: dict[str, tuple[str, str]] = {}
        """Each task's run and what it is doing, by its name."""

    def on_event(self, event: events.Event) -> None:
        match event.fact:
            case events.Reported() if event.run == self._run.id:
                self._read_rows()
            case events.Noted() | events.BudgetUnenforced():
                super().on_event(event)
            case events.StepStarted(_, summary) if event.run != self._run.id:
                self._note_activity(event.run, summary)
            case events.CallStarted(_, effect) if event.run != self._run.id:
                self._note_activity(event.run, effect.summary)
            case _:
                return
        if self._console and self._rows and not self._live:
            self._live = Live(self, console=self._console, transient=True, refresh_per_second=4)
            self._live.start()

    def clear(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def __rich__(self) -> Text:
        rows = list(self._rows.values())
        room = max(1, self._console.height - 3) if self._console else len(rows)
        if len(rows) > room:  # It must fit the screen, or it could not be erased.
            rows = sorted(rows, key=lambda row: (row.status != "working", row.status != "pending"))[:room]
        lines = aligned([(*HEADINGS, "NOW"), *map(self._cells, rows)])
        return Text("\n".join(lines), no_wrap=True, overflow="ellipsis")

    def _cells(self, row: TaskRow) -> tuple[str, ...]:
        run, activity = self._activities.get(row.name, (None, ""))
        return *cells(replace(row, run=row.run or run)), activity if row.status == "working" else ""

    def _read_rows(self) -> None:
        rows = {row.name: row for row in rows_of(self._app, self._run)}
        for name, row in rows.items():
            before = self._rows[name].status if name in self._rows else "pending"
            if row.status != before and not self._console:
                tell(visible_line(f"{row.status:<9} {name} ({row.author}) {row.detail or ''}".rstrip()))
        self._rows = rows

    def _note_activity(self, identifier: str, activity: str) -> None:
        if identifier not in self._tasks:
            run = queries.get_run(self._app, identifier)
            while run.parent and run.parent != self._run.id:
                run = queries.get_run(self._app, run.parent)
            self._tasks[identifier] = run
        task = self._tasks[identifier]
        self._activities[name_of(task)] = task.id, excerpt(activity)
