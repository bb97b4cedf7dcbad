"""Where skills come from. Of those with one name, the first counts."""

import os
from pathlib import Path

from retinue.config.source import misnamed
from retinue.config.workspace import Workspace
from retinue.core.errors import RetinueError, UsageError
from retinue.services.admission.skills.reading import ENDINGS, SKILL_FILE, Skill, read_skill
from retinue.services.context.app import AppContext

Found = tuple[dict[str, Skill], list[RetinueError]]
"""The skills by name, and what is wrong with those that were left out."""


def offered_skills(app: AppContext) -> Found:
    """Retinue's own, and those of extensions."""
    return _with_extensions(app, _within(Path(__file__).with_name("shipped")), [])


def workspace_skills(app: AppContext, workspace: Workspace) -> Found:
    """The repository's, and those of extensions."""
    places = [".retinue/skills", *(each.project_skills for each in app.providers.values())]
    own, faults = [], list[RetinueError]()
    for folder in (each for place in places if place for each in _within(workspace.root / place)):
        try:
            workspace.own_file(folder / SKILL_FILE)
            own.append(folder)
        except UsageError as error:
            faults.append(error)
    return _with_extensions(app, own, faults)


def _within(place: Path) -> list[Path]:
    folders = sorted(place.glob("[!.]*"))
    return [
        each for each in folders if os.path.exists(each / SKILL_FILE) or misnamed(each / SKILL_FILE, *ENDINGS)
    ]


def _with_extensions(app: AppContext, folders: list[Path], faults: list[RetinueError]) -> Found:
    if os.path.isdir(app.folders.extensions):  # Every run comes here, and most need not import them.
        from retinue.config.extensions.contents import skill_folders, skill_refusals

        folders, faults = folders + skill_folders(app.folders), faults + skill_refusals(app.folders)
    skills = dict[str, Skill]()
    for folder in folders:
        try:
            skill = read_skill(folder)
            skills.setdefault(skill.name, skill)
        except UsageError as error:
            faults.append(error)
    return skills, faults
