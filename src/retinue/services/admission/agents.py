"""Which agents can be asked in a workspace."""

from pathlib import Path

from retinue.config.agents import AgentFile, agent_files, parse_agent
from retinue.config.source import Source
from retinue.config.workspace import Workspace
from retinue.core.errors import NotFoundError, RetinueError, suggest
from retinue.core.permissions.effects import DELEGATE
from retinue.core.runs.spec import AgentDefinition, FrontMatter
from retinue.core.settings.mcp import chosen_tools
from retinue.core.team.members import PANE, TeamMember, folded
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted
from retinue.system.folders import CONFIG_FILE
from retinue.tools.registry import BUILT_IN


class AgentRegistry:
    """The workspace's agents, the user's, members, then built-in ones. A stranger's shadow none."""

    def __init__(self, app: AppContext, workspace: Workspace, *, with_team: bool = True) -> None:
        self._workspace = workspace
        self.trusted = is_trusted(app, workspace)
        self._providers = app.providers
        self._servers = app.config.mcp
        self.all = agent_files(workspace, app.folders.config) + [
            AgentFile(name, "provider", app.folders.config / CONFIG_FILE)
            for name, profile in app.providers.items()
            if profile.is_external
        ]
        everybody = team.members(app.reader)
        members = [one for one in everybody if not one.has_left]
        self._left = {folded(one.name) for one in everybody if one.has_left and one.provider}
        taken = {file.name for file in self.all if file.origin != "workspace"}
        seated = {folded(one.name) for one in members}
        self.ignored = [
            file
            for file in self.all
            if file.origin == "workspace"
            and not self.trusted
            and (file.name in taken or folded(file.name) in seated)
        ]
        self.files = {file.name: file for file in reversed(self.all) if file not in self.ignored}
        self._members: dict[str, TeamMember] = {}
        for member in members:
            known = self.files.get(member.name)
            if known is None or (with_team and known.origin == "built-in"):
                self.files[member.name] = AgentFile(member.name, "member", Path(member.folder))
                self._members |= {folded(member.name): member} if with_team else {}

    def member(self, name: str) -> TeamMember | None:
        known = self.files.get(name)
        return (
            None if known and known.origin not in ("member", "built-in") else self._members.get(folded(name))
        )

    def find(self, name: str) -> AgentFile:
        name = member.name if (member := self.member(name)) else name
        if name not in self.files:
            way_back = f"It has left the team. `retinue team resume {name}` brings it back."
            hint = way_back if folded(name) in self._left else suggest(name, self.files)
            raise NotFoundError("agent_not_found", f"There is no agent `{name}`.", hint)
        return self.files[name]

    def describe(self, name: str) -> str:
        try:
            return self.load(self.find(name)).settings.description
        except RetinueError:
            return ""

    def load(self, file: AgentFile) -> AgentDefinition:
        if file.origin == "member":
            if not (member := self.member(file.name)):
                raise NotFoundError("agent_not_found", f"There is no agent `{file.name}` any more.")
            description = f"A member of the team, in a pane. {member.role}".strip()
            return AgentDefinition(member.name, FrontMatter(description=description, provider=PANE), "")
        if file.origin == "provider":
            profile = self._providers[file.name]
            return AgentDefinition(
                file.name,
                FrontMatter(description=profile.settings.description or profile.title, provider=file.name),
                "",
            )
        source = Source.read(self._workspace.own_file(file.path) if file.origin == "workspace" else file.path)
        definition = parse_agent(file.name, source)
        settings = definition.settings
        if settings.provider not in self._providers:
            hint = suggest(settings.provider, self._providers)
            raise source.error(["provider"], f"there is no provider `{settings.provider}`.", hint)
        if settings.tools is not None and self._providers[settings.provider].is_external:
            problem = f"`{settings.provider}` brings its own tools."
            raise source.error(["tools"], problem, "Narrow what they may do with `policy`.")
        for tool in settings.tools or ():
            if tool not in (known := [*BUILT_IN, DELEGATE]):
                raise source.error(["tools"], f"there is no tool `{tool}`.", suggest(tool, known))
            if tool == DELEGATE and not settings.delegates:
                raise source.error(["tools"], "`delegate` has nobody to ask.", "Name agents in `delegates`.")
        if settings.mcp and self._providers[settings.provider].is_external:
            raise source.error(["mcp"], f"`{settings.provider}` has its own settings for MCP servers.")
        for name in chosen_tools(settings.mcp):
            if name not in self._servers:
                hint = suggest(name, self._servers) if self._servers else "Add that table."
                raise source.error(["mcp"], f"your {CONFIG_FILE} has no `[mcp.{name}]`.", hint)
        for name in settings.delegates or ():
            if name not in self.files:
                raise source.error(["delegates"], f"there is no agent `{name}`.", suggest(name, self.files))
        return definition
