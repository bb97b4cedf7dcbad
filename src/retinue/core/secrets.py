"""Keeping configured credentials out of the ledger and away from models."""

import os
import re
from collections.abc import Iterable, Mapping

# Replacing a shorter value, which can only be a placeholder, would damage ordinary text.
_SHORTEST_SECRET = 8
# A long word with a digit, after a prefix that vendors give their keys, or after a word for a secret
_KEY = r"""(?ax)
    (?: \b(?=sk[-_]|[gr][sk]k?_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xai-|hf_|npm_|pypi-|AIza|AKIA)
      | (?i:key|token|secret|password|bearer)(?:\ is)?[\s:="'`]+ )
    ((?=[\w.+=-]*\d)[\w+=-][\w.+=-]{18,}[\w+=-])
"""


class Secrets:
    """Replaces the values of the named variables, and the ledger's passwords, with placeholders."""

    def __init__(
        self, environ: Mapping[str, str], names: Iterable[str], passwords: Iterable[str] = ()
    ) -> None:
        self.names = tuple(sorted(name for name in names if name in environ))
        found = {environ[name].strip(): f"[hidden: {name}]" for name in self.names}
        found |= dict.fromkeys(passwords, "[hidden: ledger]")
        self._configured = self._masks = _longest_first(found)

    def add(self, values: Mapping[str, str]) -> None:
        """Hide these values too, each under its name. Files keep them, since only this process knows them."""
        found = {value: f"[hidden: {name}]" for value, name in values.items()}
        self._masks = _longest_first(found | dict(self._masks))

    def mask_in(self, text: str) -> str | None:
        """Return a placeholder that the text holds in place of a secret, if there is one."""
        return next((mask for _, mask in self._masks if mask in text), None)

    def hide(self, text: str) -> str:
        """Return the text with its secrets masked.

        Characters that UTF-8 cannot encode are replaced too, so that the text can be stored and sent.
        """
        for secret, mask in self._masks:
            text = text.replace(secret, mask)
        return text if text.isascii() else text.encode(errors="replace").decode()

    def are_in(self, content: bytes) -> bool:
        return any(os.fsencode(secret) in content for secret, _ in self._masks)

    def hide_in_file(self, content: bytes) -> bytes:
        for secret, mask in self._configured:
            content = content.replace(os.fsencode(secret), mask.encode())
        return content

    def restore_in_file(self, content: bytes) -> bytes:
        """Reverse `hide_in_file`, using the secrets' present values."""
        for secret, mask in self._configured:
            content = content.replace(mask.encode(), os.fsencode(secret))
        return content


def pasted_keys(text: str) -> dict[str, str]:
    """Return what looks like a key in a text that a person wrote, in the form that `Secrets.add` takes."""
    return dict.fromkeys(re.findall(_KEY, text), "key")


def _longest_first(masks: Mapping[str, str]) -> list[tuple[str, str]]:
    long_enough = (item for item in masks.items() if len(item[0]) >= _SHORTEST_SECRET)
    return sorted(long_enough, key=lambda item: -len(item[0]))
