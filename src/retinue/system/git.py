"""Running git for Retinue itself."""

import os
import subprocess
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from retinue.core.errors import RetinueError
from retinue.core.limits import WORKTREE_SECONDS
from retinue.system.programs import search_path

HARDENED = (
    "--no-pager",
    *("-c", "core.hooksPath=/dev/null"),
    *("-c", "core.fsmonitor="),
    *("-c", "core.quotePath=false"),
    *("-c", "status.submoduleSummary=false"),
    *("-c", "submodule.recurse=false"),
)
"""The options of every git command, so that nothing an agent has changed chooses what git runs."""
# Git sets these inside a hook, and they would point it at another repository.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# These stay on the terminal, where they may ask for a password.
_MAY_PROMPT = frozenset({"fetch", "push", "ls-remote"})


def run_git(
    environ: Mapping[str, str],
    folder: Path,
    arguments: Sequence[str],
    variables: Mapping[str, str],
    *,
    given: bytes = b"",
    seconds: float = WORKTREE_SECONDS,
    statuses: Collection[int] = (0,),
    holding: int | None = None,
) -> bytes:
    """Run git in `folder` with `given` as its input, and return its output.

    An exit status outside `statuses` raises `git_failed`. Git finishes its work even if this process and
    its group are killed, so that it leaves no lock file behind. It keeps any lock that it is `holding`.
    """
    environment = {name: value for name, value in environ.items() if name not in _LOCATION_VARIABLES} | dict(
        variables
    )
    environment["PATH"] = os.pathsep.join(search_path(environment))
    try:
        done = subprocess.run(
            ["git", *HARDENED, *arguments],
            cwd=folder,
            env=environment,
            input=given,
            capture_output=True,
            timeout=seconds,
            pass_fds=() if holding is None else (holding,),
            start_new_session=_MAY_PROMPT.isdisjoint(arguments),
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RetinueError("git_failed", f"git cannot be run in {folder}: {error}.") from error
    if done.returncode not in statuses:
        raise RetinueError("git_failed", f"git failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def git_bytes(environ: Mapping[str, str], folder: Path, *arguments: str, **variables: str) -> bytes:
    return run_git(environ, folder, arguments, variables)


def git(environ: Mapping[str, str], folder: Path, *arguments: str, **variables: str) -> str:
    return git_bytes(environ, folder, *arguments, **variables).decode(errors="replace")
