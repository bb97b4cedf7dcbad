"""An agent's definition, and the spec that is stored with a run."""

from msgspec import Struct

from retinue.core.permissions.policy import Policy, PolicySettings, SandboxSettings
from retinue.core.runs.budget import Budget, Pool
from retinue.core.runs.transcript import ToolSpec
from retinue.core.settings.apis import ApiGrant
from retinue.core.settings.providers import ProviderId


class FrontMatter(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The settings at the top of an agent's file."""

    description: str = ""
    provider: ProviderId = "native"
    model: str | None = None
    tools: tuple[str, ...] | None = None
    """The names of the agent's tools, or None for every built-in tool."""
    delegates: tuple[str, ...] | None = None
    """The agents that this one may ask.

    With None it has no `delegate` tool, and a program inside the run may ask any agent.
    """
    mcp: tuple[str, ...] = ()
    """The MCP servers that the agent may use, as `NAME`, or single tools as `NAME.tool`."""
    apis: tuple[str, ...] = ()
    """The names of the workspace's `[apis.*]` that the agent may call."""
    policy: PolicySettings = PolicySettings()
    budget: Budget = Budget()


class AgentDefinition(Struct, frozen=True):
    """A parsed agent file: the agent's name, settings and prompt."""

    name: str
    settings: FrontMatter
    prompt: str


class RunSpec(Struct, frozen=True, kw_only=True):
    """Everything that a run was admitted with. It binds any process that continues the run."""

    definition: AgentDefinition
    model: str
    instructions: str
    """The whole system prompt."""
    tools: tuple[ToolSpec, ...]
    policy: Policy
    variables: tuple[str, ...]
    """The names of the further environment variables that commands may see."""
    budget: Budget
    unattended: bool
    """Whether a call that needs approval is denied instead of parked."""
    trusted: bool = False
    """Whether the provider may load its own settings from the repository."""
    restrictions: tuple[str, ...] = ()
    """What the repository's settings for the provider deny, in its own terms. They hold without trust."""
    delegates: tuple[str, ...] = ()
    """The agents that the run may ask."""
    mcp: tuple[str, ...] = ()
    """The MCP servers and tools that the run may use."""
    apis: tuple[ApiGrant, ...] = ()
    confinement: SandboxSettings = SandboxSettings()
    schema: str = ""
    """The JSON Schema that the answer must fit, as JSON, if the answer is typed."""
    has_default_limits: bool = True
    """Whether the limits that `budget` leaves out apply. They do not to a run that only starts others."""
    pool: Pool | None = None
    """The cap that the run shares with those that were asked together with it."""
    fallback: str = ""
    """The agent or the model that goes on with the work if the run's own is unavailable."""
    release: str = ""
    """The version of Retinue that sent the run to a cluster. An older worker does not take the run."""
