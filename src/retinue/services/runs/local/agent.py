"""The usual kind of run: one request to an agent."""

from collections.abc import Sequence
from typing import Self

import msgspec

from retinue.core.errors import ConflictError
from retinue.core.ports.drivers import Driver
from retinue.core.ports.tools import Tool
from retinue.core.runs.run import Run, short
from retinue.core.runs.spec import AgentDefinition, RunSpec
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.drivers import build_driver
from retinue.services.admission.preflight import require_capable, require_measurable, require_route
from retinue.services.admission.request import RunRequest
from retinue.services.admission.review import AgentReview
from retinue.services.admission.skills.tool import skill_tools
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted
from retinue.services.runs.interface import Admission
from retinue.services.runs.local.kind import LocalKind


class SpecChangedError(ConflictError):
    """A part of a run's spec, its definition or its tools, is no longer what the run began with."""

    part: str
    difference: str

    @classmethod
    def describing(cls, run: Run, part: str, then: list[str], now: list[str], remedy: str) -> Self:
        """Build the error from the part's old and new lines.

        This is not `__init__`, since unpickling calls that with the code, message and hint.
        """
        from difflib import unified_diff

        name = short(run.id)
        difference = "\n".join(unified_diff(then, now, "when the run began", "now", lineterm=""))
        error = cls(
            f"{part}_changed",
            f"The {part} of `{run.agent}` changed after run {name} began:\n{difference}",
            f"{remedy}, or cancel it and go on with `retinue ask {run.agent} PROMPT --continue {name}`.",
        )
        error.part, error.difference = part, difference
        return error


class AgentKind(LocalKind):
    is_movable = True

    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        review = AgentReview(app, request)
        spec, driver = review.spec, review.driver
        if not request.remote:  # A worker needs the key or the program, and this host does not.
            require_route(review.profile.id, driver)
        app.make_state_folder()
        require_capable(review.profile, spec, request.continues)
        ancestry = request.parent.ancestry if request.parent else []
        require_measurable(review.profile, driver, [spec.budget, *(each.spec.budget for each in ancestry)])
        return Admission(
            kind=self,
            request=request,
            spec=spec,
            driver=driver,
            notes=tuple(review.notes),
            artifacts=review.artifacts,
        )

    def preview(self, app: AppContext, request: RunRequest, prompt: str) -> bytes:
        review = AgentReview(app, request)
        return review.driver.preview(review.spec, prompt)

    def require_unchanged(self, app: AppContext, run: Run, spec: RunSpec) -> None:
        agents = AgentRegistry(app, app.workspace_of(run), with_team=False)
        definition = agents.load(agents.find(run.agent))
        if definition != spec.definition:
            then, now = _definition_lines(spec.definition), _definition_lines(definition)
            raise SpecChangedError.describing(run, "definition", then, now, "Restore the agent's file")

    def rebuild_driver(self, app: AppContext, run: Run, spec: RunSpec, tools: Sequence[Tool]) -> Driver:
        workspace, apis = app.workspace_of(run), None
        if spec.apis:
            from retinue.services.admission.apis import Apis

            apis = Apis.restore(app, spec.apis)
        tools = [*tools, *skill_tools(app, workspace, spec.tools)]
        driver = build_driver(app, spec.definition, spec.model, tools, apis)
        require_same_tools(run, spec, driver)
        profile = app.providers[run.provider]
        if profile.is_external and spec.trusted and not is_trusted(app, workspace, profile):
            # It would load the repository's hooks and servers as they are now.
            name = short(run.id)
            message = f"The workspace is not trusted as it stands, and it was when run {name} began."
            hint = f"Look at what changed, then run `retinue trust` there and `retinue resume {name}`."
            raise ConflictError("trust_lapsed", message, hint)
        require_route(run.provider, driver)
        return driver


def require_same_tools(run: Run, spec: RunSpec, driver: Driver) -> None:
    """Refuse a rebuilt driver whose tools are not those that the run began with."""
    then, now = (_json_lines({tool.name: tool for tool in tools}) for tools in (spec.tools, driver.tools))
    if then != now:
        remedy = "Resume it with the same tools (from Python, if it was given functions)"
        raise SpecChangedError.describing(run, "tools", then, now, remedy)


def _definition_lines(definition: AgentDefinition) -> list[str]:
    return [*_json_lines(definition.settings), *definition.prompt.split("\n")]


def _json_lines(value: object) -> list[str]:
    return msgspec.json.format(msgspec.json.encode(value, order="sorted")).decode().split("\n")
