"""A plain command: the prompt on its input, and the answer on its output."""

from retinue.core.ports.drivers import Driver, DriverConfig
from retinue.core.ports.providers import PROGRAM_CAPABILITIES, Capabilities, Profile
from retinue.core.settings.providers import ProviderSettings

_CAPABILITIES = Capabilities(
    exact_resume=False,
    observe=False,
    continues=False,
    instructions="prefix",
    measures=frozenset({"seconds"}),
    asks=False,
)


def _driver(config: DriverConfig) -> Driver:
    from retinue.drivers.command.session import CommandSession
    from retinue.drivers.external.driver import ProgramDriver

    return ProgramDriver(config, CommandSession)


def profile(name: str, settings: ProviderSettings) -> Profile:
    return Profile(
        id=name,
        title=name,
        capabilities=_CAPABILITIES,
        driver=_driver,
        command=settings.command,
        settings=settings,
        needs=PROGRAM_CAPABILITIES if settings.capabilities is None else settings.capabilities,
        keys=None,
    )
