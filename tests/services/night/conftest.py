import pytest

from tests.support.clock import Clock


@pytest.fixture
def clock(project):
    """A clock that stands at one in the morning, so that no test meets midnight by chance."""
    project.environ["TZ"] = "UTC"
    clock = Clock(project)
    clock.advance(86400 - clock.now() % 86400 + 3600)
    return clock
