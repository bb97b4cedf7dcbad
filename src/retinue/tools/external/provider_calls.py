"""What a call that a provider makes by itself would do, in the policy's terms."""

import os
import re
import shlex
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from retinue.core.digests import digest
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.hosts import Destination
from retinue.core.permissions.policy import Decision
from retinue.core.permissions.secret_files import is_secret
from retinue.core.permissions.shell import plain_commands
from retinue.core.ports.providers import Profile
from retinue.core.ports.sandbox import Sandbox
from retinue.core.ports.tools import Action, Passage, ToolContext, ToolError
from retinue.core.ports.turns import ToolUse
from retinue.sandbox.files.protected import BULKY, is_within
from retinue.sandbox.limits import LINK_SCAN_ENTRIES
from retinue.tools import limits
from retinue.tools.external.readonly_commands import paths_read_by
from retinue.tools.workspace.ownership import locate_editable
from retinue.tools.workspace.paths import is_private, locate
from retinue.tools.workspace.sensitive import refuse_placeholder

_UNSEARCHED = BULKY | {".git"}
_BEYOND_EXEC = (Capability.WRITE, Capability.NETWORK, Capability.EXTERNAL)
_REMOVED_LINE = re.compile(r"^-(?!-- )(.*)", re.MULTILINE)
_ADDED_LINE = re.compile(r"^\+.*", re.MULTILINE)
_OUTSIDE = "This lies outside the workspace."


def plan_use(use: ToolUse, profile: Profile, context: ToolContext, sandbox: Sandbox) -> Action:
    """Return the action that the policy judges for a tool call that a provider performs itself."""
    planner = _Planner(use, profile.project_files, context, sandbox)
    parts = list(dict.fromkeys(planner.parts()))
    paths = [part.path for part in parts if part.path]
    whole = parts[0] if len(parts) == 1 else Effect(use.tool, "", (), parts=tuple(parts))
    effect = replace(
        whole,
        summary=use.command or f"{use.tool} {use.title or ', '.join(paths)}".strip(),
        capabilities=tuple(dict.fromkeys(each for part in parts for each in part.capabilities)),
        caution=next((part.caution for part in parts if part.caution), None),
        digest=digest(use.preview.encode()) if use.preview else None,
    )
    if Capability.EXEC in effect.capabilities and sandbox.unconfined:
        effect = replace(effect, unconfined=sandbox.unconfined)
        denied = [each for each in _BEYOND_EXEC if context.policy.decisions[each] is Decision.DENY]
        if denied and context.policy.decide(effect) is not Decision.DENY:
            why = f"{profile.title} is not confined, and the policy denies {' and '.join(denied)}"
            raise ToolError("denied", f"Not run: {why}. Commands that only read files still work.")
    if use.command and planner.folder != str(context.root):
        effect = replace(
            effect, summary=f"{effect.summary}  (in {os.path.relpath(planner.folder, context.root)})"
        )
    return Action(effect, None, lambda: use.preview)


class _Planner:
    """Splits a provider's call into the effects that it has."""

    def __init__(
        self, use: ToolUse, project_files: Sequence[str], context: ToolContext, sandbox: Sandbox
    ) -> None:
        self._use = use
        self._sandbox = sandbox
        self._project_files = project_files
        self._context = context
        removals = islice(_REMOVED_LINE.finditer(use.preview), limits.SOUGHT_LINES)
        self._removed = [Passage(line[1]) for line in removals]
        self.folder = self._real(str(context.root), use.cwd or ".")

    def parts(self) -> Iterator[Effect]:
        use = self._use
        if use.command is not None:
            yield from self._commands(use.command)
        yield from map(self._reading, use.reads)
        for path in use.searches:
            yield from self._search(path)
        yield from map(self._writing, use.writes)
        for need in use.needs:
            caution = "It does not say which files." if need is Capability.WRITE else None
            host = Destination.of_url(use.url) if need is Capability.NETWORK else None
            yield Effect(use.tool, "", (need,), caution=caution, host=str(host) if host else None)

    def _commands(self, line: str) -> Iterator[Effect]:
        commands = plain_commands(line)
        # After `cd`, a path no longer means what it seems to.
        changes_folder = any(argv[0] in ("cd", "pushd") for argv in commands or ())
        for argv in commands or [("sh", "-c", line)]:
            command = Effect(self._use.tool, shlex.join(argv), (Capability.EXEC,), argv=argv)
            reads = None if changes_folder else paths_read_by(argv)
            if reads is None or self._context.is_ruled_out(command):
                yield command
                continue
            yield from map(self._reading, reads.names)
            if not (reads.names or reads.contents):
                yield self._reading(".")
            for path in reads.contents:
                yield from self._search(path)

    def _reading(self, given: str) -> Effect:
        if outside := self._outside(given):
            caution = None if self._is_scratch(outside, write=False) else _OUTSIDE
            return Effect(self._use.tool, "", (Capability.READ,), outside, caution=caution)
        place = locate(os.path.join(self.folder, given), self._context)
        return Effect(self._use.tool, "", (Capability.READ,), place.name, caution=place.caution)

    def _search(self, given: str) -> Iterator[Effect]:
        """Yield the effects of a search: reading its start and, with no sandbox, each secret file below that.

        Only the sandbox can leave a file out of another program's search. Without it, a denied file refuses
        the whole search.
        """
        start = self._reading(given)
        yield start
        if start.caution or not start.path or not self._sandbox.unconfined:
            return
        root, remaining = f"{self._context.root}/", LINK_SCAN_ENTRIES
        folders = deque([os.path.normpath(root + start.path)])
        while folders:
            with suppress(OSError), os.scandir(folders.popleft()) as entries:
                for entry in entries:
                    name = entry.path.removeprefix(root)
                    remaining -= 1
                    if remaining < 0:
                        yield replace(
                            start, caution="It searches too many files to tell if one holds secrets."
                        )
                        return
                    if entry.is_dir(follow_symlinks=False) and not is_private(entry.path, self._context):
                        if entry.name not in _UNSEARCHED:
                            folders.append(entry.path)
                    elif entry.is_dir(follow_symlinks=False) or not self._context.may_read(name):
                        raise ToolError("denied", f"This would read {name}, which is denied. Search less.")
                    elif is_secret(name):
                        yield replace(
                            start, path=name, caution=f"It may show {name}, which may hold secrets."
                        )

    def _writing(self, given: str) -> Effect:
        if outside := self._outside(given):
            if self._is_scratch(outside, write=True):
                return Effect(self._use.tool, "", (Capability.WRITE,), outside)
            return Effect(
                self._use.tool, "", (Capability.WRITE, Capability.EXTERNAL), outside, caution=_OUTSIDE
            )
        place = locate_editable(os.path.join(self.folder, given), self._context, self._removed)
        refuse_placeholder(place, "\n".join(_ADDED_LINE.findall(self._use.preview)), self._context)
        spelled = os.path.relpath(os.path.join(self.folder, given), self._context.root)
        configures = any(
            f"/{name}/" in f"/{place.name}/{spelled}/".casefold() for name in self._project_files
        )
        caution = "This file decides what the agent's program runs." if configures else place.caution
        return Effect(self._use.tool, "", (Capability.WRITE,), place.name, caution=caution)

    def _outside(self, given: str) -> str | None:
        """Return the real path if it is outside the workspace. Retinue's own folders are refused."""
        path = self._real(self.folder, os.path.expanduser(given))
        if is_private(path, self._context) and self._sandbox.access_to(path) != "private":
            raise ToolError("private_path", f"{given} is in Retinue's own folder, which no tool may use.")
        return None if is_within(path, str(self._context.root)) else path

    def _is_scratch(self, path: str, *, write: bool) -> bool:
        """Return whether a path outside the workspace is the sandbox's own. One that it lacks is refused."""
        access = self._sandbox.access_to(path)
        if access == "private" and not (write and is_private(path, self._context)):
            return True
        if access != "write" and (write or (access == "none" and os.path.exists(path))):
            raise ToolError("denied", f"Not run. {self._sandbox.hint_for(path, write=write)}")
        return False

    def _real(self, folder: str, given: str) -> str:
        try:
            return self._sandbox.paths.resolve(os.path.join(folder, given))
        except (ValueError, OSError, RecursionError):
            raise ToolError("bad_path", f"{given!a} is not a usable path.") from None
