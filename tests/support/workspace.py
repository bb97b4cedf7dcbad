"""A folder in which the built-in tools are called directly, with the real sandbox and no model."""

import asyncio
import os
import shutil
import subprocess
import uuid
from functools import cached_property

import jsonschema_rs
import pytest

from retinue.core.permissions.policy import DEFAULT_POLICY, SandboxSettings
from retinue.core.ports.tools import ToolContext, ToolError
from retinue.sandbox.run import RunSandboxes
from retinue.sandbox.scope import SandboxScope
from retinue.system.environment import child_environment
from retinue.tools.registry import BUILT_IN


class Workspace:
    """A folder whose tools are called as the gate calls them."""

    def __init__(self, folder):
        self.outside = folder.resolve()
        self.root = self.outside / "workspace"
        self.root.mkdir()
        self.run = uuid.uuid4().hex
        self.environment = child_environment(
            {"PATH": os.environ["PATH"], "HOME": str(self.outside), "GIT_CONFIG_NOSYSTEM": "1"}
        )
        self.seen, self.artifacts, self.denied = {}, {}, set()
        self.events = []
        self.private = (self.root / "state",)
        self.policy, self.confinement = DEFAULT_POLICY, SandboxSettings()

    @cached_property
    def loop(self):
        return asyncio.Runner()

    @cached_property
    def sandboxes(self):
        """They keep the settings that they are first used with, until `close`."""
        return RunSandboxes(
            SandboxScope(
                run=self.run,
                root=self.root,
                workspace=str(self.root),
                environ=self.environment,
                private=self.private,
                settings=self.confinement,
                policy=lambda: self.policy,
                record=self.events.append,
            )
        )

    def close(self):
        """End the run. A later call belongs to a new one."""
        sandboxes, loop = vars(self).pop("sandboxes", None), vars(self).pop("loop", None)
        if loop:
            with loop:
                if sandboxes:
                    loop.run(sandboxes.close())

    def add(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def plan(self, tool, /, **arguments):
        tool = BUILT_IN[tool] if isinstance(tool, str) else tool
        jsonschema_rs.validate(tool.spec.parameters, arguments)
        context = ToolContext(
            run=self.run,
            root=self.root,
            private=self.private,
            policy=self.policy,
            sandboxes=self.sandboxes,
            environment=self.environment,
            seen=self.seen,
            may_read=lambda path: path not in self.denied,
            artifact=self.artifacts.get,
        )
        return tool.plan(arguments, context)

    def output(self, tool, /, **arguments):
        output = self.loop.run(self.plan(tool, **arguments).perform())
        output.text.encode()  # no surrogate may reach the ledger
        if output.seen:
            self.seen[output.seen.path] = output.seen.digest
        return output

    def call(self, tool, /, **arguments):
        return self.output(tool, **arguments).text

    def failure(self, tool, /, **arguments):
        with pytest.raises(ToolError) as caught:
            self.output(tool, **arguments)
        caught.value.message.encode()
        return caught.value

    def git(self, *arguments, check=True):
        if not shutil.which("git"):
            pytest.skip("git is not installed")
        argv = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(
            argv, cwd=self.root, env=self.environment, check=check, capture_output=True, text=True
        ).stdout

    def commit(self, files):
        self.add(files)
        self.git("init", "-b", "main")
        self.git("add", "--all", "--force")
        self.git("commit", "-m", "Change")

    def shell(self, script, **arguments):
        return self.call("exec", argv=["sh", "-c", script], **arguments)
