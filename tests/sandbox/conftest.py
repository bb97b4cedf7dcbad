import pytest

from tests.support.confinement import require_confinement
from tests.support.web import serve_web


@pytest.fixture(autouse=True)
def confinement():
    require_confinement()


@pytest.fixture
def workspace(workspace):
    """Its home folder is the one around it."""
    workspace.private = (workspace.outside / "state",)
    return workspace


@pytest.fixture
def web():
    with serve_web() as server:
        yield server
