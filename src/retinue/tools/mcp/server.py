"""One server in one run: started through the gate, and started again if it goes away."""

import asyncio
import shlex
from collections.abc import Collection, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from retinue.core.digests import digest_of
from retinue.core.permissions.effects import SERVER_START, Capability, Effect
from retinue.core.ports.drivers import RunContext
from retinue.core.ports.sandbox import SandboxError, SandboxRequest
from retinue.core.ports.tools import Action, Output, ToolError
from retinue.core.runs.transcript import ToolSpec
from retinue.core.settings.mcp import ServerSettings
from retinue.tools.mcp import limits
from retinue.tools.mcp.catalog import McpCatalog, build_catalog
from retinue.tools.mcp.link import ServerFailure
from retinue.tools.text import with_notes

if TYPE_CHECKING:
    from retinue.tools.mcp.connection import McpConnection


class McpServer:
    def __init__(
        self,
        ctx: RunContext,
        name: str,
        settings: ServerSettings,
        chosen: Collection[str] | None,
        environ: Mapping[str, str],
        starts: int,
    ) -> None:
        """`starts` counts the conversation's finished starts, so that a suspended start keeps its call id."""
        self.name = name
        self.settings = settings
        self.catalog = McpCatalog()
        self._ctx = ctx
        self._chosen = chosen
        self._environ = environ
        self._starts = starts
        self._restarts = 0
        request = SandboxRequest(
            table=f"mcp.{name}", access=settings, command=self._command(), is_server=True
        )
        self._sandbox = ctx.sandboxes.open(request)
        self._connection: McpConnection | None = None

    async def start(self) -> None:
        """Start the server. Raises `ToolError` if that is refused, and `ServerFailure` if it fails."""
        ctx = self._ctx
        if unset := [name for name in self.settings.secret_variables if not self._environ.get(name)]:
            raise ServerFailure(f"needs {', '.join(unset)}, which is not set")
        self._starts += 1
        call = f"{SERVER_START}{self.name}:{self._starts}"
        try:
            await ctx.permit(call, lambda _: Action(self._start_effect(), None), awaited=False)
            self.catalog = await self._discover()
        except ToolError as error:
            ctx.finish(call, Output(error.message, error.code))
            raise
        except ServerFailure as failure:
            await self.close()
            notes = self._sandbox.after_call(
                self._connection.stderr if self._connection else "", has_failed=True
            )
            ctx.finish(call, Output(self.describe_failure(failure), "server_failed", notes=tuple(notes)))
            raise
        ctx.finish(call, Output(f"`{self.name}` is ready."))

    def own_name(self, spec: ToolSpec) -> str:
        """Return the server's name for a tool, which must still be the one that the model was shown."""
        if self._connection is None:
            raise ToolError("denied", f"Not run: starting the MCP server `{self.name}` was denied.")
        now = self.catalog.specs.get(spec.name)
        if now is None or now.parameters != spec.parameters:
            change = f"has changed the schema of `{spec.name}`" if now else f"no longer offers `{spec.name}`"
            message = f"Not run: the MCP server `{self.name}` {change}. A new run gets its present tools."
            raise ToolError("tool_changed", message)
        return self.catalog.own_names[spec.name]

    async def call(self, spec: ToolSpec, arguments: dict[str, Any]) -> Output:
        if self._connection and (problem := self._connection.problem):
            await self.close()
            if self._restarts == limits.RESTARTS:
                raise ServerFailure(f"{problem}, and is not started again after {limits.RESTARTS} restarts")
            self._restarts += 1
            await self.start()
        tool = self.own_name(spec)
        assert self._connection
        if not self.settings.url:
            try:
                await self._sandbox.before_call()
            except SandboxError as error:
                raise ToolError("cannot_confine", f"Not run: {error}") from None
        output = await self._connection.call(tool, arguments)
        notes = self._sandbox.after_call(output.text, has_failed=bool(output.error))
        return replace(output, text=with_notes(output.text, *notes), notes=tuple(notes)) if notes else output

    async def close(self) -> None:
        if self._connection:
            await self._connection.close()

    def describe_failure(self, failure: ServerFailure) -> str:
        """Describe a failure in a sentence that names the server."""
        return f"The MCP server `{self.name}` {failure.problem}."

    async def _discover(self) -> McpCatalog:
        ctx = self._ctx
        # The SDK takes over a second to import, and other runs may share this loop.
        await asyncio.to_thread(import_module, "retinue.tools.mcp.connection")
        from retinue.tools.mcp.connection import McpConnection

        self._connection = connection = McpConnection(self.settings, self._environ, ctx.hide_secrets)
        listed = await connection.open(self._sandbox)
        return await asyncio.to_thread(build_catalog, self.name, listed, self._chosen, ctx.hide_secrets)

    def _command(self) -> tuple[str, ...]:
        return (*self.settings.command, *self.settings.env_values.values())

    def _start_effect(self) -> Effect:
        settings, tool = self.settings, f"{SERVER_START}{self.name}"
        given = digest_of(
            [
                settings.url,
                settings.secret_variables,
                settings.env_values,
                settings.headers,
                settings.headers_env,
            ]
        )
        if settings.url:
            # Some servers take their key in the query.
            address = urlsplit(settings.url)._replace(query="", fragment="").geturl()
            summary = f"connect to the MCP server {self.name}: {self._ctx.hide_secrets(address)}"
            return Effect(tool, summary, (Capability.NETWORK,), digest=given)
        argv = tuple(map(self._ctx.hide_secrets, settings.command))
        summary = f"start the MCP server {self.name}: {shlex.join(argv)}"
        return Effect(
            tool, summary, (Capability.EXEC,), argv=argv, digest=given, unconfined=self._sandbox.unconfined
        )
