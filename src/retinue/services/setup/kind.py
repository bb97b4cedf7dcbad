"""Setup as a kind of run, so that the gate asks, records and recovers for it."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import ClassVar

import msgspec

from retinue.core.errors import RetinueError
from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import DEFAULT_POLICY
from retinue.core.ports.drivers import Attendant
from retinue.core.ports.tools import Tool
from retinue.core.runs.run import State
from retinue.core.runs.spec import RunSpec
from retinue.services.admission.authority import Authority
from retinue.services.admission.spec import Permissions
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.process import execute_as_main
from retinue.services.runs.interface import ClaimedRun
from retinue.services.runs.lifecycle import admit, submit
from retinue.services.runs.local.call import CallKind, CallRequest
from retinue.services.setup.commands import SetupRequest
from retinue.services.setup.plan import SetupPlan
from retinue.services.setup.tool import InstallationTool, SetupTool


class _SetupCall(CallRequest, frozen=True, kw_only=True):
    kind: ClassVar[str] = "setup"


class SetupKind(CallKind):
    def permissions(self, app: AppContext, authority: Authority, request: CallRequest) -> Permissions:
        """Ignore the user's rules for agents, since the user asked for this by name."""
        return Permissions(policy=DEFAULT_POLICY.lifted([Capability(name) for name in request.granted]))

    def tools(self, app: AppContext, spec: RunSpec) -> Sequence[Tool]:
        return [SetupTool(app), InstallationTool(app)]


def submit_registration(app: AppContext, provider: str, *, remove: bool) -> ClaimedRun:
    """Start a run that adds or removes one provider's MCP server. It asks for approval."""
    return _submit(app, SetupTool(app), {"provider": provider, "remove": remove})


def apply_plan(request: SetupRequest, plan: SetupPlan) -> None:
    """Execute a plan that the user has already agreed to."""
    if not plan.edits:
        return
    arguments = {"order": request, "digest": plan.digest}
    claimed = _submit(plan.app, InstallationTool(plan.app), arguments, allow=[Capability.EXTERNAL])
    run = asyncio.run(execute_as_main(plan.app, claimed, Attendant()))
    if run.state is not State.COMPLETED:
        hint = "Run the command again. `retinue uninstall` reverses what was done."
        raise RetinueError("setup_failed", run.detail or f"The setup is {run.state}.", hint)


def _submit(
    app: AppContext, tool: Tool, arguments: Mapping[str, object], allow: Sequence[Capability] = ()
) -> ClaimedRun:
    admission = admit(app, _SetupCall(agent=tool.spec.name, tools=[tool], granted=allow))
    claimed = submit(app, admission, msgspec.json.encode(arguments).decode())
    assert isinstance(claimed, ClaimedRun), "it has no key and is not queued"
    return claimed
