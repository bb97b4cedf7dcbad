"""The driver of each provider. Each is imported when it is first asked for."""

from collections.abc import Callable, Mapping

from retinue.core.drivers import Assignment, Driver


def _native(assignment: Assignment) -> Driver:
    from retinue.drivers.native.driver import NativeDriver

    return NativeDriver(assignment)


DRIVERS: Mapping[str, Callable[[Assignment], Driver]] = {"native": _native}
