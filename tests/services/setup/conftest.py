import asyncio
import uuid
from importlib import import_module

import pytest

from retinue.core.ports.tools import ToolContext
from retinue.services.context.app import AppContext
from retinue.services.setup.apply import apply
from retinue.services.setup.commands import SetupRequest, plan_for
from retinue.services.setup.tool import SetupTool


class Setup:
    """Calls the tool as the gate does, in a project's fresh HOME."""

    def __init__(self, project):
        self.project = project
        self.tool = SetupTool(AppContext(project.root, project.environ))

    def registration(self, provider, command=("retinue", "mcp")):
        module = import_module(f"retinue.drivers.{provider}.registration")
        return module.registration(self.project.environ, command)

    def path(self, provider):
        return self.registration(provider).path

    def write(self, provider, content):
        return self.project.write(self.path(provider), content)

    def plan(self, provider, remove=False):
        context = ToolContext(
            run=uuid.uuid4().hex,
            root=self.project.root,
            private=(),
            sandboxes=None,
            environment={},
            seen={},
            may_read=lambda path: False,
            artifact=lambda name: None,
        )
        return self.tool.plan({"provider": provider, "remove": remove}, context)

    def add(self, provider):
        return asyncio.run(self.plan(provider).perform()).text

    def remove(self, provider):
        return asyncio.run(self.plan(provider, remove=True).perform()).text

    def order(self, *order):
        with AppContext(self.project.root, self.project.environ) as app:
            return plan_for(app, SetupRequest(*order))

    def perform(self, *order):
        return self.apply(self.order(*order))

    def apply(self, survey):
        self.project.state.mkdir(exist_ok=True)
        apply(survey.edits, self.project.state, uuid.uuid4().hex)
        return survey

    def home(self):
        """Every file and folder of the user's."""
        paths = (path for path in self.project.home.rglob("*") if not path.is_relative_to(self.project.state))
        return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


@pytest.fixture
def setup(project):
    return Setup(project)
