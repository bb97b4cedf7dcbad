"""What an MCP client may see and do."""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from retinue.config.agents import AgentFile
from retinue.core.errors import ForbiddenError, NotFoundError
from retinue.core.runs.run import PANE, Run
from retinue.services.access.elevation import has_approved_rule
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.history.task_reports import TASK_KINDS
from retinue.services.runs import lifecycle
from retinue.services.runs.interface import Admission
from retinue.services.tasks.spec import GRANTED


def allows_tasks(allow: Collection[str]) -> bool:
    """Return whether a server's `--allow` covers what a task grants itself."""
    return all(capability in allow for capability in GRANTED)


class ClientAccess(Struct, frozen=True):
    """An MCP client's rights. On standard input it acts as the user, and over HTTP it has the scope `run`."""

    app: AppContext
    is_over_http: bool
    allow: Sequence[str] = ()
    """The server's `--allow`, which applies to tasks and not to what `ask` starts."""

    def agents(self, registry: AgentRegistry) -> list[AgentFile]:
        """Return the agents that the client may ask, sorted by name.

        Members are left out over HTTP, since no policy applies to them.
        """
        files = (file for _, file in sorted(registry.files.items()))
        return [file for file in files if not (self.is_over_http and file.origin == "member")]

    def run(self, reference: str) -> Run:
        """Find a run of this workspace, or a request to a member, since a team spans workspaces."""
        run = self.app.find_run(reference)
        is_team_request = run.kind == PANE and not self.is_over_http
        if run.workspace != self.app.workspace.id and not is_team_request:
            message = f"No run of this workspace matches `{reference}`."
            raise NotFoundError("run_not_found", message, "Give an id that `ask` returned.")
        return run

    def api_call(self, reference: str, apis: Collection[str]) -> Run:
        """Find a call to one of the client's APIs. The client may not read the results of other runs."""
        run = self.run(reference)
        used = {grant.name for grant in self.app.reader.spec(run.id).apis}
        if run.kind != "call" or not used or not used.issubset(apis):
            message = f"Run {run.id} is no call to this server's APIs."
            raise NotFoundError("run_not_found", message, "Give the id that your call returned.")
        return run

    def admit(self, request: RunRequest) -> Admission:
        if request.kind in TASK_KINDS:
            if not allows_tasks(self.allow):
                message = "A task may write and run commands, which this server was not allowed to grant."
                hint = "The user can use `retinue task`, or `retinue mcp --allow write --allow exec`."
                raise ForbiddenError("scope_missing", message, hint)
            request = replace(request, allow=self.allow)
        if self.is_over_http and request.continues and has_approved_rule(self.app, request.continues):
            message = "A rule was approved for that conversation, so MCP over HTTP cannot continue it."
            raise ForbiddenError("scope_missing", message, "Begin another with `ask`.")
        admission = lifecycle.admit(self.app, request)
        if self.is_over_http:
            admission.require_driver("MCP over HTTP")
        return admission
