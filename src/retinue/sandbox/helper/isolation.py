"""What each of the helper's modes does."""

from retinue.sandbox.helper.protocol import Mounts


class Isolation:
    """The mode that confines nothing, and the base of the others."""

    def set_up(self, mounts: Mounts, ports: list[int], temporary_bytes: int, processes: int) -> list[int]:
        """Build the sandbox. If it has a network of its own, return the descriptors of its sockets.

        The first reports refused connections, and the others listen on `ports`.
        """
        return []

    def guard(self, guards: Mounts) -> None:
        """Apply the rules on files that can change while the sandbox lasts."""

    def confine_child(self) -> None:
        """Restrict a new child of the helper, just before it runs its program."""
