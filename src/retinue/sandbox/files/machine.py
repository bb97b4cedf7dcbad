"""The mounts of a sandbox: the system, toolchains, caches, a private home folder, and what is granted."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress

from retinue.core.permissions.effects import Capability
from retinue.core.permissions.policy import Decision
from retinue.core.ports.sandbox import SandboxError, SandboxRequest
from retinue.sandbox.files import places
from retinue.sandbox.files.git import GitFolders
from retinue.sandbox.files.paths import WorktreePaths
from retinue.sandbox.files.plan import MountPlan, is_under
from retinue.sandbox.files.redaction import read_settings, redacted, secret_values
from retinue.sandbox.files.toolchains import Toolchains
from retinue.sandbox.helper.protocol import COPY, HIDE, PRIVATE, READ, TEXT, WRITE, Mounts, kind_at
from retinue.sandbox.scope import SandboxScope
from retinue.system.environment import CACHE_VARIABLES
from retinue.system.process_info import unix_sockets

_GIT_FILE = re.compile(r'^\s*(path|excludesfile|attributesfile)\s*=\s*"?([^"\n]+?)"?\s*$', re.I | re.M)
_INCLUDE_DEPTH = 3
_ETC_DEPTH = 2


class Machine:
    """Plans the mounts of one sandbox."""

    def __init__(
        self,
        scope: SandboxScope,
        request: SandboxRequest,
        environment: Mapping[str, str],
        *,
        shares_network: bool,
    ) -> None:
        self._scope = scope
        self._request = request
        self._environment = environment
        self._shares_network = shares_network
        self._root = str(scope.root)
        granted = () if request.is_read_only else (*scope.settings.writable, *request.access.writable)
        self._writable = [scope.expand(path) for path in granted]
        self._readable = [scope.expand(path) for path in (*scope.settings.readable, *request.access.readable)]
        # A folder that does not exist yet is not a link that a command made.
        changeable = [self._root, *map(os.path.realpath, self._writable)]
        self._plan = MountPlan(scope.home, changeable, map(str, scope.private))
        self.granted: dict[str, str] = {}
        """The real paths that the user's settings open, each with its kind of mount."""

    def mounts(self, git: GitFolders | None, paths: WorktreePaths) -> Mounts:
        plan = self._plan
        for path in self._places(places.SYSTEM):
            plan.show(path)
        self._add_private_folders()
        self._add_tools()
        self._add_workspace(git, paths)
        self._add_grants()
        self._add_tool_settings(set(self.granted))
        self._hide(set(self.granted))
        return plan.finish()

    def _places(self, table: str) -> Iterator[str]:
        return places.places(table, self._scope.home, self._environment)

    def _add_private_folders(self) -> None:
        plan = self._plan
        for path in ("/tmp", "/var/tmp", self._scope.home):
            plan.add(path, PRIVATE)
        plan.mounts["/dev/shm"] = PRIVATE, ""
        for path in self._places(" ".join(places.HOMES)):
            real = plan.resolve(path)
            if real and real != "/" and not is_under(real, [plan.home, self._root]):
                plan.add(real, PRIVATE)

    def _add_tools(self) -> None:
        plan, toolchains = self._plan, Toolchains(self._plan)
        for path in (*self._places(places.TOOLCHAINS), *self._request.readable):
            plan.show(path)
        toolchains.show_environment(self._environment)
        toolchains.show_command(self._request.command)
        for path in self._places(places.CACHES):
            plan.show(path, COPY)
        for path in filter(os.path.isabs, (self._environment.get(name, "") for name in CACHE_VARIABLES)):
            if not (plan.show(path, COPY) or os.path.exists(path) or is_under(path, [self._root])):
                plan.add(path, PRIVATE)

    def _add_workspace(self, git: GitFolders | None, paths: WorktreePaths) -> None:
        plan, request = self._plan, self._request
        top = str(git.top) if git else self._root
        parent = os.path.dirname(paths.shown(top))
        # A file that is written beside the workspace must not seem to be kept.
        if kind_at(parent, plan.mounts) == PRIVATE and not (parent in plan.mounts or plan.is_wide(parent)):
            plan.add(parent, HIDE)
        plan.add(top, READ)
        may_write = self._scope.policy().decisions[Capability.WRITE] is not Decision.DENY
        plan.add(self._root, WRITE if may_write and not request.is_read_only else READ)
        for folder in git.shown if git else ():
            plan.add(str(folder), READ)
        if request.folder:
            plan.add(str(request.folder), WRITE)
        for path, source in request.mapped.items():
            plan.add(path, PRIVATE, source)

    def _add_grants(self) -> None:
        plan = self._plan
        for path in self._readable:
            if not os.path.exists(path):
                raise SandboxError(
                    f"`readable` in config.toml names {path}, which does not exist. Correct it."
                )
        for kind, paths in ((READ, self._readable), (WRITE, self._writable)):
            for path in paths:
                real = plan.resolve(path)
                if real and not is_under(real, [*plan.private, self._root]):
                    if kind == WRITE:
                        with suppress(OSError):
                            os.makedirs(real)
                    plan.add(real, kind)
                    self.granted[real] = kind
                    if kind == WRITE and os.path.isdir(git := f"{real}/.git") and not os.path.islink(git):
                        plan.mounts[git] = READ, git  # Its hooks would run outside.

    def _add_tool_settings(self, granted: set[str]) -> None:
        named = [self._environment.get(name, "") for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")]
        for path in (*self._places(places.TOOL_SETTINGS), *filter(os.path.isabs, named)):
            self._add_settings_file(path, granted, _INCLUDE_DEPTH if "git" in path or path in named else 0)
        for path in granted:
            if text := read_settings(path):
                self._scope.secrets.add(secret_values(text, os.path.basename(path)))

    def _add_settings_file(self, path: str, granted: set[str], git_depth: int) -> None:
        """Show a tool's settings without their credentials, and the files that git's settings name."""
        if (text := read_settings(path)) is None or not (real := self._plan.resolve(path)):
            return
        safe = redacted(text, keeps_proxy=self._shares_network)
        if real not in granted and (safe != text or not self._plan.is_shown(real)):
            self._plan.add(real, TEXT, os.fsencode(safe))
        for key, value in _GIT_FILE.findall(text) if git_depth else ():
            named = self._scope.expand(value if value[0] in "/~" else f"{os.path.dirname(path)}/{value}")
            if key.lower() == "path":
                self._add_settings_file(named, granted, git_depth - 1)
            elif os.path.isfile(named):
                self._plan.show(named)

    def _hide(self, granted: set[str]) -> None:
        plan = self._plan
        for folder in plan.private:
            if kind_at(folder, plan.mounts) == WRITE:  # A command could otherwise make it, and fill it.
                os.makedirs(folder, 0o700, exist_ok=True)
            plan.mounts[folder] = HIDE, ""
        closed = [*self._places(places.CREDENTIALS), *(() if os.geteuid() else _closed_to_others("/etc"))]
        named = (self._scope.environ.get(name, "") for name in places.CREDENTIAL_VARIABLES.split())
        for path in filter(os.path.exists, [*closed, *named]):
            real = os.path.realpath(path)
            if plan.is_shown(real) and real not in granted and real != self._root:
                plan.mounts[real] = HIDE, ""
        for path in _sockets():
            if kind_at(path, plan.mounts) in (READ, COPY) and path not in granted:
                plan.mounts[path] = HIDE, ""
        if kind_at(plan.home, plan.mounts) == PRIVATE:
            # Writing these must fail, and not seem to have changed the user's own.
            for path in places.places(places.STARTUP_FILES, plan.home, {}):
                plan.mounts.setdefault(path, (TEXT, b""))
            plan.mounts.setdefault(f"{plan.home}/.ssh", (HIDE, ""))


def _closed_to_others(folder: str, depth: int = _ETC_DEPTH) -> Iterator[str]:
    """Yield what only its owner may read, such as `shadow`. File modes do not keep root out."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                yield entry.path
            elif depth > 1 and entry.is_dir():
                yield from _closed_to_others(entry.path, depth - 1)


def _sockets() -> Iterator[str]:
    """Yield the machine's Unix sockets, to which a read-only mount stops no connection."""
    for path in unix_sockets():
        with suppress(OSError):
            if path.startswith("/") and stat.S_ISSOCK(os.stat(path).st_mode):
                yield os.path.realpath(path)
