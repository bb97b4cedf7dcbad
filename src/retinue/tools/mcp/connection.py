"""One session with a server, through the SDK. Whatever goes wrong in it is a `ServerFailure`."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from typing import Any

import httpx2
from mcp import Client, ClientSession, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from retinue.core.ports.sandbox import Sandbox
from retinue.core.ports.tools import Output
from retinue.core.runs.transcript import ToolSpec
from retinue.core.settings.mcp import ServerSettings
from retinue.system.network import describe_error, root_cause
from retinue.tools.mcp import limits
from retinue.tools.mcp.content import output_of
from retinue.tools.mcp.link import ServerFailure, TrafficMonitor, quoted
from retinue.tools.mcp.stdio import over_stdio
from retinue.tools.mcp.streamable import over_http

# With no handler, Python would print the SDK's tracebacks about a server's errors.
for _logger in ("mcp", "client"):
    logging.getLogger(_logger).addHandler(logging.NullHandler())

_IDENTITY = types.Implementation(name="retinue", version=version("retinue"))
# The SDK also gives these codes to an HTTP response that it cannot read.
_UNREADABLE = (types.PARSE_ERROR, types.INVALID_REQUEST)
_POLL_SECONDS = 0.25


class McpConnection:
    def __init__(
        self, settings: ServerSettings, environ: Mapping[str, str], hide: Callable[[str], str]
    ) -> None:
        self._settings = settings
        self._environ = environ
        self._hide = hide
        self._monitor = TrafficMonitor()
        self._closing = asyncio.Event()
        self._session_task: asyncio.Task[None] | None = None
        self._session: ClientSession | None = None

    @property
    def problem(self) -> str | None:
        """Why the connection can take no more calls, or None while it can."""
        return self._monitor.problem

    @property
    def stderr(self) -> str:
        return self._monitor.stderr.decode(errors="replace")

    async def open(self, sandbox: Sandbox) -> list[ToolSpec]:
        """Start or reach the server, and list its tools as it names them."""
        listed: asyncio.Future[list[ToolSpec]] = asyncio.get_running_loop().create_future()
        self._session_task = task = asyncio.create_task(self._run_session(sandbox, listed))
        seconds = self._settings.start_seconds or limits.START_SECONDS
        endings: list[asyncio.Future[Any]] = [listed, task]
        await asyncio.wait(endings, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if listed.done():
            return listed.result()
        self._monitor.fail(f"did not list its tools within {seconds:g} s (`start_seconds`)")
        raise ServerFailure(f"{self.problem}{self._stderr_note()}")

    async def call(self, tool: str, arguments: dict[str, Any]) -> Output:
        assert self._session
        monitor, seconds = self._monitor, self._settings.seconds or limits.CALL_SECONDS
        monitor.begin_request()
        send = partial(self._session.call_tool, tool, arguments, allow_input_required=True)
        state = None
        try:
            async with asyncio.timeout(seconds):
                result = await send()
                # A server that asks for no input is still working, and needs its state back to continue.
                while (state := _unfinished(result)) is not None:
                    await asyncio.sleep(_POLL_SECONDS)
                    result = await send(request_state=state)
        except TimeoutError:
            problem = monitor.problem or f"did not answer within {seconds:g} s (`seconds`)"
            raise ServerFailure(problem, in_doubt=True) from None
        except Exception as error:
            failure = ServerFailure(
                self._describe(error), in_doubt=state is not None or self._is_in_doubt(error)
            )
            if isinstance(error, ConnectionClosedError | SessionNotFoundError):
                monitor.fail(failure.problem)
                failure.problem += self._stderr_note()
            raise failure from error
        if isinstance(result, types.CallToolResult):
            return output_of(result)
        return Output("The tool asked for a person's or a model's input, which was declined.", "declined")

    async def close(self) -> None:
        self._monitor.fail("was stopped")
        if not (task := self._session_task):
            return
        self._closing.set()
        try:
            if self._session:
                await asyncio.wait([task], timeout=2 * limits.EXIT_SECONDS)
            # On its way out the SDK ends the HTTP session, and a server may hang in that too.
            while task.cancel():
                await asyncio.wait([task], timeout=limits.EXIT_SECONDS)
        finally:
            task.cancel()

    async def _run_session(self, sandbox: Sandbox, listed: "asyncio.Future[list[ToolSpec]]") -> None:
        """Keep the session open until `close` is called.

        This runs as its own task, since the SDK's cancel scopes must end in the task that began them, and
        must not cancel the run.
        """
        settings, monitor = self._settings, self._monitor
        if settings.url:
            transport = over_http(monitor, settings, self._environ)
        else:
            variables = {name: self._environ[name] for name in settings.env} | settings.env_values
            transport = over_stdio(monitor, sandbox, settings.command, variables)
        try:
            # With no callbacks the SDK declines sampling, elicitation and roots.
            client = Client(transport, client_info=_IDENTITY, cache=None, validate_tool_results=False)
            async with client:
                listed.set_result(await _list_tools(client.session))
                self._session = client.session
                await self._closing.wait()
        except Exception as error:
            monitor.fail(self._describe(error))

    def _describe(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        status = self._monitor.status or 0
        if isinstance(error, ServerFailure):
            return error.problem
        if self._monitor.problem:
            return self._monitor.problem
        if _never_connected(error):
            return f"cannot be reached: {self._quote(describe_error(root_cause(error)))}"
        if isinstance(error, ConnectionClosedError):
            return "dropped the connection"
        if status in (401, 403):
            return f"refused the credentials (HTTP {status}, `token_env`)"
        if isinstance(error, MCPError):
            answer = f"HTTP {status}" if status >= 300 else f"error {error.code}"
            return f"answered with {answer}: {self._quote(error.message)}"
        return f"gave no valid answer: {self._quote(str(error))}"

    def _is_in_doubt(self, error: Exception) -> bool:
        """Return whether a call may have reached the server without getting the server's own verdict."""
        status = self._monitor.status
        if isinstance(error, ConnectionClosedError):
            return status is not None or not _never_connected(error)
        if not isinstance(error, MCPError):
            return True
        return status is not None and (status >= 500 or (status < 300 and error.code in _UNREADABLE))

    def _stderr_note(self) -> str:
        """Return a sentence that quotes the end of the server's standard error, if it wrote any."""
        end = self._hide(self._monitor.stderr.decode(errors="replace"))[-limits.QUOTED_BYTES :]
        return f". It last said: {quoted(end)}" if end.strip() else ""

    def _quote(self, text: str) -> str:
        return quoted(self._hide(text))


async def _list_tools(session: ClientSession) -> list[ToolSpec]:
    if session.server_capabilities and session.server_capabilities.tools is None:
        return []
    tools: dict[str, ToolSpec] = {}
    cursors: list[str | None] = [None]
    for _ in range(limits.PAGES):
        page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursors[-1]))
        tools |= {one.name: ToolSpec(one.name, one.description or "", one.input_schema) for one in page.tools}
        if len(tools) > limits.LISTED_TOOLS:
            raise ServerFailure(f"lists more than {limits.LISTED_TOOLS:,} tools")
        # An empty cursor is valid. A server that means the end by it starts again, and so sends it twice.
        if not page.next_cursor and page.next_cursor in cursors:
            return list(tools.values())
        cursors.append(page.next_cursor)
    raise ServerFailure(f"lists its tools on more than {limits.PAGES} pages")


def _unfinished(result: object) -> str | None:
    if isinstance(result, types.InputRequiredResult) and not result.input_requests:
        return result.request_state
    return None


def _never_connected(error: BaseException) -> bool:
    return isinstance(error.__cause__, httpx2.ConnectError | httpx2.ProxyError)
