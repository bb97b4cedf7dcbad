"""What a run is doing, on stderr."""

import sys

from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.permissions.effects import SEND
from retinue.core.ports.drivers import Attendant
from retinue.core.runs import events
from retinue.core.runs.run import short
from retinue.hosts.cli.display.timeline import Timeline, TimelineRow, excerpt
from retinue.hosts.cli.output import tell
from retinue.system.terminal import is_interactive, visible_line


class Progress:
    """Shows progress as plain lines, for logs and pipes."""

    def __init__(self) -> None:
        self._timeline = Timeline()
        self._root = ""
        self._notes: set[TimelineRow] = set()

    @property
    def attendant(self) -> Attendant:
        approve = self.approve if is_interactive() and stderr_is_terminal() else None
        return Attendant(on_event=self.on_event, on_text=self.on_text, on_progress=tell, approve=approve)

    def on_event(self, event: events.Event) -> None:
        self._root = self._root or event.run
        line = self._timeline.describe(event.fact)
        if line and event.run != self._root:
            line = TimelineRow(line.label, f"({short(event.run)}) {line.text}")
        match event.fact:
            case events.ModelReplied(reply):
                if reply.calls and reply.text.strip():
                    self.show_commentary(reply.text)
            case events.CallFinished(result) if not result.error:
                pass
            case events.StateChanged(state) if state.ended and event.run == self._root:
                self._root = ""
            case events.RunCreated() | events.StateChanged() | events.ApprovalRequested():
                pass
            case (
                events.UsageReported()
                | events.FileChanged()
                | events.SnapshotTaken()
                | events.ProviderFailed()
            ):
                pass
            case events.CallStarted(_, effect) if effect.tool == SEND:
                pass
            case events.Noted() | events.BudgetUnenforced() if line:
                # Every turn of a conversation repeats the same notes.
                if line not in self._notes:
                    self._notes.add(line)
                    self.show_line(line)
            case _ if line:
                self.show_line(line)

    def on_text(self, text: str) -> None:
        """Ignore streamed text, since plain lines wait for the whole reply."""

    def show_line(self, line: TimelineRow) -> None:
        tell(str(line))

    def show_commentary(self, text: str) -> None:
        self.show_line(TimelineRow("model", visible_line(excerpt(text))))

    def clear(self) -> None:
        """Leave the terminal ready for other output."""

    async def approve(self, approval: Approval) -> Verdict:
        from retinue.hosts.cli.prompts import ask_consent

        self.clear()
        return await ask_consent(approval)


def stderr_is_terminal() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())
