"""Bounds on skills."""

from retinue.core.limits import MIB

NAME_CHARACTERS = 64
DESCRIPTION_CHARACTERS = 1024
SKILL_FILES = 200
SKILL_BYTES = 8 * MIB  # All of one skill's files.
LISTED_SKILLS = 100  # In a native agent's instructions.
