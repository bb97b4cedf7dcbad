"""Bounds on skills."""

from retinue.core.limits import MIB

NAME_CHARACTERS = 64
"""A skill's name."""
DESCRIPTION_CHARACTERS = 1024
"""Its description."""
SKILL_FILES = 200
"""The files of a skill that is installed."""
SKILL_BYTES = 8 * MIB  # All of one skill's files.
"""Their size in all."""
LISTED_SKILLS = 100  # In a native agent's instructions.
"""The skills that a native agent is told of."""
