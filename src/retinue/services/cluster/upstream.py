"""Naming a workspace so that another host can fetch it."""

import os
import re
from contextlib import suppress

from retinue.core.errors import RetinueError, UsageError
from retinue.core.runs.events import Fact, Noted
from retinue.core.runs.schedules import Upstream
from retinue.core.settings.cluster import is_git_url
from retinue.services.admission.agents import AgentRegistry
from retinue.services.context.app import AppContext
from retinue.system.git import git


def url_of(app: AppContext, *, is_pushed: bool = False) -> str:
    """Return the URL of the workspace's remote, without any login.

    Unless the caller knows that it `is_pushed`, the remote must have the commit that is checked out.
    """
    if app.workspace.url:
        return app.workspace.url
    remote = _remote(app)
    if not is_pushed and _git_output(app, "rev-list", "-1", "HEAD", "--not", f"--remotes={remote}"):
        message = f"The commit that is checked out is not on `{remote}`, so no worker could fetch it."
        raise UsageError("not_pushed", message, "Push it first, to any branch.")
    given = _git_output(app, "config", "--get", f"remote.{remote}.url")
    if not re.match(r"[^/]*:", given):
        top = _git_output(app, "rev-parse", "--show-toplevel")
        given = f"file://{os.path.realpath(os.path.join(top, given))}"
    # The login is removed, since each worker has its own.
    url = re.sub(r"^(https?://)[^/]*@|^(\w+://[^/:@]*):[^/]*(@)", r"\1\2\3", given)
    if not is_git_url(url):
        hint = "Give it one such as https://HOST/PATH or USER@HOST:PATH, with `git remote set-url`."
        raise UsageError("no_remote", f"The URL of `{remote}` is not one that a worker fetches.", hint)
    return url


def upstream_of(app: AppContext) -> Upstream:
    """Return the remote branch that the workspace's current branch tracks."""
    url = url_of(app)
    if not (branch := _branch_setting(app, "merge")):
        message = "A cluster's schedule follows a branch, and what is checked out here tracks none."
        raise UsageError("not_pushed", message, "Push it with `git push --set-upstream`.")
    return Upstream(url, branch, _git_output(app, "rev-parse", "--show-prefix"))


def require_shared_agent(app: AppContext, agent: str) -> None:
    """Refuse an agent that a worker would have to read from this user's own files."""
    if AgentRegistry(app, app.workspace).find(agent).origin not in ("workspace", "built-in", "provider"):
        message = f"A cluster's workers will not have your agent `{agent}`."
        raise UsageError("bad_usage", message, "Push its file in the repository's .retinue/agents.")


def uncommitted_warning(app: AppContext) -> list[Fact]:
    """Return a warning if the workspace has uncommitted changes, which a worker will not see."""
    is_dirty = not app.workspace.url and _git_output(app, "--no-optional-locks", "status", "--porcelain")
    return [Noted("The worker will not see the changes here that are not committed.")] if is_dirty else []


def _remote(app: AppContext) -> str:
    remotes = _git_output(app, "remote").split()
    candidates = [_branch_setting(app, "remote"), "origin"]
    if len(remotes) == 1:
        candidates += remotes
    for name in candidates:
        if name in remotes and _git_output(app, "rev-parse", "--verify", "HEAD"):
            return name
    message = "A cluster's workers fetch the workspace with git, and this one has no commit on a remote."
    raise UsageError("no_remote", message, "Push it to one, or leave out --queue.")


def _branch_setting(app: AppContext, setting: str) -> str:
    return _git_output(
        app, "config", "--get", f"branch.{_git_output(app, 'branch', '--show-current')}.{setting}"
    )


def _git_output(app: AppContext, *arguments: str) -> str:
    """Return the output of a git command in the workspace, or an empty string if it fails."""
    with suppress(RetinueError):
        return git(app.environ, app.workspace.root, *arguments).removesuffix("\n")
    return ""
