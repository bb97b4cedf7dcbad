"""The link between a conversation and a provider's own session."""

from collections.abc import Callable
from typing import NoReturn


class Binding:
    """A provider's session id, which is stored so that the session can be resumed.

    The id must not leak, so a binding cannot be printed, encoded, copied or pickled.
    """

    __slots__ = ("_open", "provider")

    def __init__(self, provider: str, session: str) -> None:
        self.provider = provider
        # The id is kept in a closure, so that listing the attributes does not reveal it.
        self._open: Callable[[], str] = lambda: session

    def reveal(self, provider: str) -> str:
        """Return the session id. Only that provider's driver, and the ledger that stores it, may ask."""
        if provider != self.provider:
            raise PermissionError(f"`{provider}` cannot read a binding of `{self.provider}`")
        return self._open()

    def hide(self, text: str) -> str:
        """Mask the session id in a text, since programs mention it in paths and errors.

        A short id is left alone, because it would match ordinary text.
        """
        session = self._open()
        return text.replace(session, "[session]") if len(session) >= 8 else text

    def __repr__(self) -> str:
        return f"<binding of {self.provider}>"

    def __reduce_ex__(self, _: object) -> NoReturn:
        raise TypeError("a binding cannot be pickled or copied")
