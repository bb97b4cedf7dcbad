"""Building the driver for an agent's provider."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from retinue.core.errors import UsageError
from retinue.core.ports.drivers import Driver, DriverConfig
from retinue.core.ports.providers import Profile
from retinue.core.ports.tools import Tool
from retinue.core.runs.spec import AgentDefinition
from retinue.services.context.app import AppContext

if TYPE_CHECKING:
    from retinue.services.admission.apis import Apis


def default_model(app: AppContext, profile: Profile) -> str | None:
    """Return the user's default model, or None for another program, which has its own default."""
    return None if profile.is_external else app.environ.get("RETINUE_MODEL") or app.config.default_model


def build_driver(
    app: AppContext,
    definition: AgentDefinition,
    model: str | None,
    tools: Sequence[Tool],
    apis: "Apis | None" = None,
) -> Driver:
    """Build the driver for an agent's provider, without starting anything."""
    if model and not model.isprintable():
        raise UsageError("unknown_model", f"{model!a} is not a model's name.")
    if (profile := app.providers.get(definition.settings.provider)) is None:
        raise UsageError("bad_settings", f"There is no provider `{definition.settings.provider}` any more.")
    # Another program gets one of Retinue's own secrets only if it is also that program's key.
    secret = app.config.own_secrets if profile.is_external else set()
    secret.difference_update(profile.keys or (), profile.logins)
    config = DriverConfig(
        profile=profile,
        definition=definition,
        model=model,
        tools=tools,
        aliases=app.config.models,
        environ={name: value for name, value in app.environ.items() if name not in secret},
        cache=app.folders.cache,
        servers=app.config.mcp,
        api_tools=apis.tools(app) if apis else (),
    )
    return profile.driver(config)
