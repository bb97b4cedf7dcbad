"""The one place where a run's spec is built, whatever its kind."""

import msgspec
from msgspec import Struct

from retinue.core.permissions.policy import DEFAULT_POLICY, Policy, SandboxSettings
from retinue.core.ports.drivers import Driver
from retinue.core.runs.budget import Budget, Pool
from retinue.core.runs.spec import AgentDefinition, RunSpec
from retinue.core.secrets import pasted_keys
from retinue.core.settings.apis import ApiGrant
from retinue.services.context.app import AppContext


class Permissions(Struct, frozen=True, kw_only=True):
    """What a run may do and spend. The defaults grant nothing from the user's settings."""

    policy: Policy = DEFAULT_POLICY
    budget: Budget = Budget()
    variables: tuple[str, ...] = ()
    sandbox: SandboxSettings = SandboxSettings()
    unattended: bool = False
    pool: Pool | None = None
    fallback: str = ""


def without_secrets(app: AppContext, definition: AgentDefinition) -> AgentDefinition:
    """Return a definition as it is stored. Its file may hold a key that was pasted there."""
    app.secrets.add(pasted_keys(f"{definition.settings.description}\n{definition.prompt}"))
    hidden = app.secrets.hide(msgspec.json.encode(definition).decode())
    return msgspec.json.decode(hidden, type=AgentDefinition)


def build_spec(
    definition: AgentDefinition,
    driver: Driver | None,
    permissions: Permissions,
    *,
    instructions: str = "",
    trusted: bool = False,
    restrictions: tuple[str, ...] = (),
    delegates: tuple[str, ...] = (),
    mcp: tuple[str, ...] = (),
    apis: tuple[ApiGrant, ...] = (),
    schema: str = "",
) -> RunSpec:
    """Return the spec of a new run. `driver` is None if Retinue does not execute the run."""
    return RunSpec(
        definition=definition,
        model=driver.model if driver else "its own",
        instructions=instructions,
        tools=driver.tools if driver else (),
        policy=permissions.policy,
        variables=permissions.variables,
        budget=permissions.budget,
        unattended=permissions.unattended,
        pool=permissions.pool,
        fallback=permissions.fallback,
        trusted=trusted,
        restrictions=restrictions,
        delegates=delegates,
        mcp=mcp,
        apis=apis,
        schema=schema,
        confinement=permissions.sandbox,
    )
