"""A conversation's tie to a provider's own session."""

from collections.abc import Callable
from typing import NoReturn


class Binding:
    """What is stored, and what a session is resumed by. It cannot be printed, encoded, copied or pickled."""

    __slots__ = ("_open", "provider")

    def __init__(self, provider: str, session: str) -> None:
        self.provider = provider
        # In a closure, so that nothing which lists attributes finds it.
        self._open: Callable[[], str] = lambda: session

    def reveal(self, provider: str) -> str:
        """For that provider's driver, and for the ledger to store."""
        if provider != self.provider:
            raise PermissionError(f"`{provider}` cannot read a binding of `{self.provider}`")
        return self._open()

    def hide(self, text: str) -> str:
        """Programs mention their session in paths and errors. A short id would match ordinary text."""
        return text.replace(session, "[session]") if len(session := self._open()) >= 8 else text

    def __repr__(self) -> str:
        return f"<binding of {self.provider}>"

    def __reduce_ex__(self, _: object) -> NoReturn:
        raise TypeError("a binding cannot be pickled or copied")
