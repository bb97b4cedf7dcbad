"""The provider of runs that Retinue's own code performs: a single tool call, or the steps of a workflow."""

from retinue.core.ports.drivers import Driver, DriverConfig
from retinue.core.ports.providers import Capabilities, Profile


def _driver(config: DriverConfig) -> Driver:
    from retinue.drivers.direct.driver import DirectDriver

    return DirectDriver(config)


PROFILE = Profile(
    id="direct", title="A call with no agent", capabilities=Capabilities(continues=False), driver=_driver
)
