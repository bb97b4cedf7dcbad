"""Where skills come from. Of those with one name, the first counts."""

import os
from collections.abc import Iterable
from pathlib import Path

from retinue.config.workspace import Workspace
from retinue.core.errors import UsageError
from retinue.services.site import Site
from retinue.services.skills.reading import SKILL_FILE, Skill, read_skill

Found = tuple[dict[str, Skill], list[UsageError]]
"""The skills by name, and what is wrong with those that were left out."""


def offered_skills(site: Site) -> Found:
    """Retinue's own, and those of extensions."""
    return _read([*_within(Path(__file__).with_name("shipped")), *_of_extensions(site)])


def workspace_skills(site: Site, workspace: Workspace) -> Found:
    """The repository's, and those of extensions."""
    places = [".retinue/skills", *(each.project_skills for each in site.providers.values())]
    own, faults = [], []
    for folder in (each for place in places if place for each in _within(workspace.root / place)):
        try:
            workspace.own_file(folder / SKILL_FILE)
            own.append(folder)
        except UsageError as error:
            faults.append(error)
    skills, more = _read([*own, *_of_extensions(site)])
    return skills, faults + more


def _within(folder: Path) -> list[Path]:
    return sorted(file.parent for file in folder.glob(f"[!.]*/{SKILL_FILE}"))


def _of_extensions(site: Site) -> list[Path]:
    if not os.path.isdir(site.folders.extensions):  # Every run comes here, and most need not import them.
        return []
    from retinue.services.extensions.contents import skill_folders

    return skill_folders(site)


def _read(folders: Iterable[Path]) -> Found:
    skills, faults = dict[str, Skill](), []
    for folder in folders:
        try:
            skill = read_skill(folder)
            skills.setdefault(skill.name, skill)
        except UsageError as error:
            faults.append(error)
    return skills, faults
