"""What a token can work with: workspaces, their agents, and the team."""

from msgspec import Struct

from retinue.hosts.http.api.parameters import Id
from retinue.hosts.http.context import RequestContext
from retinue.hosts.http.routing import Routes
from retinue.services.admission.agents import AgentRegistry
from retinue.services.team.board import Standing

routes = Routes("workspaces")


class WorkspaceEntry(Struct, frozen=True):
    id: str
    root: str


class AgentEntry(Struct, frozen=True):
    name: str
    origin: str
    description: str


@routes.get("/workspaces")
def list_workspaces(ctx: RequestContext) -> list[WorkspaceEntry]:
    """List the workspaces that the token is valid in."""
    roots = ctx.holder.workspaces
    return [WorkspaceEntry(each, str(roots[each]).encode(errors="replace").decode()) for each in roots]


@routes.get("/agents")
def list_agents(ctx: RequestContext, workspace: Id | None = None) -> list[AgentEntry]:
    """List a workspace's agents. The team is listed separately."""
    app = ctx.holder.enter(workspace)
    agents = AgentRegistry(app, app.workspace)
    files = [file for _, file in sorted(agents.files.items()) if file.origin != "member"]
    return [AgentEntry(file.name, file.origin, agents.describe(file.name)) for file in files]


@routes.get("/team")
def list_members(ctx: RequestContext) -> list[Standing]:
    """List the members that work in the token's workspaces."""
    return ctx.holder.members()
