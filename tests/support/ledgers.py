"""Runs written straight to a ledger."""

from datetime import UTC, datetime

from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.core.runs.budget import Budget
from retinue.core.runs.events import RunCreated
from retinue.core.runs.run import Run, State
from retinue.core.runs.spec import AgentDefinition, FrontMatter, RunSpec

SPEC = RunSpec(
    definition=AgentDefinition("scout", FrontMatter(), ""),
    model="m",
    instructions="",
    tools=(),
    policy=DEFAULT_POLICY,
    variables=(),
    budget=Budget(),
    unattended=False,
)


def create(ledger, id, parent=None, under=None, prompt="Hi", **fields):
    now = datetime.now(UTC)
    names = {"agent": "scout", "title": "", "provider": "native", "model": "m", "definition": "d"}
    kin = {"workspace": "w", "conversation": id, "parent": parent, "root": parent or id}
    run = Run(id=id, state=State.QUEUED, created=now, updated=now, **(names | kin | fields))
    return ledger.create(run, "/w", SPEC, [RunCreated(prompt)], under=under)
