"""What an MCP client may see and do."""

from collections.abc import Collection

from msgspec import Struct

from retinue.config.agents import AgentFile
from retinue.core.errors import ForbiddenError, NotFoundError
from retinue.core.runs.run import PANE, Run
from retinue.services.access.elevation import has_approved_rule
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.runs import lifecycle
from retinue.services.runs.interface import Admission


class ClientAccess(Struct, frozen=True):
    """An MCP client's rights. On standard input it acts as the user, and over HTTP it has the scope `run`."""

    app: AppContext
    is_over_http: bool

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
        if self.is_over_http and request.continues and has_approved_rule(self.app, request.continues):
            message = "A rule was approved for that conversation, so MCP over HTTP cannot continue it."
            raise ForbiddenError("scope_missing", message, "Begin another with `ask`.")
        admission = lifecycle.admit(self.app, request)
        if self.is_over_http:
            admission.require_driver("MCP over HTTP")
        return admission
