"""Keeping configured credentials out of the ledger and away from models."""

import os
from collections.abc import Iterable, Mapping

# Replacing a shorter value, which can only be a placeholder, would damage ordinary text.
_SHORTEST_SECRET = 8


class Secrets:
    """Replaces the values of the named variables, and the ledger's passwords, with placeholders."""

    def __init__(
        self, environ: Mapping[str, str], names: Iterable[str], passwords: Iterable[str] = ()
    ) -> None:
        self.names = tuple(sorted(name for name in names if name in environ))
        found = {environ[name].strip(): f"[hidden: {name}]" for name in self.names}
        found |= dict.fromkeys(passwords, "[hidden: ledger]")
        longest_first = sorted(found.items(), key=lambda item: -len(item[0]))
        self._masks = [(secret, mask) for secret, mask in longest_first if len(secret) >= _SHORTEST_SECRET]

    def hide(self, text: str) -> str:
        """Return the text with its secrets masked.

        Characters that UTF-8 cannot encode are replaced too, so that the text can be stored and sent.
        """
        for secret, mask in self._masks:
            text = text.replace(secret, mask)
        return text if text.isascii() else text.encode(errors="replace").decode()

    def hide_in_file(self, content: bytes) -> bytes:
        for secret, mask in self._masks:
            content = content.replace(os.fsencode(secret), mask.encode())
        return content

    def restore_in_file(self, content: bytes) -> bytes:
        """Reverse `hide_in_file`, using the secrets' present values."""
        for secret, mask in self._masks:
            content = content.replace(mask.encode(), os.fsencode(secret))
        return content
