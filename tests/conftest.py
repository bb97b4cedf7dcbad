import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.api import serve_api
from tests.support.model_server import ModelServer
from tests.support.project import Project
from tests.support.serving import Served
from tests.support.team import Team
from tests.support.tmux import TmuxServer

# Where `make test` installs the programs that machines seldom have in a recent version.
os.environ["PATH"] = f"{Path(__file__).parent.parent / '.programs/bin'}{os.pathsep}{os.environ['PATH']}"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption("--kills", type=int, default=20, help="how many kills the crash campaign makes")
    parser.addoption("--crash-seed", type=int, default=1, help="the crash campaign's seed")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, and --no-skips is set: {report.longrepr[-1]}"
    return report


@pytest.fixture
def project(tmp_path):
    with ModelServer() as server:
        yield (project := Project(tmp_path.resolve(), server))
        project.end_executors()


@pytest.fixture
def tmux(project):
    if not (program := shutil.which("tmux")):
        pytest.skip("tmux is not installed")
    if not shutil.which("tmux", path=project.environ["PATH"]):
        project.environ["PATH"] += f"{os.pathsep}{Path(program).parent}"
    with closing(TmuxServer(project)) as server:
        yield server


@pytest.fixture
def team(project, tmux):
    return Team(project, tmux)


@pytest.fixture
def served(project):
    with Served(project) as server:
        yield server


@pytest.fixture
def api():
    with serve_api() as server:
        yield server
