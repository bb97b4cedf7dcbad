"""The provider for any agent that speaks the Agent Client Protocol."""

from retinue.core.ports.drivers import Driver, DriverConfig
from retinue.core.ports.providers import Capabilities, Profile
from retinue.core.settings.providers import ProviderSettings


def _driver(config: DriverConfig) -> Driver:
    from retinue.drivers.acp.session import AcpSession
    from retinue.drivers.external.driver import ProgramDriver

    return ProgramDriver(config, AcpSession)


def profile(name: str, settings: ProviderSettings) -> Profile:
    measures = frozenset({"tool_calls", "seconds"})
    return Profile(
        id=name,
        title=name,
        capabilities=Capabilities(instructions="prefix", measures=measures, asks=settings.asks),
        driver=_driver,
        command=settings.command,
        settings=settings,
        keys=None,
    )
