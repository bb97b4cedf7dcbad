"""The `glob` argument of `list` and `grep`."""

import re
from collections.abc import Callable

from retinue.core.globs import translate
from retinue.core.tools import ToolError
from retinue.tools import limits


def name_filter(glob: str, folder: str) -> Callable[[str], object]:
    """A test for paths in the workspace. A glob with a slash starts at the root or at `folder`."""
    globs = _expand_braces(glob.removeprefix("!"))
    start = f"(?:{re.escape(folder)}/)?"
    choices = [
        (start if "/" in one else "(?:[^/]+/)*") + translate(one.removeprefix("./").strip("/"))
        for one in globs
    ]
    matches = re.compile("|".join(choices)).fullmatch
    return (lambda path: not matches(path)) if glob.startswith("!") else matches


def _expand_braces(glob: str) -> list[str]:
    done, pending = [], [glob]
    while pending:
        one = pending.pop()
        if braces := re.search(r"\{([^{}]*)\}", one):
            pending += [one[: braces.start()] + part + one[braces.end() :] for part in braces[1].split(",")]
        else:
            done.append(one)
        if len(done) + len(pending) > limits.GLOB_ALTERNATIVES:
            raise ToolError("bad_arguments", f"`glob` has over {limits.GLOB_ALTERNATIVES} alternatives.")
    return done
