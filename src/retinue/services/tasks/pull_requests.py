"""Pushing a task's commit and opening its pull request. Each half can be repeated after a crash."""

import re
import subprocess
from collections.abc import Mapping

import msgspec
from msgspec import Struct, field

from retinue.core.errors import RetinueError, UsageError
from retinue.core.limits import WORKTREE_SECONDS
from retinue.services.context.git import Git
from retinue.services.tasks import limits
from retinue.services.tasks.rendering import task_text
from retinue.services.tasks.report import TaskReport
from retinue.system.programs import find_program


class _PullRequest(Struct, frozen=True):
    url: str
    state: str
    commit: str = field(name="headRefOid")


class PullRequests:
    def __init__(self, git: Git, environ: Mapping[str, str], target: str) -> None:
        """Refuse at once if there is no `gh`, or nowhere to push."""
        if not (program := find_program("gh", environ)):
            raise UsageError("program_missing", "There is no program `gh` on PATH.", "Install GitHub's CLI.")
        keys = (f"branch.{target}.pushRemote", "remote.pushDefault", f"branch.{target}.remote")
        named = (git.query("config", key) for key in keys)
        self._remote = next((name for name in named if name and name != "."), "origin")
        self._remotes = git.line("remote").split("\n")
        if self._remote not in self._remotes:
            raise UsageError("no_remote", f"The repository has no remote `{self._remote}` to push to.")
        self._program = program
        self._git = git
        self._environ = environ
        self._target = target

    def open(self, report: TaskReport) -> str:
        """Push the checked commit, and return the address of the branch's open pull request."""
        assert report.commit
        self._require_pushed(report.base)
        existing = self._find(report.branch, report.commit)
        self._push(report.branch, report.commit)
        if existing:
            return existing
        text = self._git.line("log", "-1", "--format=%b", report.commit) + "\n" + task_text(report)
        branches = ("--head", self._head(report.branch), "--base", self._target)
        creation = ("create", *branches, f"--title={report.subject}", "--body-file=-")
        return self._gh("The branch is pushed", *creation, given=_body(text)).rpartition("\n")[2]

    def _require_pushed(self, base: str) -> None:
        """Refuse to publish commits other than the task's own."""
        upstream = self._git.line("for-each-ref", "--format=%(upstream)", f"refs/heads/{self._target}")
        pushed = [f"--remotes={self._remote}", "--glob=refs/retinue/*/pushed-*"]
        pushed += [upstream] if upstream.startswith("refs/remotes/") else []
        listing = ("rev-list", "-1", "--no-merges", "--ignore-missing", base, "--not", *pushed, "--")
        if commit := self._git.line(*listing):
            message = f"It builds on {commit[:12]}, which is not on `{self._remote}`, so nothing was pushed."
            raise RetinueError("git_failed", f"{message} Push that commit first, or fetch if it is there.")

    def _find(self, branch: str, commit: str) -> str | None:
        """Return the branch's open pull request. Refuse a commit that was merged or turned down."""
        listing = ("list", "--head", branch, "--state", "all", "--json", "url,state,headRefOid")
        try:
            found = msgspec.json.decode(self._gh("Nothing was pushed", *listing), type=list[_PullRequest])
        except msgspec.DecodeError as error:
            raise RetinueError("gh_failed", f"Nothing was pushed, as gh gave no list: {error}.") from None
        if address := next((each.url for each in found if each.state == "OPEN"), None):
            return address
        if ended := next((each for each in found if each.commit == commit), None):
            raise RetinueError("gh_failed", f"Its pull request, {ended.url}, is {ended.state.lower()}.")
        return None

    def _push(self, branch: str, commit: str) -> None:
        """Push a commit in place of one that the task has pushed, and never of somebody else's.

        Git's own lease trusts the remote-tracking branch, which a fetch moves and some clones do not keep.
        """
        git, ref, pushed = self._git, f"refs/heads/{branch}", f"refs/{branch}/pushed-"
        url = git.line("remote", "get-url", "--push", "--", self._remote)
        there = git.line("ls-remote", "--", url, ref).partition("\t")[0]
        git("update-ref", pushed + commit, commit)
        if there and not git.query("rev-parse", "--verify", pushed + there):
            message = f"Someone else has pushed {there[:12]} to {branch} on `{self._remote}`, and that stays."
            raise RetinueError("git_failed", f"{message} Bring the two together and push by hand.")
        lease = f"--force-with-lease={ref}:{there}"
        git("push", "--quiet", lease, "--no-follow-tags", "--", self._remote, f"{commit}:{ref}")

    def _head(self, branch: str) -> str:
        """Return the branch as gh names it. Of several remotes, gh may choose one that this is a fork of."""
        url = self._git.line("remote", "get-url", "--", self._remote)
        owner = re.search(r"([^/:]+)/[^/]+/?$", url)
        return f"{owner[1]}:{branch}" if owner and len(self._remotes) > 1 else branch

    def _gh(self, standing: str, *arguments: str, given: str = "") -> str:
        """Run `gh pr`. `standing` says what has happened if it fails."""
        try:
            done = subprocess.run(
                [self._program, "pr", *arguments],
                cwd=self._git.folder,
                env=_plain(self._environ),
                input=given,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=WORKTREE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise RetinueError("gh_failed", f"{standing}, and gh did not answer.") from None
        if done.returncode:
            raise RetinueError("gh_failed", f"{standing}, and gh failed: {done.stderr.strip()}")
        return done.stdout.strip()


def _plain(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the environment in which gh asks nothing, and prints no colours."""
    quiet = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}
    return {**environ, **quiet, "CLICOLOR_FORCE": "0", "GH_FORCE_TTY": ""}


def _body(text: str) -> str:
    """Fence an agent's words, so that GitHub sees no markup, mention or link in them."""
    text = text[: limits.PULL_REQUEST_CHARACTERS].strip()
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}\n"
