"""Reading a skill's folder in the Agent Skills format."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from retinue.config.agents import split_front_matter
from retinue.config.source import Source, refuse_misnamed
from retinue.core.errors import UsageError
from retinue.core.limits import MIB

NAME_CHARACTERS = 64
"""The length of a skill's name. A skill with a longer one is refused."""
DESCRIPTION_CHARACTERS = 1024
"""The length of a skill's description. A skill with a longer one is refused."""
SKILL_FILES = 200
"""The number of files in a skill. One with more is not installed."""
SKILL_BYTES = 8 * MIB
"""The total size of a skill's files. A larger skill is not installed."""

SKILL_FILE = "SKILL.md"
MISTAKEN_SUFFIXES = (".markdown", ".txt")
"""The suffixes that SKILL.md is sometimes given by mistake."""
_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


class Skill(Struct, frozen=True):
    name: str
    description: str
    folder: Path
    body: str


class SkillFile(NamedTuple):
    data: bytes
    is_program: bool = False


def read_skill(folder: Path) -> Skill:
    """Read and check a skill. Keys other than `name` and `description` are left to the providers."""
    refuse_misnamed(folder / SKILL_FILE, *MISTAKEN_SUFFIXES)
    if not os.path.lexists(folder / SKILL_FILE):
        raise UsageError("bad_skill", f"There is no {SKILL_FILE} in {folder}.", "Name a skill's folder.")
    source = Source.read(folder / SKILL_FILE)
    data, body = split_front_matter(source)
    if not isinstance(data, dict):
        hint = "Begin it with a line of `---`, `name: …`, `description: …` and another `---`."
        raise source.error_at(1, "there is no front matter with keys and values.", hint)
    name, description = data.get("name") or folder.name, data.get("description")
    if not (isinstance(name, str) and _NAME.fullmatch(name) and len(name) <= NAME_CHARACTERS):
        problem = f"it must be up to {NAME_CHARACTERS} small letters, digits and single hyphens."
        raise source.error(["name"], problem, None if isinstance(name, str) else "Put a number in quotes.")
    if not (isinstance(description, str) and 0 < len(description.strip()) <= DESCRIPTION_CHARACTERS):
        problem = f"it must say when to use the skill, in up to {DESCRIPTION_CHARACTERS:,} characters."
        raise source.error(["description"], problem)
    return Skill(name, " ".join(description.split()), folder, body)


def files_of(skill: Skill) -> dict[str, SkillFile]:
    """Return a skill's files to install. SKILL.md comes last, so that no provider finds half a skill."""
    files, bytes_left = {}, SKILL_BYTES
    for name in sorted(file_names(skill), key=lambda name: name == SKILL_FILE):
        path = skill.folder / name
        bytes_left -= path.stat().st_size
        if bytes_left < 0:
            raise UsageError("bad_skill", f"{skill.folder} holds more than {SKILL_BYTES:,} bytes.")
        files[name] = SkillFile(path.read_bytes(), bool(path.stat().st_mode & 0o100))
    # Some providers find no front matter behind a byte order mark or an empty line.
    files[SKILL_FILE] = SkillFile(files[SKILL_FILE].data.decode("utf-8-sig").lstrip().encode())
    return files


def file_names(skill: Skill) -> list[str]:
    """Return the relative paths of a skill's files, which must be regular files inside its folder."""
    names: list[str] = []
    for path in _files_in(skill.folder):
        is_inside = path.resolve().is_relative_to(skill.folder.resolve()) or path == skill.folder / SKILL_FILE
        if not (path.is_file() and is_inside and path.name.isprintable()):
            message = f"{path} is not a plain file of the skill's own."
            raise UsageError("bad_skill", message, "Put the file itself there, or take it out.")
        names.append(path.relative_to(skill.folder).as_posix())
        if len(names) > SKILL_FILES:
            raise UsageError("bad_skill", f"{skill.folder} holds more than {SKILL_FILES} files.")
    return names


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__pycache__":
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _files_in(path)
        else:
            yield path
