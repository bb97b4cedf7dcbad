import fcntl
import os
import shutil
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer
from tests.support.project import Project

# A ledger holds its workspace's path, so an archive is opened where it was recorded.
PLACE = Path("/tmp/retinue-format")


@pytest.fixture
def project():
    lock = os.open(PLACE.with_suffix(".lock"), os.O_RDONLY | os.O_CREAT)
    fcntl.flock(lock, fcntl.LOCK_EX)
    shutil.rmtree(PLACE, ignore_errors=True)
    PLACE.mkdir()
    with ModelServer() as server:
        yield Project(PLACE, server)
    shutil.rmtree(PLACE)
    os.close(lock)
