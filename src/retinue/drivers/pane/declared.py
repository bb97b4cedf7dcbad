"""The pane adapter of a provider whose settings declare its hooks, its input line and how it resumes."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from retinue.core.errors import UsageError
from retinue.core.settings.providers import PaneSettings
from retinue.core.team.adapter import HookEvent, HookEventKind, InputBox, LaunchCommand, LaunchConfig
from retinue.core.team.panes import Screen
from retinue.drivers.pane.screens import rows_of, text_of


class DeclaredPaneAdapter:
    SETTLING_SECONDS = 0.0
    PAUSE_SECONDS = 0.2

    def __init__(self, settings: PaneSettings) -> None:
        self._settings = settings
        self.REPORTS_START = bool(settings.hooks.start)

    def launch(self, config: LaunchConfig) -> LaunchCommand:
        for word in config.arguments:
            self._check_allowed(word)
        if config.session and not self._settings.resume:
            hint = "Launch it anew with `retinue team launch`."
            raise UsageError("unsupported", "Its provider declares no `resume` arguments.", hint)
        values = {
            "hook": shlex.join(config.hook),
            "mcp": shlex.join(config.server),
            "session": config.session,
        }

        def filled(word: str) -> str:
            return re.sub(r"\{(hook|mcp|session)\}", lambda found: values[found[1]] or "", word)

        program, *words = [*config.command, *(self._settings.resume if config.session else ())]
        variables = {name: filled(value) for name, value in self._settings.env_values.items()}
        return LaunchCommand([program, *map(filled, words), *config.arguments], variables)

    def is_program(self, argv: Sequence[str]) -> bool:
        return os.path.basename(self._settings.command[0]) in map(os.path.basename, argv)

    def parse_hook(self, payload: Mapping[str, Any]) -> HookEvent | None:
        hooks, fields = self._settings.hooks, self._settings.fields
        kinds = {
            HookEventKind.START: hooks.start,
            HookEventKind.PROMPT: hooks.prompt,
            HookEventKind.DIALOG: hooks.dialog,
            HookEventKind.PROGRESS: hooks.progress,
            HookEventKind.ANSWER: hooks.answer,
            HookEventKind.BREAK: hooks.interrupt,
            HookEventKind.EXIT: hooks.exit,
        }
        event = _text_at(payload, fields.event)
        kind = next((each for each, names in kinds.items() if event in names), None)
        if not kind:
            return None
        has_prompt = kind is (HookEventKind.PROMPT if hooks.prompt else HookEventKind.ANSWER)
        return HookEvent(
            kind,
            _text_at(payload, fields.session) or "",
            prompt=_text_at(payload, fields.prompt) if has_prompt else None,
            reply=_text_at(payload, fields.reply) if kind is HookEventKind.ANSWER else None,
        )

    def answer(self, payload: Mapping[str, Any], reminder: str | None, continuation: str | None) -> str:
        raise AssertionError("no hook event of a declared provider can be answered")

    def input_box(self, screen: Screen) -> InputBox | None:
        """Read from the nearest input sign down to the cursor. Any other text there counts as a draft."""
        if not screen.cursor:
            return None
        rows = rows_of(screen)[: screen.cursor[1] + 1]
        sign = self._settings.input.rstrip()
        signed = [index for index, row in enumerate(rows) if row.text.startswith(sign)]
        typed = [rows[signed[-1]].after(len(sign)), *rows[signed[-1] + 1 :]] if signed else rows
        text = text_of(typed)
        if not text and signed[-1:] != [screen.cursor[1]]:
            return None
        return InputBox(text, bool(text and re.fullmatch(self._settings.folded, text)))

    def _check_allowed(self, word: str) -> None:
        """Refuse a prompt, which a resume would repeat, and an option that chooses the conversation."""
        if not re.match(r"--?\w[^\s=]*(=|$)", word):
            message = f"Retinue cannot tell whether `{word}` is a prompt, which a resume would repeat."
            raise UsageError("bad_usage", message, "Give only options, written as `--option=VALUE`.")
        if word.partition("=")[0] in (each.partition("=")[0] for each in self._settings.resume):
            hint = "Retinue tracks a member's conversation. See `retinue team resume`."
            raise UsageError("bad_usage", f"`{word}` would choose another conversation.", hint)


def _text_at(payload: object, path: str) -> str | None:
    for key in path.split("."):
        payload = payload.get(key) if isinstance(payload, Mapping) else None
    return payload if isinstance(payload, str) else None
