import json
import sys
from importlib import import_module

import pytest


@pytest.fixture(scope="session")
def generated():
    """It is generated once, by the first test's server."""
    return {}


@pytest.fixture
def client(served, project, generated, tmp_path_factory):
    """The client that Retinue generates from the server's own document."""
    if not generated:
        folder = tmp_path_factory.mktemp("client")
        manifest = project.json(
            "generate", f"{served.url}/openapi.json", "-g", "python-client", "-o", folder / "own"
        )
        assert [issue for issue in manifest["issues"] if issue["level"] != "info"] == [], json.dumps(
            manifest["issues"]
        )
        sys.path.append(str(folder))
        generated["client"] = import_module("own.client")
    with generated["client"].Client(served.url, credentials={"token": served.secret}) as connected:
        yield connected


@pytest.fixture
def models(client):
    return import_module("own.models")


@pytest.fixture
def refused(client, generated):
    def attempt(method, *arguments, **more):
        with pytest.raises(generated["client"].ApiError) as caught:
            method(*arguments, **more)
        return caught.value

    return attempt
