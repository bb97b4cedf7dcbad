"""An agent's definition, and the mandate that a run is frozen with."""

from msgspec import Struct

from retinue.core.permissions.policy import Policy, PolicySettings, SandboxSettings
from retinue.core.runs.budget import Budget
from retinue.core.runs.transcript import ToolSpec
from retinue.core.settings.apis import ApiGrant
from retinue.core.settings.providers import ProviderId


class FrontMatter(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    description: str = ""
    provider: ProviderId = "native"
    model: str | None = None
    tools: tuple[str, ...] | None = None
    """None gives every built-in tool."""
    delegates: tuple[str, ...] | None = None
    """Whom it may ask. None gives no `delegate` tool, and lets a program in the run ask anybody."""
    mcp: tuple[str, ...] = ()
    """MCP servers as `NAME`, or single tools as `NAME.tool`."""
    apis: tuple[str, ...] = ()
    """Of the workspace's `[apis.*]`, those that it may call."""
    policy: PolicySettings = PolicySettings()
    budget: Budget = Budget()


class AgentDefinition(Struct, frozen=True):
    name: str
    settings: FrontMatter
    prompt: str


class RunSpec(Struct, frozen=True, kw_only=True):
    """What a run was admitted with. Whoever carries the run on is bound by it."""

    definition: AgentDefinition
    model: str
    instructions: str
    """The whole system prompt."""
    tools: tuple[ToolSpec, ...]
    policy: Policy
    variables: tuple[str, ...]
    """Names of the further variables that commands may see."""
    budget: Budget
    unattended: bool
    """Whether a call that needs approval is denied instead of parked."""
    trusted: bool = False
    """Whether the provider may load its own settings from the repository."""
    delegates: tuple[str, ...] = ()
    """Whom it may ask."""
    mcp: tuple[str, ...] = ()
    """The MCP servers and tools that it may use."""
    apis: tuple[ApiGrant, ...] = ()
    confinement: SandboxSettings = SandboxSettings()
    release: str = ""
    """Of the Retinue that sent it to a cluster. An older worker leaves it alone."""
