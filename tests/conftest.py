import gc
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.api import serve_api
from tests.support.cluster import Cluster
from tests.support.daemons import PostgreSQL, Temporal
from tests.support.forking import ForkServer
from tests.support.model_server import ModelServer
from tests.support.project import Project
from tests.support.serving import Served
from tests.support.team import Team
from tests.support.tmux import TmuxServer
from tests.support.workspace import Workspace

# Where `make programs` installs the programs that machines seldom have in a recent version.
os.environ["PATH"] = f"{Path(__file__).parent.parent / '.programs/bin'}{os.pathsep}{os.environ['PATH']}"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption("--fresh", action="store_true", help="start a new interpreter for every command")
    parser.addoption("--postgresql", action="store_true", help="keep every project's ledger there")
    parser.addoption("--kills", type=int, default=20, help="how many kills the crash campaign makes")
    parser.addoption("--task-kills", type=int, default=10, help="how many kills the tasks' campaign makes")
    parser.addoption("--cap-runs", type=int, default=7, help="how many runs the campaign on caps has")
    parser.addoption("--storm", type=int, default=24, help="how many runs the cluster's storm has")
    parser.addoption("--crash-seed", type=int, default=1, help="the crash campaign's seed")


def pytest_xdist_auto_num_workers():
    return os.cpu_count() + 1  # since tests spend a third of their time waiting


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    gc.disable()  # or the collector walks every test and library over and over
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(5000)
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, and --no-skips is set: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def prices(tmp_path_factory):
    """A price cache for the whole run. Each worker's temporary folder lies in one that they share."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache/prices"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def fork_server():
    with closing(ForkServer()) as server:
        yield server


@pytest.fixture
def project(tmp_path, request, prices, fork_server):
    markers = {marker.name for marker in request.node.iter_markers()}
    is_fresh = request.config.getoption("--fresh") or markers & {"fresh", "smoke"}
    with ModelServer() as server:
        project = Project(tmp_path.resolve(), server, forks=None if is_fresh else fork_server, prices=prices)
        if request.config.getoption("--postgresql"):
            project.share_ledger(request.getfixturevalue("postgresql").new_database())
        yield project
        project.end_executors()


@pytest.fixture(scope="session")
def postgresql(tmp_path_factory):
    with PostgreSQL(tmp_path_factory.mktemp("postgresql")) as server:
        yield server


@pytest.fixture(scope="module")  # an idle one still uses the processor
def temporal(tmp_path_factory):
    with Temporal(tmp_path_factory.mktemp("temporal"), workflow_task_seconds=2) as server:
        yield server


@pytest.fixture
def cluster(project, postgresql, temporal):
    with closing(Cluster(project, postgresql, temporal)) as cluster:
        yield cluster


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


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory):
    return lambda: Workspace(tmp_path_factory.mktemp("tools"))


@pytest.fixture
def workspace(new_workspace):
    with closing(new_workspace()) as workspace:
        yield workspace
