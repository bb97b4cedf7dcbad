"""Finding skills. If several have the same name, the first one is used."""

import os
from pathlib import Path

from retinue.config.source import misnamed
from retinue.config.workspace import Workspace
from retinue.core.errors import RetinueError, UsageError
from retinue.services.admission.skills.reading import MISTAKEN_SUFFIXES, SKILL_FILE, Skill, read_skill
from retinue.services.context.app import AppContext

Found = tuple[dict[str, Skill], list[RetinueError]]
"""The skills by name, and an error for each one that was left out."""


def installable_skills(app: AppContext) -> Found:
    """Return the skills that Retinue and its extensions supply."""
    return _with_extensions(app, _within(Path(__file__).with_name("shipped")), [])


def workspace_skills(app: AppContext, workspace: Workspace) -> Found:
    """Return the skills of the repository and of extensions."""
    places = [".retinue/skills", *(each.project_skills for each in app.providers.values())]
    own, errors = [], list[RetinueError]()
    for folder in (each for place in places if place for each in _within(workspace.root / place)):
        try:
            workspace.own_file(folder / SKILL_FILE)
            own.append(folder)
        except UsageError as error:
            errors.append(error)
    return _with_extensions(app, own, errors)


def _within(place: Path) -> list[Path]:
    folders = sorted(place.glob("[!.]*"))
    return [
        each
        for each in folders
        if os.path.exists(each / SKILL_FILE) or misnamed(each / SKILL_FILE, *MISTAKEN_SUFFIXES)
    ]


def _with_extensions(app: AppContext, folders: list[Path], errors: list[RetinueError]) -> Found:
    if os.path.isdir(app.folders.extensions):  # Every run gets here, and most have no extensions to import.
        from retinue.config.extensions.contents import skill_folders, skill_refusals

        folders, errors = folders + skill_folders(app.folders), errors + skill_refusals(app.folders)
    skills = dict[str, Skill]()
    for folder in folders:
        try:
            skill = read_skill(folder)
            skills.setdefault(skill.name, skill)
        except UsageError as error:
            errors.append(error)
    return skills, errors
