"""Retinue's own agent loop."""

from retinue.core.ports.drivers import Driver, DriverConfig
from retinue.core.ports.providers import Capabilities, Profile


def _driver(config: DriverConfig) -> Driver:
    from retinue.drivers.native.driver import NativeDriver

    return NativeDriver(config)


PROFILE = Profile(
    id="native",
    title="Retinue's own agents",
    capabilities=Capabilities(steer=True, measures=Capabilities().measures | {"context"}),
    driver=_driver,
)
