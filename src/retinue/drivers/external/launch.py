"""One process of an agent program, from its start until it has gone."""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Protocol, TypeVar

from retinue.core.digests import digest_of
from retinue.core.ports.binding import Binding
from retinue.core.ports.drivers import DriverConfig
from retinue.core.ports.models import ModelSettings, Price
from retinue.core.ports.sandbox import SandboxError, Sandboxes
from retinue.core.ports.turns import Observation, ProviderFailure, ToolUse
from retinue.core.runs.usage import Account
from retinue.drivers.external import limits
from retinue.drivers.external.program import Program
from retinue.drivers.external.session import MALFORMED_ERRORS, OpenSession, SessionContext, validated
from retinue.drivers.external.setup import ProgramSetup
from retinue.models.prices import prices_of

_Result = TypeVar("_Result")


class Listener(Protocol):
    """The receiver of a session's observations and permission requests."""

    @property
    def busy(self) -> bool:
        """Whether a call is under way, so that silence means nothing."""
        ...

    def observe(self, observation: Observation) -> None: ...

    async def permit(self, use: ToolUse) -> str | None: ...


class Launch:
    """One process and its session, whose observer it is. An error in any task ends `wait_for`."""

    def __init__(
        self,
        config: DriverConfig,
        program: str,
        setup: ProgramSetup,
        sandboxes: Sandboxes,
        open_session: OpenSession,
    ) -> None:
        self._config = config
        self._profile = profile = config.profile
        self._command = [program, *profile.command[1:]]
        self._setup = setup
        self._tasks: set[asyncio.Task[Any]] = set()
        self._failure: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self._prices: dict[str, Sequence[Price]] = {}
        self.listener: Listener | None = None
        self.filters_model_requests = setup.filters_model_requests()
        self.is_metered = self.filters_model_requests and "cost" in profile.capabilities.enforceable
        """Whether the program is known to send no request to a model but through the gateway."""
        self.gateway, self.assumed_price = setup.gateway, setup.assumed_price
        holder = setup.identity or sorted(setup.gateway.placeholders)
        self.account = Account(setup.payer, digest_of([profile.id, ascii(holder)]))
        self.program = Program(profile.title)
        self.sandbox = sandboxes.open(setup.sandbox_request(self._command))
        self._context = SessionContext(profile, setup.request, self.program, self, setup.variables)
        self.session = open_session(self._context)

    @asynccontextmanager
    async def started(self) -> AsyncIterator[Binding | None]:
        """Start the program, open its session and yield the binding. On exit, end its tasks and processes."""
        request, session = self._context.request, self.session
        callback = request.callback.environment if request.callback else {}
        variables = {**self._setup.variables, **callback, **session.variables}
        argv = [*self._command, *session.arguments, *self._setup.arguments]
        try:
            async with self.program.running(self.sandbox, argv, variables):
                self.spawn(self._setup.gateway.serve())
                self.spawn(self._keep_logins())
                yield await self._open()
        finally:
            tasks = list(self._tasks)
            for task in tasks:
                task.cancel()
            self._setup.sync_logins()
            await asyncio.gather(*tasks, return_exceptions=True)
            if self.sandbox.has_survivors:
                message = f"Some processes of {self._profile.title} are still there after being killed."
                raise ProviderFailure(
                    "uncertain", "cancel_failed", message, "See what they do, and end them."
                )

    def start(self, coroutine: Coroutine[Any, Any, _Result]) -> "asyncio.Task[_Result]":
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    async def wait_for(self, task: "asyncio.Task[_Result]") -> _Result:
        """Return the task's result, or raise the error of whatever fails first."""
        futures: list[asyncio.Future[Any]] = [task, self._failure]
        await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
        if task.done() and not task.exception() and not self._was_stopped():
            return task.result()
        failure = await self._failure
        if isinstance(failure, MALFORMED_ERRORS):
            raise self.program.garbage_error(
                f"sent a message that cannot be read ({failure!r:.200})"
            ) from failure
        raise failure

    async def fail_on_silence(self) -> None:
        seconds = self._profile.settings.silence_seconds or limits.SILENCE_SECONDS
        self.program.last_output_at = time.monotonic()  # Silence before the prompt does not count.
        while time.monotonic() - self.program.last_output_at < seconds:
            await asyncio.sleep(min(1, seconds / 4))
            if self.listener and self.listener.busy:
                self.program.last_output_at = time.monotonic()
        message = f"{self._profile.title} said nothing for {seconds:g} seconds."
        raise ProviderFailure("retryable", "hung", message, self._timeout_hint("silence_seconds"))

    def observe(self, observation: Observation) -> None:
        try:
            if self.listener:
                self.listener.observe(validated(observation))
        except Exception as error:
            self.fail(error)

    async def permit(self, use: ToolUse) -> str | None:
        try:
            if self.listener and not self._failure.done():
                return await self.listener.permit(validated(use))
        except Exception as error:
            self.fail(error)
        # A refusal would send the program back to its model. It is about to be interrupted instead.
        await asyncio.sleep(limits.INTERRUPT_SECONDS)
        return "The run has stopped."

    def spawn(self, coroutine: Coroutine[Any, Any, object]) -> None:
        self.start(coroutine)

    def prices(self, model: str) -> Sequence[Price]:
        return self.prices_for(ModelSettings(model))

    def prices_for(self, asked: ModelSettings) -> Sequence[Price]:
        """Return a model's prices. The user's own count, whatever kind their table gives the model."""
        if (key := repr(asked)) not in self._prices:
            name = asked.model.partition(":")[2]
            tables = (each for each in self._config.aliases.values() if each.model.partition(":")[2] == name)
            self._prices[key] = prices_of(
                next((each for each in tables if each.price), asked), self._config.cache
            )
        return self._prices[key]

    async def _keep_logins(self) -> None:
        while self._setup.logins:
            await asyncio.sleep(limits.LOGIN_POLL_SECONDS)
            self._setup.sync_logins()

    async def _open(self) -> Binding | None:
        seconds = self._profile.settings.start_seconds or limits.START_SECONDS
        try:
            async with asyncio.timeout(seconds):
                return await self.wait_for(self.start(self.session.open()))
        except TimeoutError:
            message = f"{self._profile.title} was not ready after {seconds:g} seconds."
            raise ProviderFailure("retryable", "hung", message, self._timeout_hint("start_seconds")) from None
        except ProviderFailure as failure:
            if failure.code == "rejected" and self._context.session:
                hint = "If it no longer has the session, ask again without `--continue`."
                raise ProviderFailure(failure.kind, failure.code, failure.message, hint) from None
            if failure.code != "died":
                raise
            await self._check_version()
            raise ProviderFailure("permanent", failure.code, failure.message, failure.hint) from None

    async def _check_version(self) -> None:
        """Raise if the program is too old. An old version exits at the first argument it does not know."""
        with suppress(OSError, SandboxError):
            if self._profile.oldest:
                status, output, _ = await self.sandbox.run(
                    [*self._command, "--version"],
                    variables=self._setup.variables,
                    seconds=limits.VERSION_SECONDS,
                    limit=limits.STDERR_BYTES,
                    interleave=False,
                )
                if status == 0:
                    self._context.require_version(output.text())

    def _timeout_hint(self, key: str) -> str:
        return f"If it is only slow, raise `{key}` in [providers.{self._profile.id}]."

    def _was_stopped(self) -> bool:
        """Return whether the run was stopped.

        A provider failure does not count, since a program may exit as soon as it has answered.
        """
        return self._failure.done() and not isinstance(self._failure.result(), ProviderFailure)

    def _on_task_done(self, task: "asyncio.Task[Any]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        if not self._failure.done():
            self._failure.set_result(error)
