"""Implements the tools' port to the generator."""

import asyncio
from contextlib import suppress

from retinue.core.permissions.effects import Capability
from retinue.core.ports.tools import GENERATE, Action, GeneratedFileError, Output, ToolContext, ToolError
from retinue.services.codegen.tools.access import Access, combined_effect
from retinue.services.codegen.tools.generate import plan_generation
from retinue.services.codegen.tools.trace import Tracer, position_of, trace_model
from retinue.services.context.journal import Journal
from retinue.tools import limits
from retinue.tools.workspace.ownership import output_of
from retinue.tools.workspace.paths import locate, locate_existing, require_regular

_TRACE = "trace"


class CodegenService:
    """The generator's service for one tool call."""

    def __init__(self, journal: Journal, context: ToolContext) -> None:
        self._journal = journal
        self._context = context

    def generate(self, api: str, *, check: bool) -> Action:
        return plan_generation(Access(self._journal, self._context, GENERATE), api, check=check)

    def trace_file(self, path: str, line: int) -> Action:
        access = Access(self._journal, self._context, _TRACE)
        place = locate_existing(path, self._context)
        require_regular(place)
        if not (output := output_of(place, self._context.root)):
            raise ToolError("not_generated", f"{place.name} is not a generated file.")
        access.granted = [access.effect(Capability.READ, place.name)]

        async def perform() -> Output:
            count = len(place.path.read_bytes().splitlines())
            if line > count:
                raise ToolError("no_line", f"{place.name} has lines 1 to {count}.")
            return Output(await Tracer(access, output).trace_file(place.path, (line, None) if line else None))

        summary = f"trace {place.name}:{line}" if line else f"trace {place.name}"
        return Action(combined_effect(_TRACE, summary, access.granted), perform)

    def trace_model(self, name: str) -> Action:
        access = Access(self._journal, self._context, _TRACE)
        if not access.apis:
            raise ToolError("no_api", "Nothing is generated here: retinue.toml has no [apis.NAME].")
        access.granted = [
            access.effect(Capability.READ, folder) for api in access.apis.values() for folder in api.folders
        ]

        async def perform() -> Output:
            return Output(await trace_model(access, name))

        summary = f"trace {name[: limits.SUMMARY_CHARACTERS]}"
        return Action(combined_effect(_TRACE, summary, access.granted), perform)

    async def explain(self, refusal: GeneratedFileError) -> ToolError:
        """Add a generated file's origin to a refusal to edit it.

        The call was granted nothing, so this uses only what the run may read without asking.
        """
        access = Access(self._journal, self._context, _TRACE)
        with suppress(TimeoutError, OSError, ToolError):
            place = locate(refusal.path, self._context)
            if access.may_read(place.name) and (output := output_of(place, self._context.root)):
                async with asyncio.timeout(limits.EXPLANATION_SECONDS):
                    position = position_of(refusal.passages, place.path)
                    origin = await Tracer(access, output).trace_file(place.path, position)
                return ToolError(refusal.code, f"{refusal.reason}\n{origin}")
        return refusal
