"""The APIs of a run's root, and which parts of their schemas one call may read or fetch."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from threading import Event

from msgspec.structs import replace

from retinue.codegen.runner.catalog import GeneratorCatalog
from retinue.codegen.runner.errors import UnavailableError
from retinue.codegen.runner.execution import Result
from retinue.codegen.runner.gather import FetchScope, gather
from retinue.codegen.runner.generation import Runner, Target, with_safe_paths
from retinue.codegen.runner.places import is_url
from retinue.codegen.runner.process import WorkerProcess
from retinue.config.repository import ApiSettings, SourceCommand, load_apis
from retinue.config.workspace import SETTINGS_FILE, Workspace
from retinue.core.errors import RetinueError
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.policy import Decision
from retinue.core.ports.tools import ToolContext, ToolError
from retinue.services.codegen.commands import command_effect, printed_schema
from retinue.services.codegen.fetching import fetch_effect, under_deny_rules
from retinue.services.codegen.generation import api_inputs, confined_target, located
from retinue.services.context.journal import Journal
from retinue.services.context.trust import is_trusted
from retinue.system.files import current_digest
from retinue.system.threads import run_abandonable
from retinue.tools import limits
from retinue.tools.text import printable
from retinue.tools.workspace.paths import locate


class _StopPlanningError(Exception):
    """Stops the search for a schema's files once planning has seen enough."""


class Access:
    """What one call of a tool may read, fetch and write."""

    def __init__(self, journal: Journal, context: ToolContext, tool: str) -> None:
        self.journal = journal
        self.context = context
        self.tool = tool
        self.root = str(context.root)
        self.policy = journal.policy
        self.granted: Collection[Effect] = ()
        """What the gate has allowed this call."""
        self._catalog = GeneratorCatalog(self.root)

    @cached_property
    def apis(self) -> dict[str, ApiSettings]:
        with self.as_tool_errors():
            return load_apis(Workspace(self.context.root), self._catalog)

    @cached_property
    def is_trusted(self) -> bool:
        """Whether the workspace is trusted. A worktree is if it has the settings that the user trusted."""
        workspace = self.journal.workspace
        settings = {(folder / SETTINGS_FILE).resolve() for folder in (workspace.root, self.context.root)}
        is_same = len(set(map(current_digest, settings))) == 1
        app = self.journal.app
        return (is_same or app.environ.get("RETINUE_TRUST") == "1") and is_trusted(app, workspace)

    def effect(self, capability: Capability, path: str) -> Effect:
        place = locate(path, self.context)
        caution = place.caution if place.status else None
        return Effect(self.tool, f"{capability} {place.name}", (capability,), place.name, caution=caution)

    def needs(self, api: ApiSettings) -> list[Effect]:
        """Return the effects of gathering a schema that a quick look finds. The rest is checked when met."""
        needs: list[Effect] = []
        bytes_left = limits.PLANNED_SCHEMA_BYTES

        def note(place: str) -> None:
            nonlocal bytes_left
            need = self._gather_effect(place)
            needs.append(need)
            if is_url(place):
                raise UnavailableError("a plan fetches nothing")
            bytes_left -= os.path.getsize(place)
            is_denied = self.policy.decide(need) is Decision.DENY
            if is_denied or bytes_left < 0 or len(needs) >= limits.PLANNED_SCHEMA_FILES:
                raise _StopPlanningError

        inputs = api_inputs(self.root, api, self.journal.app.environ)
        if isinstance(api.source, SourceCommand):
            needs.append(self._command_effect(api.source))
            inputs = replace(inputs, command=bytes)  # A plan runs nothing.
        elif is_url(api.source):  # An overlay that is a URL would end the search before it.
            needs.append(self._gather_effect(api.source))
        with suppress(_StopPlanningError, RetinueError):
            scope = FetchScope(self.root, lambda: self.is_trusted, note)
            gather(located(self.root, api.location), scope, inputs=inputs)
        return needs

    def allows(self, need: Effect) -> bool:
        """Return whether this call may have an effect.

        An approval for one file or URL covers those that it refers to, unless they need caution.
        """
        decision = self.policy.decide(need)
        if decision is not Decision.ASK:
            return decision is Decision.ALLOW
        asked = [each for each in self.granted if self.policy.decide(each) is Decision.ASK]
        alike = any(each.capabilities == need.capabilities and not each.caution for each in asked)
        return need in self.granted or (alike and not need.caution)

    def may_read(self, path: str) -> bool:
        try:
            return self.allows(self.effect(Capability.READ, path))
        except ToolError:
            return False

    async def produce(self, api: ApiSettings, *, fetch: bool, maps: bool) -> tuple[Target, Result, bool]:
        """Generate without writing. Return the target, the result, and whether it came from the cache."""
        stopped = Event()
        workers: list[WorkerProcess] = []

        inputs = api_inputs(self.root, api, self.journal.app.environ)

        def require(need: Effect, *, is_possible: bool) -> None:
            if stopped.is_set() or not is_possible or not self.allows(need):
                message = (
                    f"Nothing was generated. The schema needs this, which is not allowed: {need.summary}."
                )
                raise ToolError("denied", message)

        def check_access(place: str) -> None:
            require(self._gather_effect(place), is_possible=fetch or not is_url(place))

        def check_query(url: str) -> None:
            require(fetch_effect(self.tool, url, is_query=True), is_possible=fetch)

        def register_worker(worker: WorkerProcess) -> None:
            workers.append(worker)
            if stopped.is_set():
                worker.interrupt()

        def stop() -> None:
            stopped.set()
            for worker in workers:
                worker.interrupt()

        def work() -> tuple[Target, Result, bool]:
            scope = under_deny_rules(FetchScope(self.root, lambda: self.is_trusted), self.policy)
            scope = replace(scope, vet=check_access, vet_query=check_query)
            target = confined_target(self._catalog, api, scope, inputs, maps=maps)
            runner = Runner(
                trace_id="", environ={}, cache=self.context.cache / "generated", on_worker=register_worker
            )
            with ExitStack() as resources:
                result, cached = runner.attempt(target, resources)
            return target, with_safe_paths(result, target.prefixes), cached

        with self.as_tool_errors():
            if isinstance(api.source, SourceCommand):
                require(self._command_effect(api.source), is_possible=fetch and self.is_trusted)
                name = next(name for name, each in self.apis.items() if each is api)
                context = self.context
                printed = await printed_schema(
                    self.journal.app, context.sandboxes, context.root, name, api.source
                )
                inputs = replace(inputs, command=lambda: printed)
            return await run_abandonable(work, stop)

    def clean(self, text: str) -> str:
        """Return text that is printable, with paths relative to the root."""
        return printable(text.replace(f"{self.root}/", ""))

    @contextmanager
    def as_tool_errors(self) -> Iterator[None]:
        """Turn a `RetinueError` into a `ToolError`, without the hints that only suit the command line."""
        try:
            yield
        except RetinueError as error:
            match error.code:
                case "schema_not_found":
                    text = error.message
                case "output_conflict":
                    text = (
                        f"{error.message}\nOnly the user may discard that, with `retinue generate --force`."
                    )
                case _:
                    text = str(error)
            raise ToolError(error.code, self.clean(text)) from error

    def _command_effect(self, source: SourceCommand) -> Effect:
        unconfined = self.context.sandboxes.read_only.unconfined
        return replace(command_effect(self.tool, source), unconfined=unconfined)

    def _gather_effect(self, place: str) -> Effect:
        if is_url(place):
            return fetch_effect(self.tool, place)
        return self.effect(Capability.READ, place)


def combined_effect(tool: str, summary: str, parts: Collection[Effect]) -> Effect:
    """Combine several effects into the one effect of a call."""
    return Effect(
        tool,
        summary,
        tuple(dict.fromkeys(each for part in parts for each in part.capabilities)),
        caution=next((part.caution for part in parts if part.caution), None),
        parts=tuple(dict.fromkeys(parts)),
    )
