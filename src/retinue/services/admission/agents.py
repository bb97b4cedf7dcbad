"""Which agents can be asked in a workspace."""

from pathlib import Path

from retinue.config.agents import AgentFile, agent_files, parse_agent
from retinue.config.source import Source
from retinue.config.workspace import Workspace
from retinue.core.errors import NotFoundError, RetinueError, suggest
from retinue.core.permissions.effects import DELEGATE
from retinue.core.runs.run import PANE
from retinue.core.runs.spec import AgentDefinition, FrontMatter
from retinue.core.settings.mcp import chosen_tools
from retinue.core.team.members import TeamMember, folded
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted
from retinue.system.folders import CONFIG_FILE
from retinue.tools.registry import BUILT_IN


class AgentRegistry:
    """The agents that can be asked in a workspace.

    A name means the workspace's agent first, then the user's, a member, and a built-in one. The agents of an
    untrusted workspace shadow no others.
    """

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
        all_members = team.members(app.reader)
        members = [one for one in all_members if not one.has_left]
        self._left = {folded(one.name) for one in all_members if one.has_left and one.provider}
        taken = {file.name for file in self.all if file.origin != "workspace"}
        member_names = {folded(one.name) for one in members}
        self.ignored = [
            file
            for file in self.all
            if file.origin == "workspace"
            and not self.trusted
            and (file.name in taken or folded(file.name) in member_names)
        ]
        """The agents of an untrusted workspace that would have shadowed another."""
        self.files = {file.name: file for file in reversed(self.all) if file not in self.ignored}
        """The agent that each name means."""
        self._members: dict[str, TeamMember] = {}
        for member in members:
            known = self.files.get(member.name)
            if known is None or (with_team and known.origin == "built-in"):
                self.files[member.name] = AgentFile(member.name, "member", Path(member.folder))
                if with_team:
                    self._members[folded(member.name)] = member

    def member(self, name: str) -> TeamMember | None:
        """Return the member that a name means, unless an agent takes precedence."""
        known = self.files.get(name)
        if known and known.origin not in ("member", "built-in"):
            return None
        return self._members.get(folded(name))

    def find(self, name: str) -> AgentFile:
        """Return the agent that a name means, or raise `NotFoundError`."""
        if member := self.member(name):
            name = member.name
        if name not in self.files:
            resume_hint = f"It has left the team. `retinue team resume {name}` brings it back."
            hint = resume_hint if folded(name) in self._left else suggest(name, self.files)
            raise NotFoundError("agent_not_found", f"There is no agent `{name}`.", hint)
        return self.files[name]

    def describe(self, name: str) -> str:
        """Return an agent's description, or an empty string if it cannot be loaded."""
        try:
            return self.load(self.find(name)).settings.description
        except RetinueError:
            return ""

    def load(self, file: AgentFile) -> AgentDefinition:
        """Read an agent's definition, and check that everything it names exists."""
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
        known = [*BUILT_IN, DELEGATE]
        for tool in settings.tools or ():
            if tool not in known:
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
