"""From what a sandbox refused to the line of settings that allows it."""

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from retinue.core.permissions.effects import Capability
from retinue.core.permissions.globs import literal
from retinue.core.permissions.hosts import Destination
from retinue.core.permissions.policy import Decision
from retinue.core.permissions.rules import Rule
from retinue.core.ports.sandbox import SandboxPaths, SandboxRequest
from retinue.sandbox import limits
from retinue.sandbox.files.plan import is_under
from retinue.sandbox.helper.protocol import COPY, HIDE, READ, TEXT, WRITE, Mounts, above, kind_at, nearest
from retinue.sandbox.scope import SandboxScope

WITHOUT_NAMESPACES = (
    "The user can allow user namespaces, as `retinue doctor` describes, "
    "or put `confine = false` at the top of Retinue's config.toml."
)

_READ_ONLY = re.compile(r"read-only file ?system|\bEROFS|resource busy|\bEBUSY", re.I)
_DENIED = re.compile(r"permission denied|\bEACCES|not permitted|\bEPERM", re.I)
_MISSING = re.compile(
    r"no such file|\bENOENT|unable to open|not found|nonexistent|not exist|cannot find", re.I
)
_WRITING = re.compile(r"creat|touch|mkdir|writ|sav(e|ing)|remov|renam|mov(e|ing)", re.I)
_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|name resolution|could not resolve|EAI_AGAIN|\bENOTFOUND"
    r"|name or service not known|UnknownHostException|dial udp",
    re.I,
)
_PATH = re.compile(r"""['"\u2018`]([^'"\u2019`]+)['"\u2019`]|([^\s'"\u2018\u2019`:,;()]+)""")
_PROGRAMS = ("/proc", "/sys", "/dev", "/bin", "/usr/bin")


class Hints:
    def __init__(self, scope: SandboxScope, request: SandboxRequest) -> None:
        self._scope = scope
        self._request = request
        self._root = str(scope.root)

    def for_host(self, destination: Destination) -> str:
        host = str(destination).removesuffix(":443")
        line = self._add_to("hosts", host, self._scope.settings.hosts, self._request.access.hosts)
        return f"The user can pass `--allow-host {host}`, or {line}"

    def for_path(self, path: str, *, write: bool) -> str:
        """Return how a real path outside the workspace can be opened."""
        if is_under(path, map(str, self._scope.private)):
            return "Nothing opens Retinue's own folders to the sandbox."
        settings, access, place = self._scope.settings, self._request.access, self._least_to_grant(path)
        if write:
            line = self._add_to("writable", place, settings.writable, access.writable)
            return f"The sandbox cannot write {path}. The user can {line}"
        line = self._add_to("readable", place, settings.readable, access.readable)
        return f"The sandbox cannot see {path}. The user can {line}"

    def for_masks(self, masked: Sequence[str]) -> str:
        names = [os.path.relpath(path, self._root) for path in masked]
        rules = [str(Rule("read", (literal(name),))) for name in names if not name.startswith("../")]
        listed = ", ".join(names[:3]) + (" and more" if names[3:] else "")
        message = f"The sandbox masks {listed}, which may hold secrets."
        if not rules:
            return message
        allowed = [rule for rule in self._scope.policy().allow if not rule.startswith("host ")]
        line = self._line(self._workspace_table, "allow", [*dict.fromkeys([*allowed, *rules[:3]])])
        return f"{message} If a command needs that, the user can {line}"

    def for_cap(self, cause: str, key: str, value: int) -> str:
        line = self._line(self._workspace_table, key, 2 * value, needs_trust=False)
        return f"{cause} The user can {line}"

    def for_failure(
        self, output: str, mounts: Mounts, paths: SandboxPaths, *, has_namespaces: bool, has_proxy: bool
    ) -> str | None:
        """Return what in the sandbox may explain a command's error messages, other than a cap."""
        if hint := next(self._about_files(output, mounts, paths, has_namespaces), None):
            return hint
        is_refused = _NO_NETWORK.search(output) or (not has_namespaces and _DENIED.search(output))
        if not (has_proxy and is_refused):
            return None
        if not has_namespaces:
            return (
                f"Here the sandbox allows no socket but to its proxy and granted ports. {WITHOUT_NAMESPACES}"
            )
        policy = self._scope.policy()
        if policy.decisions[Capability.NETWORK] is Decision.DENY or policy.deny_rules("host"):
            return "The sandbox has no network but its proxy, since the policy denies some or all of it."
        return "This did not use the sandbox's proxy, its only way out. The user can pass `--allow network`."

    def _about_files(
        self, output: str, mounts: Mounts, paths: SandboxPaths, has_namespaces: bool
    ) -> Iterator[str]:
        lines = (
            line[: limits.EXPLAINED_CHARACTERS] for line in reversed(output.splitlines()) if "\0" not in line
        )
        errors = (
            line for line in lines if _READ_ONLY.search(line) or _DENIED.search(line) or _MISSING.search(line)
        )
        for line in islice(errors, limits.EXPLAINED_LINES):
            # The program's own name usually comes first.
            for found in reversed(_PATH.findall(line)):
                path = paths.resolve(os.path.join(self._root, self._scope.expand("".join(found))))
                if not is_under(path, [self._root]):
                    yield from self._about_outside(path, line, mounts, has_namespaces)
                elif not _MISSING.search(line) and (
                    os.path.lexists(path) or "".join(found) in line.partition(":")[2]
                ):
                    yield from self._about_workspace(path, line, mounts, has_namespaces)

    def _about_outside(self, path: str, line: str, mounts: Mounts, has_namespaces: bool) -> Iterator[str]:
        kind, is_denied = kind_at(path, mounts), bool(_DENIED.search(line))
        is_unwritable = bool(_READ_ONLY.search(line)) or (is_denied and not has_namespaces)
        if is_under(path, _PROGRAMS) or kind in (WRITE, COPY):
            return
        if kind == READ or (kind == TEXT and is_unwritable):
            if is_unwritable and ".git" in path.split("/"):
                yield self._about_git(has_namespaces)
            elif is_unwritable:
                yield self.for_path(path, write=True)
        elif os.path.exists(path) and (kind == HIDE or _is_unseen(path, mounts)):
            is_socket = not (os.path.isfile(path) or os.path.isdir(path))
            is_write = is_socket or bool(_READ_ONLY.search(line) or _WRITING.search(line.replace(path, "")))
            yield self.for_path(path, write=is_write)
        elif is_unwritable or (os.path.isdir(parent := os.path.dirname(path)) and _is_unseen(parent, mounts)):
            yield self.for_path(path, write=True)

    def _about_workspace(self, path: str, line: str, mounts: Mounts, has_namespaces: bool) -> Iterator[str]:
        guard = nearest(path, mounts)
        holds_guard = any(
            is_under(other, [path]) for other, (kind, _) in mounts.items() if kind not in (WRITE, COPY)
        )
        if guard and mounts[guard][0] == TEXT and ".git" not in guard.split("/"):
            yield self.for_masks([guard])
        elif ".git" in path.split("/"):
            yield self._about_git(has_namespaces)
        elif guard and mounts[guard][0] == COPY:
            if _READ_ONLY.search(line):
                yield (
                    f"{os.path.relpath(guard, self._root)} is shared from the user's checkout, and cannot be "
                    "replaced. With `[worktree] setup` in retinue.toml, a worktree has its own."
                )
        elif (guard and mounts[guard][0] != WRITE) or (
            holds_guard and path != self._root and _READ_ONLY.search(line)
        ):
            yield (
                "The sandbox cannot change Retinue's settings, move a secret file, "
                "or use a path as the policy denies. Ask the user to do it."
            )
        elif not has_namespaces and _WRITING.search(line) and not os.path.lexists(path):
            yield (
                "Here the sandbox cannot create files beside guarded ones, such as .git. "
                f"It can with --worktree. {WITHOUT_NAMESPACES}"
            )

    def _about_git(self, has_namespaces: bool) -> str:
        if self._scope.worktree or not has_namespaces:
            return "The sandbox cannot change these files of git's. Ask the user to do it."
        return "The sandbox cannot change git's files. Ask the user to do it, or to use --worktree."

    def _least_to_grant(self, path: str) -> str:
        """Return the folder that was being made, or else the file's folder, unless that is a wide one."""
        parent = os.path.dirname(path)
        if not os.path.exists(parent):
            return next(folder for folder in above(path) if not os.path.exists(folder))
        is_wide = any(
            is_under(each, [parent]) for each in (os.path.realpath(self._scope.home), "/tmp", "/run")
        )
        if os.path.isdir(path) or (is_wide and os.path.exists(path)):
            return path
        return parent

    @property
    def _workspace_table(self) -> str:
        return f"workspaces.{json.dumps(self._scope.workspace, ensure_ascii=False)}"

    def _add_to(
        self, key: str, value: str, of_workspace: Collection[str], of_program: Collection[str]
    ) -> str:
        if table := self._request.table:
            return self._line(table, key, [*of_program, value], needs_trust=False)
        return self._line(self._workspace_table, key, [*of_workspace, value])

    def _line(self, table: str, key: str, value: object, *, needs_trust: bool = True) -> str:
        trust = "run `retinue trust`, and " if needs_trust and not self._scope.is_trusted() else ""
        line = f"{key} = {json.dumps(value, ensure_ascii=False)}"
        return f"{trust}add to Retinue's config.toml, under [{table}]: {line}".encode(
            errors="replace"
        ).decode()


def _is_unseen(path: str, mounts: Mounts) -> bool:
    """Return whether a real path is missing from the sandbox."""
    return kind_at(path, mounts) not in (READ, WRITE, COPY) and not any(
        is_under(each, [path]) for each in mounts
    )
