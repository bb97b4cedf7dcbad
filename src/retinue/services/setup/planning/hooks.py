"""Plans edits to the hooks in one settings file. Planning writes nothing."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from retinue.core.errors import ConflictError
from retinue.core.ports.registration import HookSettings
from retinue.services.setup.editors.editing import InsertionContext, Keys
from retinue.services.setup.editors.settings import ParsedSettings, SettingsFile
from retinue.services.setup.launcher import is_same_program, launcher_in_hook
from retinue.services.setup.planning import target
from retinue.services.setup.planning.edits import JSON_BYTES, Edit, Pending, Step, plan_of, remaining_content
from retinue.services.setup.receipts import find_receipt

_HOOKS = "hooks"


class _HookLocation(NamedTuple):
    """The location of Retinue's hook. `group` and `hook` are key paths within the event's list."""

    group: Keys
    hook: Keys
    is_alone: bool
    launcher: list[str]


class HookTable:
    """Retinue's hooks in one file, which follow the user's own for each event."""

    def __init__(self, provider: str, ours: HookSettings, state: Path, pending: Pending) -> None:
        self._provider = provider
        self._ours = ours
        self._path = path = target.real_path(ours.path)
        self._receipt_file, receipt = find_receipt(state, ours.path, path, (_HOOKS,))
        self._receipt = replace(receipt, provider=provider, part="hooks")
        content = pending[path] if path in pending else target.read(path, JSON_BYTES)
        self._settings = ParsedSettings(SettingsFile(ours.path, "json", ours.dialect), content)
        events = {**self._receipt.events, **ours.groups}
        self._found = {event: found for event in events if (found := self._find(self._settings, event))}

    @property
    def missing(self) -> list[str]:
        """The events whose hook was recorded and is gone."""
        return [
            each for each in self._receipt.events if each in self._ours.groups.keys() - self._found.keys()
        ]

    def install(self, *, restore: bool) -> Edit:
        """Plan adding or updating the hooks. One that the user removed stays out, unless `restore`."""
        if self._found and not self._receipt_file.exists():
            message = f"{self._ours.path} runs `retinue hook` already, and setup did not put that there."
            raise ConflictError("foreign_entry", message, "It was left as it is.")
        settings, events = self._settings, dict(self._receipt.events)
        for event in reversed(events):
            if event not in self._ours.groups:
                settings = self._without(settings, event)
        for event, group in self._ours.groups.items():
            if found := self._found.get(event):
                settings = self._updated(settings, event, found, group)
            elif restore or (self._found and event not in events):
                events.pop(event, None)
                settings, events[event] = settings.append((_HOOKS, event), group)
        made_file = self._settings.content is None or (self._receipt.made_file and bool(self._found))
        self._receipt = replace(self._receipt, events=events, made_file=made_file)
        if settings is self._settings:
            return self._edit("nothing", "keep", settings.content)
        step: Step = "update" if self._found else "add"
        return self._edit(step, step, settings.content)

    def remove(self) -> Edit:
        settings = self._settings
        for event in reversed(self._receipt.events):
            settings = self._without(settings, event)
        if settings is self._settings:
            return self._edit("tidy", "forget", settings.content)
        return self._edit("remove", "remove", remaining_content(settings.content, self._receipt))

    def _updated(
        self, settings: ParsedSettings, event: str, found: _HookLocation, group: dict[str, Any]
    ) -> ParsedSettings:
        command = group[_HOOKS][0]["command"]
        wanted = launcher_in_hook(command, self._provider) or []
        if found.launcher == wanted or is_same_program(found.launcher[0], wanted[-1]):
            return settings
        return settings.replace_within((_HOOKS, event), (*found.hook, "command"), command)

    def _without(self, settings: ParsedSettings, event: str) -> ParsedSettings:
        while found := self._find(settings, event):
            if found.is_alone:
                inner, origin = found.group, self._receipt.events[event]
            else:
                inner, origin = found.hook, InsertionContext()
            settings = settings.remove_within((_HOOKS, event), inner, origin)
        return settings

    def _find(self, settings: ParsedSettings, event: str) -> _HookLocation | None:
        for index, group in _tables(settings.items((_HOOKS, event))):
            for position, hook in _tables(group.get(_HOOKS)):
                if launcher := launcher_in_hook(hook.get("command"), self._provider):
                    return _HookLocation(
                        (index,), (index, _HOOKS, position), len(group[_HOOKS]) == 1, launcher
                    )
        return None

    def _edit(self, step: Step, verb: str, after: bytes | None) -> Edit:
        before, path = self._settings.content, self._path
        if before != after:
            target.check_size(path, after or b"", JSON_BYTES)
            target.check_writable(path)
        command = next(iter(self._ours.groups.values()))[_HOOKS][0]["command"]
        runs = shlex.join([*(launcher_in_hook(command, self._provider) or ()), "hook", self._provider])
        diff = f"+{', '.join(self._ours.groups)}: {runs}\n" if step in ("add", "update") else ""
        summary = f"{verb} Retinue's hooks for {self._provider} in {path}"
        plan = plan_of(self._provider, path, step, summary, diff, (before, after))
        launcher = next((found.launcher[0] for found in self._found.values()), None)
        return Edit(plan, before, after, self._receipt, self._receipt_file, launcher)


def _tables(items: object) -> Iterator[tuple[str, dict[str, Any]]]:
    for index, item in enumerate(items if isinstance(items, list) else ()):
        if isinstance(item, dict):
            yield str(index), item
