import pytest

from tests.support.model_server import WIRES, ModelServer


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture(params=WIRES)
def wire(request):
    return request.param
