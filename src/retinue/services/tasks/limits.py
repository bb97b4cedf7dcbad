"""Bounds on tasks and plans."""

DEFAULT_ATTEMPTS = 3
"""How many times a task's agent is asked, without `--attempts`."""
MOST_ATTEMPTS = 20
"""The most that `--attempts` can be."""
LANDING_RETURNS = 3
"""How often a task that has used its attempts still goes back to its agent because its target has moved."""
LANDING_ROUNDS = 10
"""How many times a task is rebased and checked while others keep moving its target. Then it does not land."""
CORES_FOR_CHECKS = 2
"""The cores for each round of checks that one process runs at once. Further rounds wait."""
CHECK_TURN_SECONDS = 300.0
"""The longest such wait. The round then runs anyway, since the one before may hang."""
DEFAULT_JOBS = 4
"""How many tasks of a plan work at once, without `--jobs`."""
PLANNED_TASKS = 500
"""The task files in a plan. One with more is refused."""
CANDIDATES = 8
"""The candidates for one task. More are refused."""
REPORTED_FLAGS = 100
"""The flags in a task's report. One further flag counts the rest."""
SUBJECT_CHARACTERS = 72
"""The length of a commit's subject. A longer title is cut."""
SUMMARY_CHARACTERS = 4000
"""The length of the agent's summary in a commit's message. The rest is cut."""
PULL_REQUEST_CHARACTERS = 60_000
"""The length of a pull request's text. The rest is cut, since GitHub takes 65,536 characters."""
