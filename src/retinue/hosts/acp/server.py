"""The ACP agent, on standard input and output."""

import asyncio
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from acp import PROTOCOL_VERSION, Agent, RequestError, schema, stdio_streams
from acp.core import AgentSideConnection

from retinue.core.errors import ConflictError, NotFoundError, RetinueError, UsageError
from retinue.core.runs.run import Reason, Stop
from retinue.hosts.acp import sessions
from retinue.hosts.acp.content import prompt_of
from retinue.hosts.acp.editor import EditorClient
from retinue.hosts.acp.turns import TurnRunner
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.process import signals_as_stops
from retinue.services.runs.lifecycle import admit
from retinue.system.jsonrpc import INVALID_PARAMS

_INTERNAL_ERROR, _NOT_FOUND = -32603, -32002


def serve(request: RunRequest) -> None:
    """Serve until the editor closes standard input, and then park the runs that are under way."""
    if not all(map(_is_pipe, (0, 1))):
        message = "`retinue acp` talks to an editor through pipes, but its input or output is not one."
        raise UsageError("bad_usage", message, "Have the editor start it. On a terminal, use `retinue ask`.")
    asyncio.run(_serve(request))


async def _serve(request: RunRequest) -> None:
    reader, writer = await stdio_streams()
    host = _Host(request)
    # The SDK answers "method not found" for the parts of the protocol that an agent leaves out.
    connection = AgentSideConnection(cast(Agent, host), writer, reader, listening=False)
    with signals_as_stops() as signalled:
        listening = asyncio.create_task(connection.listen())
        futures: list[asyncio.Future[Any]] = [listening, signalled]
        await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
        host.stop_all(
            signalled.result() if signalled.done() else Stop(Reason.INTERRUPTED, "Its editor left.")
        )
        listening.cancel()
        if writer.transport.get_write_buffer_size():
            writer.transport.abort()  # The editor may have stopped reading.
        await connection.close()
        await host.close()


class _Host:
    """The ACP agent. The SDK calls its methods by name, with the request's fields as keywords."""

    def __init__(self, request: RunRequest) -> None:
        self._request = request
        self._turns = TurnRunner(request)
        self._roots: dict[str, Path] = {}
        self._interrupts: dict[str, asyncio.Future[Stop]] = {}
        """The future that stops the turn, for each session that is answering a prompt."""

    def on_connect(self, connection: AgentSideConnection) -> None:
        self._connection = connection

    async def initialize(self, **_: object) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=schema.AgentCapabilities(
                load_session=True, prompt_capabilities=schema.PromptCapabilities(embedded_context=True)
            ),
            auth_methods=[],
            agent_info=schema.Implementation(name="retinue", title="Retinue", version=version("retinue")),
        )

    async def new_session(self, cwd: str, **_: object) -> schema.NewSessionResponse:
        def check() -> tuple[str, Path]:
            with _app_at(cwd) as app:
                admit(app, self._request).require_driver("an editor")
                return sessions.new_id(app), app.workspace.root

        with _as_rpc_errors():
            session, root = await asyncio.to_thread(check)
        self._roots[session] = root
        return schema.NewSessionResponse(session_id=session)

    async def load_session(self, cwd: str, session_id: str, **_: object) -> schema.LoadSessionResponse:
        with _as_rpc_errors(), _app_at(cwd) as app:
            sessions.check_id(app, session_id)
            root = self._roots[session_id] = app.workspace.root
            async with EditorClient(self._connection, session_id, root) as editor:
                editor.send(sessions.COMMANDS)
                sessions.replay(app, session_id, editor.send)
        return schema.LoadSessionResponse()

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: object) -> schema.PromptResponse:
        with _as_rpc_errors():
            if session_id not in self._roots:
                message = f"Session {session_id!a} is not open."
                raise NotFoundError("session_not_found", message, "Load it, or start a new one.")
            if session_id in self._interrupts:
                message = "This session is still answering a prompt."
                raise ConflictError("session_busy", message, "Wait for it, or cancel it.")
            root = self._roots[session_id]
            with AppContext(root) as app:
                async with EditorClient(self._connection, session_id, root) as editor:
                    editor.send(sessions.COMMANDS)
                    return await self._answer(app, session_id, prompt_of(prompt, root), editor)

    async def cancel(self, session_id: str, **_: object) -> None:
        self._stop(session_id, Stop(Reason.CANCELLED))

    def stop_all(self, stop: Stop) -> None:
        for session in self._interrupts:
            self._stop(session, stop)

    async def close(self) -> None:
        await self._turns.close()

    async def _answer(
        self, app: AppContext, session: str, prompt: str, editor: EditorClient
    ) -> schema.PromptResponse:
        """Run the turn in a task of its own, so that the first reason to stop it is the one recorded."""
        interrupt = self._interrupts[session] = asyncio.get_running_loop().create_future()
        turn = asyncio.create_task(self._turns.run(app, session, prompt, editor, interrupt))
        try:
            while not turn.done():
                try:
                    await asyncio.wait([turn])
                except asyncio.CancelledError:
                    self._stop(session, Stop(Reason.CANCELLED))
            return turn.result()
        finally:
            del self._interrupts[session]

    def _stop(self, session: str, stop: Stop) -> None:
        if (interrupt := self._interrupts.get(session)) and not interrupt.done():
            interrupt.set_result(stop)


def _app_at(cwd: str) -> AppContext:
    if "\0" in cwd or not os.path.isabs(cwd) or not os.path.isdir(cwd):
        raise UsageError("no_workspace", f"{cwd!r} is not a folder's absolute path.", "Open a folder first.")
    return AppContext(Path(cwd))


def _is_pipe(descriptor: int) -> bool:
    return stat.S_IFMT(os.fstat(descriptor).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK)


@contextmanager
def _as_rpc_errors() -> Iterator[None]:
    try:
        yield
    except RetinueError as error:
        # A client takes "not found" to mean its session, and would start another.
        if error.code == "session_not_found":
            code = _NOT_FOUND
        elif isinstance(error, UsageError | NotFoundError):
            code = INVALID_PARAMS
        else:
            code = _INTERNAL_ERROR
        data = {"code": error.code, "message": error.message, "hint": error.hint}
        raise RequestError(code, str(error), data) from error
    except OSError as error:
        raise RequestError(_INTERNAL_ERROR, f"The system refused: {error}.") from error
