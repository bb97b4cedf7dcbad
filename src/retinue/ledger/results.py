"""The columns of `runs` that say where each task stands, so that a report need not read every task's record.

`task` is the same for all the runs that work on one task: those that continue it, land it or are its
candidates, and those that a plan starts for the same file. Only the latest has a `result`.
"""

from typing import TYPE_CHECKING

import msgspec

from retinue.core.runs.run import CONTEST, TASK, Run
from retinue.ledger.reader import LedgerReader

if TYPE_CHECKING:
    from retinue.core.runs.spec import RunSpec


def note_creation(ledger: LedgerReader, run: Run, spec: "RunSpec", retried: str | None) -> None:
    """Have a new run take the place of its task's earlier ones, and of one that it retries.

    Call this within a change.
    """
    if retried:
        ledger.execute("UPDATE runs SET task = ?, result = NULL WHERE id = ?", run.conversation, retried)
    if run.kind not in (TASK, CONTEST):
        return
    settings = msgspec.to_builtins(spec)["settings"]
    earlier, adopted = settings.get("earlier"), (settings.get("landing") or {}).get("adopts")
    contest = run.parent if run.parent and ledger.stored_run(run.parent).kind == CONTEST else None
    query = "SELECT COALESCE(task, conversation), report FROM runs WHERE id = ?"
    if found := ledger.execute(query, contest or earlier or adopted or ""):
        task = found[0][0]
    else:
        task = f"{run.workspace}/{settings['entry']['path']}" if settings["entry"] else run.conversation
    ledger.execute("UPDATE runs SET task = ? WHERE id = ?", task, run.id)
    if not contest:  # A contest stands for its candidates.
        ledger.execute("UPDATE runs SET result = NULL WHERE task = ? AND result IS NOT NULL", task)
        ledger.execute("UPDATE runs SET result = 'unchecked' WHERE id = ?", run.id)
        if earlier and found and found[0][1]:  # It may end before it makes a report of its own.
            note_report(ledger, run.id, found[0][1])


def note_report(ledger: LedgerReader, run: str, report: str) -> None:
    """Record the artifact that holds a run's latest report. Call this within a change."""
    query = "UPDATE runs SET report = ? WHERE id = ? RETURNING result"
    if ledger.execute(query, report, run)[0][0]:
        fields = msgspec.json.decode(ledger.artifact(report))
        result = "landed" if fields["landed"] else "opened" if fields["pull_request"] else fields["result"]
        ledger.execute("UPDATE runs SET result = ? WHERE id = ?", result, run)
