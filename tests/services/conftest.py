import pytest

from tests.support.model_server import hang

# Loaded by every Python that the test starts. The leap to the real time is a gap, and so is not charged.
HELD_CLOCK = """
import os, time, types
from retinue.system import clock
released = os.path.join(os.path.dirname(__file__), "released")
clock.time = types.SimpleNamespace(monotonic=lambda: time.monotonic() if os.path.exists(released) else 0)
"""


@pytest.fixture
def timed_hang(project):
    """A step that hangs. No working time passes before it, so that is where a budget of seconds ends."""
    folder = project.on_startup(HELD_CLOCK)

    def step(_):
        (folder / "released").touch()
        return hang()

    return step
