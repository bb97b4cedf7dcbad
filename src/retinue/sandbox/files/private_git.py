"""The git folder in which an agent commits in its worktree, and bringing those commits to the repository.

The real git folder is read-only in a sandbox, since whoever writes it chooses what git runs. For the same
reason, git never runs outside with the private folder's settings or hooks. Only its objects are read.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from hashlib import file_digest
from pathlib import Path
from tempfile import mkdtemp

from retinue.core.errors import RetinueError
from retinue.sandbox.files.git import GitFolders
from retinue.sandbox.files.merging import read_plain
from retinue.sandbox.files.redaction import read_settings, redacted
from retinue.system.files import write_atomically
from retinue.system.git import run_git

_NAME = "private.git"
_OBJECT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# These describe the real folder, and would be wrong for the private one.
_OWN_SETTINGS = re.compile(
    r"^\s*(bare|worktree|worktreeConfig|refStorage|splitIndex|fsmonitor)\s*=.*\n?", re.I | re.M
)
_COPIED = ("shallow", "info/exclude", "info/attributes")
_ALTERNATES = "objects/info/alternates"
_STASH = "refs/stash"
_TEMPORARY = "temporary.git-"
_UNFINISHED = "unfinished"


class PrivateGit:
    def __init__(self, conversation: Path, git: GitFolders, environ: Mapping[str, str]) -> None:
        """`conversation` is the folder for the private files of the conversation that has the worktree."""
        self.folder = conversation / _NAME
        self._start = conversation / "start.json"
        """The refs that the folder began with, where no command can change them."""
        self._brought = conversation / "brought.json"
        """The refs that were brought back from unfinished work, and the real HEAD at that time."""
        self._modules = conversation / "modules"
        self.link = conversation / "repository.git"
        """A link to the real git folder, which a sandbox may have at another path."""
        self._alternates = f"{self.link}/objects\n"
        self._git = git
        self._environ = environ

    def create(self) -> None:
        """Make the folder as a copy of the worktree's state, unless an earlier attempt has left one."""
        if self.folder.exists():
            return
        listed = self._run("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
        refs = {name: commit for name, commit in map(str.split, listed) if name != _STASH}
        head, branch = self._run("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").split()
        sources = (self._git.common / "config", self._git.own / "config.worktree")
        settings = redacted("\n".join(read_settings(str(file)) or "" for file in sources), keeps_proxy=False)
        files = {
            "HEAD": f"{head}\n" if branch == "HEAD" else f"ref: {branch}\n",
            "packed-refs": "".join(f"{commit} {name}\n" for name, commit in refs.items()),
            _ALTERNATES: self._alternates,
            "config": f"{_OWN_SETTINGS.sub('', settings)}\n[gc]\nauto = 0\n{self._identity()}",
            **{name: text for name in _COPIED if (text := read_settings(f"{self._git.common}/{name}"))},
        }
        if sparse := read_settings(f"{self._git.own}/info/sparse-checkout"):
            files["info/sparse-checkout"] = sparse
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            self.link.symlink_to(self._git.common)
        draft = Path(mkdtemp(prefix=_TEMPORARY, dir=self.folder.parent))
        for name in ("refs", "info", "objects/info"):
            (draft / name).mkdir(parents=True)
        for name, text in files.items():
            (draft / name).write_bytes(os.fsencode(text))
        for file in (self._git.own / "index", *self._git.own.glob("sharedindex.*")):
            shutil.copy2(file, draft)
        (draft / "hooks").symlink_to(self.link / "hooks")
        write_atomically(self._start, json.dumps({**refs, "HEAD": head}).encode())
        try:
            draft.rename(self.folder)
        except OSError:  # Another sandbox of the run was first.
            shutil.rmtree(draft)
        with suppress(FileNotFoundError):
            self._modules.rename(self.folder / "modules")

    def skip(self, paths: Collection[str]) -> None:
        """Keep git from taking the mounts at these paths for changes."""
        index = self.folder / "index"
        if not paths or not index.is_file() or index.is_symlink():
            return
        if skipping := self._git.index_skipping(self._environ, index.read_bytes(), paths):
            write_atomically(index, skipping)

    def has_commits(self) -> bool:
        """Return whether the agent has made or moved a branch, or stashed, since any were brought back."""
        return self.folder.exists() and self._moved_refs() not in ({}, self._brought_back().get("refs"))

    def bring_back(self, branch: str, clean: Callable[[str], str], *, is_finished: bool) -> list[str]:
        """Move the worktree's branch to the agent's HEAD, delete the folder, and return any further branches.

        Those hold what would otherwise be lost, such as a stash. `clean` returns the commit to take in place
        of the agent's. Unfinished work leaves the branch and the folder as they are, for a later run to
        finish. This is safe to repeat after a crash.
        """
        saved = []
        moved = self._moved_refs() if self.folder.exists() else {}
        if moved:
            start = json.loads(self._start.read_bytes())
            self._copy_objects(moved.values(), start.values())
            tips = {name: clean(self._commit_of(tip)) for name, tip in moved.items()}
            own, now = f"refs/heads/{branch}", self._commit_of("HEAD")
            head = tips.pop("HEAD", start["HEAD"])
            others = [commit for name, commit in start.items() if name not in ("HEAD", own)]
            if is_finished:
                # The user may have committed in the worktree while the run was parked.
                if now != start["HEAD"]:
                    tips["before"] = now
                tips.setdefault(own, start["HEAD"])
                saved = self._save(branch, tips, [head, *others])
                self._run("reset", "--quiet", "--mixed", head, "--")
                self._drop_unfinished(branch)
            else:
                saved = self._save(branch, {_UNFINISHED: head}, [now, *others])
                saved += self._save(branch, tips, [now, head, *others])
        if is_finished:
            self.discard()
        elif self.folder.exists():
            write_atomically(
                self._brought, json.dumps({"refs": moved, "head": self._commit_of("HEAD")}).encode()
            )
        return saved

    def discard_if_overtaken(self) -> None:
        """Delete a folder with unfinished work if the user has since finished it, by committing."""
        head = self._brought_back().get("head")
        if head and not self.has_commits() and head != self._commit_of("HEAD"):
            self.discard()

    def discard(self) -> None:
        """Delete the folder, with any that a killed run has left half made or half deleted."""
        with suppress(FileNotFoundError):  # The submodules that the agent has cloned keep their commits here.
            (self.folder / "modules").rename(self._modules)
        with suppress(FileNotFoundError):  # A rename ends it at once, however long deleting takes.
            self.folder.rename(self.folder.with_name(f"{_TEMPORARY}{os.urandom(4).hex()}"))
        self._brought.unlink(missing_ok=True)
        self.link.unlink(missing_ok=True)
        for folder in self.folder.parent.glob(f"{_TEMPORARY}*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _save(self, branch: str, tips: Mapping[str, str], safe: Collection[str]) -> list[str]:
        """Make a branch for each of the tips that no `safe` commit leads to, and return their names."""
        saved = []
        excluded = "".join(f"^{commit}\n" for commit in set(safe)).encode()
        for name, commit in tips.items():
            if self._run("rev-list", "-1", commit, "--stdin", given=excluded):
                label = name.removeprefix(f"refs/heads/{branch}").rpartition("/")[2] or "old"
                saved.append("-".join([branch, *re.split(r"\W+", label), commit[:7]]))
                self._run("update-ref", f"refs/heads/{saved[-1]}", commit)
        return saved

    def _drop_unfinished(self, branch: str) -> None:
        """Delete the branches of once unfinished work that the run's own branch now has."""
        listing = ("for-each-ref", "--format=delete %(refname)", f"--merged=refs/heads/{branch}")
        if self._brought.exists() and (merged := self._run(*listing, f"refs/heads/{branch}-{_UNFINISHED}-*")):
            self._run("update-ref", "--stdin", given=merged.encode())

    def _brought_back(self) -> dict[str, object]:
        with suppress(FileNotFoundError):
            return dict(json.loads(self._brought.read_bytes()))
        return {}

    def _commit_of(self, name: str) -> str:
        return self._run("rev-parse", f"{name}^{{commit}}").strip()

    def _identity(self) -> str:
        """Return the user's identity here. Settings that depend on the git folder's path would miss it."""
        name, email = (self._run("config", "--default=", f"user.{key}").strip() for key in ("name", "email"))
        values = {"name": name or "Retinue", "email": email or "retinue@localhost"}
        return "[user]\n" + "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items()
        )

    def _moved_refs(self) -> dict[str, str]:
        """Return the object of each ref that has changed, with HEAD and each entry of the stash."""
        packed = (line.split(" ", 1) for line in self._read("packed-refs").splitlines() if " " in line)
        refs = {name: commit for commit, name in packed}
        for file in _regular_files(self.folder / "refs"):
            name = str(file.relative_to(self.folder))
            refs[name] = self._read(name).strip()
        head = self._read("HEAD").strip()
        refs["HEAD"] = refs.get(head.removeprefix("ref: "), head)
        if refs.pop(_STASH, None):
            entries = (line.split()[1] for line in self._read(f"logs/{_STASH}").splitlines() if " " in line)
            refs |= {f"{number}/stash": commit for number, commit in enumerate(entries)}
        start = json.loads(self._start.read_bytes())
        own = (name for name in refs if not name.startswith("refs/remotes/"))
        return {
            name: refs[name]
            for name in own
            if _OBJECT.fullmatch(refs[name]) and refs[name] != start.get(name)
        }

    def _read(self, name: str) -> str:
        return os.fsdecode(read_plain(self.folder, name))

    def _copy_objects(self, tips: Collection[str], known: Collection[str]) -> None:
        """Copy what `tips` need into the repository, checking each object as a fetch does."""
        objects = self.folder / "objects"
        if objects.is_symlink():
            raise RetinueError("git_failed", f"The agent has replaced {objects} with a link.")
        # Neither a link nor a list of other repositories may lead git elsewhere.
        is_intact = self._read(_ALTERNATES) == self._alternates
        for folder, folders, files in os.walk(objects):
            for path in (Path(folder, name) for name in (*folders, *files)):
                leads_away = path.name == "alternates" and not (
                    is_intact and path == self.folder / _ALTERNATES
                )
                if path.is_symlink() or not (path.is_dir() or path.is_file()) or leads_away:
                    path.unlink()
        revisions = "".join(f"{line}\n" for line in (*tips, "--not", *known)).encode()
        options = [
            "-c",
            "core.commitGraph=false",
            "-c",
            "core.multiPackIndex=false",
            "pack-objects",
            "--revs",
        ]
        borrowed = self._variables | {
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": json.dumps(str(objects), ensure_ascii=False)
        }
        pack = run_git(
            self._environ, self._git.top, [*options, "--stdout", "--quiet"], borrowed, given=revisions
        )
        run_git(
            self._environ, self._git.top, ["unpack-objects", "--strict", "-q"], self._variables, given=pack
        )
        for file in _regular_files(self.folder / "lfs/objects"):
            self._copy_large_file(file)

    def _copy_large_file(self, file: Path) -> None:
        """Copy a file of Git LFS, whose name is its digest."""
        with file.open("rb") as content:
            name = file_digest(content, "sha256").hexdigest()
        target = self._git.common / "lfs/objects" / name[:2] / name[2:4] / name
        if name == file.name and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft := target.with_suffix(".tmp"))
            draft.rename(target)

    @property
    def _variables(self) -> dict[str, str]:
        return {"GIT_DIR": str(self._git.own), "GIT_WORK_TREE": str(self._git.top)}

    def _run(self, *arguments: str, given: bytes = b"") -> str:
        return os.fsdecode(run_git(self._environ, self._git.top, arguments, self._variables, given=given))


def _regular_files(folder: Path) -> Iterator[Path]:
    """Yield the files in a folder that a command may have filled, following no link."""
    if folder.resolve() == folder:
        for parent, _, names in os.walk(folder):
            yield from (
                path for name in names if (path := Path(parent, name)).is_file() and not path.is_symlink()
            )
