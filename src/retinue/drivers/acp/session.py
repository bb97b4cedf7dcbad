"""A session with an ACP agent, through the official SDK. Gemini CLI and opencode subclass it."""

import asyncio
import logging
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar, cast

import acp
from acp import schema
from msgspec.structs import replace

from retinue.core.permissions.effects import Capability
from retinue.core.ports.binding import Binding
from retinue.core.ports.drivers import Handler
from retinue.core.ports.registration import SERVER_NAME
from retinue.core.ports.turns import (
    AgentMessage,
    PromptAccepted,
    ProviderFailure,
    Spent,
    TextDelta,
    ToolEnded,
    ToolUse,
)
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.usage import Tokens
from retinue.drivers.acp.uses import text_of, use_of
from retinue.drivers.external.session import SessionContext
from retinue.drivers.external.settings import table_of
from retinue.models.amounts import count_of, dollars_of
from retinue.system.jsonrpc import Message

_Result = TypeVar("_Result")
_Opened: TypeAlias = schema.NewSessionResponse | schema.LoadSessionResponse | schema.ResumeSessionResponse
_AUTH_REQUIRED = -32000
_STOP_REASONS = {
    "refusal": Reason.MODEL_REFUSED,
    "max_tokens": Reason.ANSWER_TRUNCATED,
    "max_turn_requests": Reason.MAX_TURNS,
}
# The SDK would log a traceback for each extension that it does not know.
logging.getLogger("acp").addHandler(logging.NullHandler())
logging.getLogger("acp").propagate = False


class AcpSession:
    def __init__(self, context: SessionContext) -> None:
        self.context = context
        self.observer = context.observer
        self.version: str | None = None
        self.arguments: Sequence[str] = ()
        self.variables: Mapping[str, str] = {}
        self.handlers: Mapping[str, Handler] = {}
        self.is_prompted = False
        self.has_called_tool = False
        self._session = ""
        self._text: list[str] = []
        self._calls: dict[str, Message] = {}
        self._asked: set[str] = set()
        self._costs: list[float | None] = [None if context.session else 0.0, None]
        """The session's total cost before the prompt, and now."""

    async def open(self) -> Binding:
        context, request = self.context, self.context.request
        self._agent = acp.connect_to_agent(cast(acp.Client, _Client(self)), _Transport(context))
        self.observer.spawn(self._close_on_cancel())
        handshake = await self._call(self._agent.initialize(protocol_version=acp.PROTOCOL_VERSION))
        self.version = context.require_version(handshake.agent_info.version if handshake.agent_info else None)
        if handshake.protocol_version != acp.PROTOCOL_VERSION:
            what = f"speaks version {handshake.protocol_version} of ACP, and Retinue {acp.PROTOCOL_VERSION}"
            raise self._unsupported(what, "Upgrade whichever is behind.")
        params: dict[str, Any] = {"cwd": str(request.cwd), "mcp_servers": self._servers()}
        opened: _Opened
        if session := context.session:
            capabilities = handshake.agent_capabilities or schema.AgentCapabilities()
            if capabilities.load_session:
                opened = await self._call(self._agent.load_session(session_id=session, **params))
            elif capabilities.session_capabilities and capabilities.session_capabilities.resume:
                opened = await self._call(self._agent.resume_session(session_id=session, **params))
            else:
                raise self._unsupported("cannot load a session", "Start a new conversation.")
        else:
            opened = await self._call(self._agent.new_session(**params))
            session = opened.session_id
        self._session = session
        await self._set_options(opened)
        return Binding(context.profile.id, session)

    async def run_turn(self, prompt: str) -> str:
        self.is_prompted = True
        # Agents treat a leading slash as a command of their own.
        text = schema.TextContentBlock(
            type="text", text=f"Task: {prompt}" if prompt.lstrip()[:1] in "/$" else prompt
        )
        response = await self._call(self._agent.prompt(session_id=self._session, prompt=[text]))
        answer = self._take_text()
        if spent := self.final_usage(_as_dict(response)):
            self.observer.observe(spent)
        if reason := _STOP_REASONS.get(response.stop_reason):
            raise Stop(reason, f"{self.context.profile.title} stopped for `{response.stop_reason}`.")
        if response.stop_reason == "cancelled":
            raise self.context.turn_error("The turn was cancelled.")
        return answer

    async def steer(self, text: str) -> None:
        raise NotImplementedError

    def interrupt(self) -> None:
        self.observer.spawn(self._agent.cancel(session_id=self._session))

    def use_of(self, call: Message) -> ToolUse:
        return use_of(call)

    def config_options(self) -> dict[str, str]:
        """Return the options to set on the session, by category."""
        model = self.context.request.model
        return {"model": model} if model else {}

    def on_usage(self, update: Message) -> None:
        if (cost := update.get("cost")) and cost["currency"] == "USD":
            self._costs[self.is_prompted] = dollars_of(cost["amount"])

    def final_usage(self, response: Message) -> Spent | None:
        """Return the usage to charge when the turn ends."""
        before, now = self._costs
        cost = None if before is None or now is None or now < before else round(now - before, 9)
        return Spent(tokens_of(response), cost)

    def on_extension(self, method: str, params: Message) -> None:
        """Handle a notification that is no part of ACP."""

    def failure_of(self, error: acp.RequestError) -> ProviderFailure:
        detail = f"{error} {error.data or ''}".strip()
        if error.code == _AUTH_REQUIRED:
            return self.context.logged_out_error(detail)
        return self.context.turn_error(detail, error.code if 400 <= error.code < 600 else None)

    def on_update(self, update: Message) -> None:
        kind = update["sessionUpdate"]
        if kind == "usage_update":
            self.on_usage(update)
        if not self.is_prompted:  # Loading a session replays its updates.
            return
        if kind == "agent_message_chunk" and update["content"]["type"] == "text":
            self._text.append(update["content"]["text"])
            self.observer.observe(TextDelta(self._text[-1]))
        elif kind == "agent_thought_chunk":
            self.observer.observe(PromptAccepted())
        elif kind in ("tool_call", "tool_call_update"):
            self._on_call(self._merge(update))

    async def on_permission_request(
        self, asked: Message, options: Sequence[schema.PermissionOption]
    ) -> Message:
        call = self._merge(asked)
        self._asked.add(call["toolCallId"])
        refusal = await self.observer.permit(self.use_of(call))
        # Never "always": the agent would stop asking.
        wanted = "reject_once" if refusal else "allow_once"
        chosen = next((option.option_id for option in options if option.kind == wanted), None)
        return {
            "outcome": {"outcome": "selected", "optionId": chosen} if chosen else {"outcome": "cancelled"}
        }

    def _merge(self, update: Message) -> Message:
        """Merge an update into what is known of its tool call, and return the call."""
        call = self._calls.setdefault(update["toolCallId"], {"firstTitle": update.get("title")})
        call |= {key: value for key, value in update.items() if value}
        self.has_called_tool = True
        self._take_text()
        return call

    def _on_call(self, call: Message) -> None:
        self.observer.observe(PromptAccepted())
        if (status := call.get("status")) in ("completed", "failed"):
            use = self.use_of(self._calls.pop(call["toolCallId"]))
            if use.id not in self._asked and use.needs == (Capability.EXTERNAL,):
                use = replace(use, needs=())  # Agents do not ask permission for their own notes and plans.
            in_doubt = use.command is not None and table_of(call, "rawOutput", "metadata").get("exit") != 0
            self.observer.observe(ToolEnded(use, text_of(call), status == "failed", may_have_failed=in_doubt))

    def _take_text(self) -> str:
        text, self._text = "".join(self._text), []
        if text:
            self.observer.observe(AgentMessage(text))
        return text

    def _servers(self) -> list[schema.McpServerStdio]:
        request = self.context.request
        if not (request.callback and request.offered):
            return []
        program, *rest = request.callback.command
        variables = [
            schema.EnvVariable(name=name, value=value) for name, value in request.callback.environment.items()
        ]
        return [schema.McpServerStdio(name=SERVER_NAME, command=program, args=rest, env=variables)]

    async def _set_options(self, opened: _Opened) -> None:
        options = {option.category: option for option in opened.config_options or ()}
        for category, value in self.config_options().items():
            if (option := options.get(category)) is None:
                what = f"does not let its {category} be chosen"
                raise self._unsupported(what, "Set it in its own settings.")
            if option.current_value != value:
                await self._call(
                    self._agent.set_config_option(config_id=option.id, session_id=self._session, value=value)
                )

    async def _call(self, request: Awaitable[_Result]) -> _Result:
        try:
            return await request
        except acp.RequestError as error:
            raise self.failure_of(error) from None
        # The SDK stopped reading. If the program had exited, that would be reported first.
        except ConnectionError:
            raise self.context.program.garbage_error("sent a message that cannot be read") from None

    def _unsupported(self, what: str, hint: str) -> ProviderFailure:
        return ProviderFailure("permanent", "unsupported", f"{self.context.profile.title} {what}.", hint)

    async def _close_on_cancel(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            await self._agent.close()


def tokens_of(response: Message) -> Tokens | None:
    """Return the turn's tokens, if the agent reports them.

    Agents differ on whether input includes cached tokens, and their total shows which is meant.
    """
    if not (usage := response.get("usage")):
        return None
    names = ("total", "input", "output", "thought", "cachedRead", "cachedWrite")
    total, sent, output, thought, *cached = (count_of(usage.get(f"{name}Tokens")) for name in names)
    return Tokens(max(sent, total - output - thought), output + thought, *cached)


def _as_dict(model: Any) -> Message:
    return cast(Message, model.model_dump(by_alias=True, exclude_none=True))


class _Client:
    """The callbacks of the SDK. It would swallow an exception, so errors go to the observer."""

    def __init__(self, session: AcpSession) -> None:
        self._session = session

    async def session_update(self, session_id: str, update: Any, **_: object) -> None:
        try:
            self._session.on_update(_as_dict(update))
        except Exception as error:
            self._session.observer.fail(error)

    async def ext_notification(self, method: str, params: Message) -> None:
        try:
            self._session.on_extension(method, params)
        except Exception as error:
            self._session.observer.fail(error)

    async def request_permission(
        self, session_id: str, tool_call: Any, options: Sequence[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        try:
            answer = await self._session.on_permission_request(_as_dict(tool_call), options)
        except Exception as error:
            self._session.observer.fail(error)
            raise
        return schema.RequestPermissionResponse.model_validate(answer)

    async def write_text_file(self, **_: object) -> None:
        """Do nothing. opencode calls this though it is not offered, to show an editor its own writes."""


class _Transport:
    """A transport over the program's bounded frames. The SDK's own would grow without limit."""

    def __init__(self, context: SessionContext) -> None:
        self._context = context

    async def send(self, message: Message) -> None:
        self._context.program.send(message)

    async def receive(self) -> Message | None:
        try:
            return await self._context.program.receive()
        except ProviderFailure as failure:
            self._context.observer.fail(failure)
            return None

    async def close(self) -> None:
        pass
