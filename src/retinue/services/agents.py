"""Which agents can be asked in a workspace."""

from retinue.config.agents import AgentFile, agent_files, parse_agent
from retinue.config.source import Source
from retinue.config.workspace import Workspace
from retinue.core.agents import Definition
from retinue.core.errors import NotFoundError, suggest
from retinue.drivers.registry import DRIVERS
from retinue.services.site import Site
from retinue.services.trust import is_trusted
from retinue.tools.registry import BUILT_IN


class Roster:
    """The workspace's agents over the user's over the built-in ones. An untrusted workspace shadows none."""

    def __init__(self, site: Site, workspace: Workspace) -> None:
        self._workspace = workspace
        self.trusted = is_trusted(site, workspace)
        self.all = agent_files(workspace, site.folders.config)
        taken = {file.name for file in self.all if file.origin != "workspace"}
        self.ignored = [
            file
            for file in self.all
            if file.origin == "workspace" and file.name in taken and not self.trusted
        ]
        self.files = {file.name: file for file in reversed(self.all) if file not in self.ignored}

    def find(self, name: str) -> AgentFile:
        if name not in self.files:
            raise NotFoundError("agent_not_found", f"There is no agent `{name}`.", suggest(name, self.files))
        return self.files[name]

    def load(self, file: AgentFile) -> Definition:
        source = Source.read(self._workspace.own_file(file.path) if file.origin == "workspace" else file.path)
        definition = parse_agent(file.name, source)
        provider = definition.settings.provider
        if provider not in DRIVERS:
            raise source.error(
                ["provider"], f"there is no provider `{provider}`.", suggest(provider, DRIVERS)
            )
        for tool in definition.settings.tools or ():
            if tool not in BUILT_IN:
                raise source.error(["tools"], f"there is no tool `{tool}`.", suggest(tool, BUILT_IN))
        return definition
