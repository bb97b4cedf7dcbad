"""Skills for native agents, which see only a skill's name and description until they load it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from retinue.config.source import Source
from retinue.config.workspace import Workspace
from retinue.core.errors import UsageError, suggest
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.secret_files import CAUTION, is_secret
from retinue.core.ports.tools import Action, Output, Tool, ToolContext, ToolError
from retinue.core.runs.events import Fact, Noted
from retinue.core.runs.spec import AgentDefinition
from retinue.core.runs.transcript import ToolSpec
from retinue.services.admission.skills.reading import SKILL_FILE, Skill, file_names
from retinue.services.admission.skills.sources import workspace_skills
from retinue.services.context.app import AppContext
from retinue.tools.definition import closed_spec, string

LISTED_SKILLS = 100
"""The number of skills that a native agent's instructions list. The user is told of any more."""


class SkillTool:
    """The `load_skill` tool."""

    # The spec names no skill, so that a run can be resumed after they have changed.
    spec = closed_spec(
        "load_skill",
        "Get the instructions of one of the listed skills, or a file that they refer to.",
        ["name"],
        name=string("The skill's name."),
        file=string("A path within the skill. Leave it out for the instructions."),
    )

    def __init__(self, app: AppContext, workspace: Workspace) -> None:
        self._app = app
        self._workspace = workspace

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        skills, _ = workspace_skills(self._app, self._workspace)
        name = arguments["name"]
        if not (skill := skills.get(name)):
            raise ToolError(
                "not_found", f"There is no skill {name!r}. {suggest(name, skills) if skills else ''}"
            )
        others = _other_files(skill)
        file = arguments.get("file") or SKILL_FILE
        if file not in (SKILL_FILE, *others):
            raise ToolError(
                "not_found", f"{name} has no file {file!r}. {suggest(file, [SKILL_FILE, *others])}"
            )
        path, root = Path(os.path.realpath(skill.folder / file)), self._workspace.root
        is_own = path.is_relative_to(root) and not any(map(path.is_relative_to, context.private))
        if not (is_own or skill.folder.is_relative_to(self._app.folders.extensions)):
            raise ToolError("outside_workspace", f"{file} of {name} is outside the workspace.")
        relative = path.relative_to(root).as_posix() if is_own else None

        async def perform() -> Output:
            if file == SKILL_FILE:
                if not others:
                    return Output(skill.body)
                where = f", in {skill.folder.relative_to(root)}" if is_own else ""
                return Output(f"{skill.body}\n\n[Its other files{where}: {', '.join(others)}]")
            try:
                return Output(Source.read(path).text)
            except UsageError as error:
                raise ToolError("unreadable", error.message) from error

        caution = CAUTION if is_secret(relative or file) else None
        effect = Effect(
            self.spec.name, f"load {file} of the skill {name}", (Capability.READ,), relative, caution=caution
        )
        return Action(effect, perform)


def skill_tool_and_instructions(
    app: AppContext, definition: AgentDefinition, notes: list[Fact]
) -> tuple[list[Tool], str]:
    """Return the tool and the instructions that give an agent the workspace's skills.

    Both are empty if there are no skills, or if the agent has no `read` tool.
    """
    if definition.settings.tools is not None and "read" not in definition.settings.tools:
        return [], ""
    skills, errors = workspace_skills(app, app.workspace)
    notes += [Noted(f"A skill is left out. {error.message}") for error in errors]
    if len(skills) > LISTED_SKILLS:
        notes.append(Noted(f"Only the first {LISTED_SKILLS} of {len(skills)} skills are listed."))
    if not skills:
        return [], ""
    heading = (
        f"# Skills\n\nWhere one fits the task, get it with `{SkillTool.spec.name}` first, and follow it.\n"
    )
    listed = [f"- {each.name}: {each.description}" for each in skills.values()][:LISTED_SKILLS]
    return [SkillTool(app, app.workspace)], "\n".join([heading, *listed])


def skill_tools(app: AppContext, workspace: Workspace, stored: Sequence[ToolSpec]) -> list[Tool]:
    """Return the skill tool for a resumed run, if the run began with it."""
    return [SkillTool(app, workspace)] if SkillTool.spec in stored else []


def _other_files(skill: Skill) -> list[str]:
    try:
        return [name for name in file_names(skill) if name != SKILL_FILE]
    except (UsageError, OSError):  # Files in the workspace can still be read with `read`.
        return []
