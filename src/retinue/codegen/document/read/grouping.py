"""Putting operations in groups, by their tags or else by their paths."""

import re
from collections.abc import Iterable, Mapping

from retinue.codegen.document.model.names import Name, Namespace, pascal
from retinue.codegen.document.read.keywords import Raw, text_of
from retinue.codegen.document.read.renaming import Renames, WantedName, refuse_collisions

_LABELS = ("badge", "audience")
_PREFIX = re.compile(r"(?i)(?:apis?|rest)(?:[-_]?v?[0-9].*)?|v[0-9].*|[0-9][0-9._-]*(?:-?(?:preview|beta))?")


class TagTree:
    """The tags that a document declares, with their kinds and parents."""

    def __init__(self, api: Raw) -> None:
        declared = api["tags"] if isinstance(api.get("tags"), list) else ()
        self._tags = {str(one.get("name")): one for one in declared if isinstance(one, dict)}

    def groups(self, tags: Iterable[str]) -> list[str]:
        """Return those of `tags` that are groups rather than labels."""
        return [tag for tag in tags if self._tags.get(tag, {}).get("kind") not in _LABELS]

    def ancestors(self, tag: str) -> list[str]:
        """Return a tag's ancestors, the nearest first. A tag whose parents form a cycle has none."""
        chain = {tag: None}
        while tag := text_of(self._tags.get(tag, {}).get("parent")):
            if tag in chain:
                return []
            chain[tag] = None
        return list(chain)[1:]


def path_group(path: str) -> str:
    """Return the first word of a path that is no parameter, prefix or version.

    No other path is looked at, so that a group keeps its name as the API grows.
    """
    for segment in re.sub(r"\{[^{}]*\}|[#?].*", "", path).split("/"):
        word = re.split(r"[.:(]", segment.lstrip("."))[0]
        if pascal(word) and not _PREFIX.fullmatch(word):
            return word
    return "default"


class GroupNames:
    """The names of groups. Each tag is a group, which any other word with the same name joins."""

    def __init__(self, tags: Iterable[str], words: Iterable[str], table: Mapping[str, str]) -> None:
        self._names = Namespace("Tag").settle({tag: [tag] for tag in tags})
        self._by_folded = {name.pascal.casefold(): name for name in self._names.values()}
        self._names |= {word: self.called(word) for word in sorted(set(words) - self._names.keys())}
        if table:
            self._rename(Renames("group", table))

    def of(self, tag_or_word: str) -> Name:
        return self._names[tag_or_word]

    def called(self, spelling: str) -> Name:
        """Return the group that has this name in the generated code, which may be a new one."""
        name = Namespace("Tag").take([spelling], spelling)
        return self._by_folded.setdefault(name.pascal.casefold(), name)

    def _rename(self, renames: Renames) -> None:
        wanted: dict[Name, WantedName] = {}
        for word, name in self._names.items():
            if rename := renames.find("", [word, name.snake], word):
                wanted[name] = WantedName(rename.expand(), word, rename)
            wanted.setdefault(name, WantedName(name.pascal, word, None))
        renames.refuse_unused()
        refuse_collisions(wanted.values(), "To join groups, move their operations.")
        self._by_folded = {}
        self._names = {word: self.called(wanted[name].name) for word, name in self._names.items()}
