"""Schemas that YAML aliases repeat so much that they are read as references."""

from collections import Counter
from collections.abc import Mapping
from hashlib import blake2b

from msgspec.json import encode

from retinue.codegen.document.load.tree import Tree
from retinue.codegen.limits import REPEATED_SCHEMAS


class Aliases:
    """Notices that a schema is being read again, in a file whose aliases were replaced by copies."""

    def __init__(self, tree: Tree, named: Mapping[str, object]) -> None:
        """The `named` schemas, given by location, are known to be models."""
        self._tree = tree
        self._first: dict[tuple[str, bytes], str] = {}
        self._repeated: Counter[str] = Counter(dict.fromkeys(named, REPEATED_SCHEMAS))
        for at, raw in named.items():
            self.anchor(raw, at)

    def anchor(self, raw: object, at: str) -> str | None:
        """Return where the schema was first read, if that was elsewhere and its copies have grown large."""
        if not self._tree.has_aliases(file := self._tree.file_of(at)):
            return None
        text = encode(raw)
        if (size := text.count(b'":{') + text.count(b"[{") + text.count(b"},{")) < 2:
            return None
        first = self._first.setdefault((file, blake2b(text).digest()), at)
        if first == at:
            return None
        self._repeated[first] += size
        return first if self._repeated[first] > REPEATED_SCHEMAS else None
