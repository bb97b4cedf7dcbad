import pytest

from tests.support.tasks import make_shop


@pytest.fixture
def shop(project):
    return make_shop(project)


@pytest.fixture
def players(shop):
    return shop.server.script
