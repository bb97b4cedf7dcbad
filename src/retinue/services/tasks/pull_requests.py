"""Pushing a task's branch and opening its pull request. Each half can be repeated after a crash."""

import re
import subprocess
from collections.abc import Mapping

from retinue.core.errors import RetinueError, UsageError
from retinue.core.limits import WORKTREE_SECONDS
from retinue.services.context.git import Git
from retinue.services.tasks import limits
from retinue.services.tasks.rendering import task_text
from retinue.services.tasks.report import TaskReport
from retinue.system.programs import find_program


class PullRequests:
    def __init__(self, git: Git, environ: Mapping[str, str], target: str) -> None:
        """Refuse at once if there is no `gh`, or nowhere to push."""
        if not (program := find_program("gh", environ)):
            raise UsageError("program_missing", "There is no program `gh` on PATH.", "Install GitHub's CLI.")
        keys = (f"branch.{target}.pushRemote", "remote.pushDefault", f"branch.{target}.remote")
        named = (git.query("config", key) for key in keys)
        self._remote = next((name for name in named if name and name != "."), "origin")
        if self._remote not in git.line("remote").split("\n"):
            raise UsageError("no_remote", f"The repository has no remote `{self._remote}` to push to.")
        self._program = program
        self._git = git
        self._environ = environ
        self._target = target

    def open(self, report: TaskReport) -> str:
        """Push the checked commit, and return the address of the branch's open pull request."""
        assert report.commit
        # The lease lets a task replace its own earlier commit, and never one that somebody else has pushed.
        push = ("push", "--quiet", "--force-with-lease", "--force-if-includes", "--no-follow-tags")
        self._git(*push, "--", self._remote, f"refs/heads/{report.branch}:refs/heads/{report.branch}")
        listing = ("--head", report.branch, "--json", "url", "--jq", ".[0].url // empty")
        if address := self._gh("list", *listing):
            return address
        branches = ("--head", report.branch, "--base", self._target)
        text = self._git.line("log", "-1", "--format=%b", report.commit) + "\n" + task_text(report)
        return self._gh("create", *branches, f"--title={report.subject}", "--body-file=-", given=_body(text))

    def _gh(self, *arguments: str, given: str = "") -> str:
        try:
            done = subprocess.run(
                [self._program, "pr", *arguments],
                cwd=self._git.folder,
                env={**self._environ, "GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"},
                input=given,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=WORKTREE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise RetinueError("gh_failed", "The branch is pushed, but gh did not answer.") from None
        if done.returncode:
            raise RetinueError("gh_failed", f"The branch is pushed, but gh failed: {done.stderr.strip()}")
        return done.stdout.strip().rpartition("\n")[2]


def _body(text: str) -> str:
    """Fence an agent's words, so that GitHub sees no markup, mention or link in them."""
    text = text[: limits.PULL_REQUEST_CHARACTERS].strip()
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}\n"
