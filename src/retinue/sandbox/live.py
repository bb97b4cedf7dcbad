"""One sandbox, from its first process until it is closed."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from retinue.core.output import Captured
from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import Decision
from retinue.core.ports.sandbox import SandboxError, SandboxRequest
from retinue.core.runs.events import Noted
from retinue.sandbox import limits
from retinue.sandbox.caps import Caps
from retinue.sandbox.client import HelperClient, HelperError, PipedProcess, StartedProcess, started_helper
from retinue.sandbox.files.paths import WorktreePaths
from retinue.sandbox.files.workspace import SandboxFiles
from retinue.sandbox.helper.protocol import (
    COPY,
    LIBRARY,
    NAMESPACES,
    PRIVATE,
    READ,
    UNCONFINED,
    WRITE,
    kind_at,
)
from retinue.sandbox.hints import WITHOUT_NAMESPACES, Hints
from retinue.sandbox.network.connections import loopback_listener
from retinue.sandbox.network.egress import Egress
from retinue.sandbox.network.server import NetworkServer, proxy_variables
from retinue.sandbox.scope import SandboxScope
from retinue.system.environment import PROXY_VARIABLES, child_environment
from retinue.system.processes import OutputPipe


class LiveSandbox:
    """The implementation of `Sandbox`, whose protocol describes its methods."""

    _has_had_namespaces = False
    """Whether any sandbox of this process has had them, so that the next need not be started to tell."""

    def __init__(self, scope: SandboxScope, request: SandboxRequest) -> None:
        self._scope = scope
        self._request = request
        self._hints = Hints(scope, request)
        self._egress = Egress(scope, request, self._hints)
        self._caps = Caps(scope.settings)
        policy = scope.policy()
        is_open = policy.decisions[Capability.NETWORK] is Decision.ALLOW and not policy.deny_rules("host")
        self._shares_network = is_open and not request.is_read_only
        self._lock = asyncio.Lock()
        self._stack = AsyncExitStack()
        self._helper: HelperClient | None = None
        self._files: SandboxFiles | None = None
        self._network: NetworkServer | None = None
        self._environment: dict[str, str] = {}
        self._pipes: list[OutputPipe] = []
        self._has_explained_masks = False
        self._open_calls = 0
        self.has_survivors = False
        self.namespace_refusal = None if sys.platform == "linux" else "it is not Linux"
        """Why a sandbox that has started has no namespaces, if it lacks them."""

    @property
    def unconfined(self) -> str | None:
        is_confined = self._scope.settings.enabled and self._request.access.confine is not False
        return None if is_confined else "Not confined: `confine = false` is in your config.toml."

    @cached_property
    def paths(self) -> WorktreePaths:
        return WorktreePaths(self._scope, has_mounts=not (self.unconfined or self.namespace_refusal))

    async def shown(self, real: Path) -> Path:
        if self.paths.is_mounted and not LiveSandbox._has_had_namespaces:
            with suppress(SandboxError):  # Starting a process will meet it again.
                await self.start()
        return Path(self.paths.shown(str(real)))

    async def run(
        self,
        argv: Sequence[str],
        *,
        seconds: float,
        limit: int,
        variables: Mapping[str, str] = {},
        cwd: Path | None = None,
        interleave: bool = True,
    ) -> Captured:
        output, errors, status = OutputPipe(limit), OutputPipe(limit), None
        try:
            self._open_calls += not self._request.is_read_only
            streams = [output.sink, (output if interleave else errors).sink]
            with closing(await self._start_process(argv, variables, cwd, streams)) as process:
                try:
                    with suppress(TimeoutError):
                        status = await asyncio.wait_for(process.wait(), seconds)
                finally:
                    if status is None:
                        await process.kill()
        finally:
            excerpts = output.take(), errors.take()
            self._pipes = [pipe for pipe in (*self._pipes, output, errors) if pipe.is_open]
        return Captured(status, *excerpts)

    @asynccontextmanager
    async def spawn(self, argv: Sequence[str], variables: Mapping[str, str]) -> AsyncIterator[PipedProcess]:
        try:
            async with PipedProcess.started(
                lambda ends: self._start_process(argv, variables, None, ends)
            ) as process:
                yield process
        finally:
            await self.close()

    async def before_call(self) -> None:
        self._open_calls += 1
        async with self._preparing() as helper:
            if self._files and helper.mode == NAMESPACES:
                await helper.guard(await asyncio.to_thread(self._files.guards))

    def after_call(self, output: str, *, has_failed: bool) -> list[str]:
        if not (self._files and self._network):
            return []
        notes = self._end_call(self._files)
        refusals = self._network.take_notes()
        for name in self._helper.killed_for_memory() if self._helper else ():
            cause = f"The sandbox killed `{name}`, since its processes used over {self._caps.memory_mb:,} MB."
            refusals.append(self._hints.for_cap(cause, "memory_mb", self._caps.memory_mb))
        if has_failed:
            refusals += filter(None, [self._explain(output, self._files, is_explained=bool(refusals))])
        return notes + refusals

    def access_to(self, path: str) -> Literal["none", "read", "write", "private"]:
        if not self._files:
            return "write"
        kind = kind_at(path, self._files.mounts)
        own = filter(None, [self._request.folder, self._files.stand_ins])
        is_temporary = kind == PRIVATE and not Path(path).is_relative_to(os.path.realpath(self._scope.home))
        if any(map(Path(path).is_relative_to, own)) or (is_temporary and not os.path.isfile(path)):
            return "private"
        return "write" if kind == WRITE else "read" if kind in (READ, COPY) else "none"

    def hint_for(self, path: str, *, write: bool) -> str:
        return self._hints.for_path(path, write=write)

    async def start(self) -> None:
        """Start the sandbox with no process in it."""
        async with self._preparing():
            pass

    async def close(self) -> None:
        """End every process. The next one would get a new sandbox."""
        helper, self._helper = self._helper, None
        try:
            await self._stack.aclose()
        finally:
            for pipe in self._pipes:
                pipe.close()
            self.has_survivors = self.has_survivors or bool(helper and helper.process.survives())

    def _end_call(self, files: SandboxFiles) -> list[str]:
        """Repair the workspace if a call was under way. What has appeared at any other time is the user's."""
        if not self._open_calls:
            return []
        self._open_calls -= 1
        return files.repair()

    def _close_files(self, files: SandboxFiles) -> None:
        with closing(files), suppress(OSError, SandboxError):
            for note in self._end_call(files):
                self._scope.record(Noted(note))

    def _explain(self, output: str, files: SandboxFiles, *, is_explained: bool) -> str | None:
        if files.has_namespaces and (cap := self._caps.reached_in(output)):
            return self._hints.for_cap(*cap)
        hint = self._hints.for_failure(
            output,
            files.all_mounts,
            self.paths,
            has_namespaces=files.has_namespaces,
            has_proxy=not (self._shares_network or is_explained),
        )
        if files.masked and not (hint or is_explained or self._has_explained_masks):
            self._has_explained_masks = True
            return self._hints.for_masks(files.masked)
        return hint

    async def _start_process(
        self, argv: Sequence[str], variables: Mapping[str, str], cwd: Path | None, streams: Sequence[int]
    ) -> StartedProcess:
        async with self._preparing() as helper:
            guards = await asyncio.to_thread(self._files.guards) if self._files else {}
            environment = {**self._environment, **variables}
            return await helper.start(guards, argv, cwd or self._scope.root, environment, streams)

    @asynccontextmanager
    async def _preparing(self) -> AsyncIterator[HelperClient]:
        """Yield the helper, starting it if there is none. One caller at a time has it."""
        async with self._lock:
            try:
                if not self._helper or self._helper.process.returncode is not None:
                    await self.close()
                    self._helper = await self._start()
                yield self._helper
            except HelperError as error:
                await self.close()
                raise SandboxError(
                    f"the sandbox cannot be set up here ({error}). {WITHOUT_NAMESPACES}"
                ) from None

    async def _start(self) -> HelperClient:
        scope = self._scope
        self._environment = child_environment(scope.environ)
        if not (self._request.is_server or self._request.is_read_only):
            self._environment = {**child_environment(scope.environ, scope.variables), **scope.callback}
        self._environment = self.paths.redirect(self._environment)
        if self.unconfined:
            helper = await self._enter(UNCONFINED)
            self._note_worktree()
            await helper.ready()
            return helper
        helper = await self._enter(LIBRARY if self.namespace_refusal else NAMESPACES)
        # This is worked out while the helper's interpreter starts.
        files = await asyncio.to_thread(
            SandboxFiles,
            scope,
            self._request,
            self._environment,
            self.paths,
            shares_network=self._shares_network,
        )
        helper = await self._confining(helper)
        if helper.mode == LIBRARY:
            self._caps.require_unset()
        await asyncio.to_thread(files.prepare, has_namespaces=helper.mode == NAMESPACES)
        LiveSandbox._has_had_namespaces |= helper.mode == NAMESPACES
        self._stack.callback(self._close_files, files)
        self._files, self._environment = files, files.environment
        await self._set_up(helper, files)
        self._note_worktree()
        # The stack ends the processes first, since they could undo the files' last repair.
        self._stack.push_async_callback(helper.end)
        return helper

    def _note_worktree(self) -> None:
        scope = self._scope
        if scope.worktree and not self._request.is_read_only:
            from retinue.sandbox.files.installs import worktree_notes

            for note in worktree_notes(scope, self.paths):
                if note not in scope.noted:
                    scope.noted.add(note)
                    scope.record(Noted(note))

    async def _enter(self, mode: str) -> HelperClient:
        starting = started_helper(mode, self._scope.run, shares_network=self._shares_network)
        return await self._stack.enter_async_context(starting)

    async def _confining(self, helper: HelperClient) -> HelperClient:
        """Return a helper that confines: this one, or else one that needs no namespaces."""
        try:
            await helper.ready()
            return helper
        except HelperError as error:
            if helper.mode == LIBRARY:
                raise HelperError(f"it has no namespaces, as {self.namespace_refusal}, and {error}") from None
            self.namespace_refusal = str(error)
            self.paths.unmount()
        await self._stack.aclose()
        return await self._confining(await self._enter(LIBRARY))

    async def _set_up(self, helper: HelperClient, files: SandboxFiles) -> None:
        scope, caps = self._scope, self._caps
        own = () if self._request.is_read_only else (*scope.ports, *self._request.ports)
        granted = (
            () if self._request.is_read_only else (*scope.settings.ports, *self._egress.loopback_ports())
        )
        self._network = network = NetworkServer(self._egress, scope.environ, own)
        self._stack.push_async_callback(network.close)
        # With the whole network, the proxy is needed only to keep the login of the user's own outside.
        has_proxy = not self._shares_network or any(
            name in scope.environ and name not in self._environment for name in PROXY_VARIABLES
        )
        with loopback_listener() as outside:
            port = outside.getsockname()[1]
            ports = list(dict.fromkeys([port, *own, *granted]))[: limits.FORWARDED_PORTS]
            sockets = await helper.set_up(
                files.shown_mounts,
                ports if files.has_namespaces else [*ports, *self._request.listens],
                memory=caps.memory_mb << 20,
                temporary=caps.temporary_mb << 20,
                processes=caps.processes,
            )
            if sockets:
                network.watch(sockets.pop(0))
            elif has_proxy:
                sockets = [outside.dup()]
        for listener in sockets:
            network.add(listener, is_proxy=listener.getsockname()[1] == port)
        if has_proxy:
            self._environment |= proxy_variables(port)
