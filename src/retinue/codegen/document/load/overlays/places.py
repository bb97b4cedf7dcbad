"""Where each part of an overlaid document is written."""

from collections.abc import Collection, Iterable

from retinue.codegen.document.issues import child
from retinue.codegen.document.load.references import keys_of


class OverlaidPlace:
    """A value's location in the user's files. Below it, only what was added or moved is recorded."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.edited_at = ""
        """The location in an overlay that last set one of this object's own keywords."""
        self._inner: dict[str, OverlaidPlace] = {}

    def __getitem__(self, key: str | int) -> "OverlaidPlace":
        return self._inner.get(str(key)) or OverlaidPlace(child(self.location, key))

    def __setitem__(self, key: str | int, place: "OverlaidPlace") -> None:
        self._inner[str(key)] = place

    def reach(self, keys: Iterable[str | int]) -> "OverlaidPlace":
        """Return the place below these keys, recorded so that changes to it last."""
        place = self
        for key in keys:
            place = place._inner.setdefault(str(key), place[key])
        return place

    def find(self, pointer: str) -> "OverlaidPlace":
        place = self
        for key in keys_of(pointer):
            place = place[key]
        return place

    def close_gaps(self, length: int, removed: Collection[str | int]) -> None:
        """Renumber the items of a list of that length, from which some are removed."""
        kept = [self[index] for index in range(length) if index not in removed]
        self._inner = {str(index): place for index, place in enumerate(kept)}

    def copy(self) -> "OverlaidPlace":
        copied = OverlaidPlace(self.location)
        copied.edited_at = self.edited_at
        copied._inner = {key: place.copy() for key, place in self._inner.items()}
        return copied
