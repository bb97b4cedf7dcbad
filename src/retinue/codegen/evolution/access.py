"""Comparing the credentials that two snapshots ask for: their schemes, and each operation's requirements."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from retinue.codegen.evolution.changes import Direction, Kind
from retinue.codegen.evolution.findings import NEITHER, NOWHERE, REQUESTS, ComparisonPoint
from retinue.codegen.evolution.renames import pair_up
from retinue.codegen.evolution.shapes import Alternative, OperationShape, SchemeShape
from retinue.codegen.evolution.walk import SchemaWalk


class SecurityComparison:
    """Compares security, and adds its findings to a `SchemaWalk`."""

    def __init__(self, walk: SchemaWalk) -> None:
        self._walk = walk
        self._old, self._new = (one.schemes if walk.is_detailed else {} for one in (walk.old, walk.new))
        old, new = self._old, self._new
        self._successors = {key: key for key in old if key in new} | pair_up(
            sorted(old.keys() - new.keys()),
            sorted(new.keys() - old.keys()),
            lambda a, b: replace(old[a], name="", at="") == replace(new[b], name="", at=""),
            lambda a, b: (old[a].credential, old[a].protocol) == (new[b].credential, new[b].protocol),
        )

    def compare_schemes(self) -> Iterator[tuple[int, Direction, str]]:
        """Compare the schemes, and yield a root for each operation that uses one."""
        walk = self._walk
        for key, old in self._old.items():
            point = ComparisonPoint(walk.new_unit(), f"security scheme {key}", "security", NOWHERE)
            if (new_key := self._successors.get(key)) is None:
                walk.note(point, "removed", "removed", old.at, code=True)
                continue
            new = self._new[new_key]
            users = [one.id for one in walk.new.operations if any(new_key in way for way in one.schemes)]
            yield from ((point.unit, "requests", user) for user in users)
            if new_key != key:
                walk.note(point, "renamed", f"renamed to {new_key}", new.at, code=old.name != new.name)
            for kind, detail, breaks in _scheme_changes(old, new):
                walk.note(point, kind, detail, new.at, REQUESTS if breaks and users else NEITHER)
        for key in sorted(self._new.keys() - self._successors.values()):
            point = ComparisonPoint(walk.new_unit(), f"security scheme {key}", "security", NOWHERE)
            walk.note(point, "added", "added", self._new[key].at)

    def compare_requirements(self, point: ComparisonPoint, old: OperationShape, new: OperationShape) -> None:
        """Compare what is sent, and then whose it is, since two schemes may send the same kind of token."""
        versions = [(old.security, new.security)]
        if self._walk.is_detailed:
            renamed = ({self._successors.get(key, key): way[key] for key in way} for way in old.schemes)
            versions.append((tuple(renamed), new.schemes))
        # A difference that breaks is the one to tell.
        for before, after in sorted(versions, key=lambda pair: _still_works(*pair)):
            was, now = _describe(before), _describe(after)
            if was != now:
                breaks = NEITHER if _still_works(before, after) else REQUESTS
                detail = f"needs {now}, where it needed {was}"
                self._walk.note(replace(point, part="security"), "changed", detail, new.at, breaks)
                return


def _scheme_changes(old: SchemeShape, new: SchemeShape) -> Iterator[tuple[Kind, str, bool]]:
    """Yield each change in how a credential is obtained, and whether it breaks a client that uses it."""
    if old.protocol != new.protocol:
        yield "retyped", f"retyped from {old.protocol or 'undefined'} to {new.protocol or 'undefined'}", True
        return
    for name in sorted(old.flows.keys() | new.flows.keys()):
        before, after = old.flows.get(name), new.flows.get(name)
        if before is None:
            yield "added", f"flow {name} added", False
        elif after is None:
            yield "removed", f"flow {name} removed", True
        else:
            for key in sorted(before.urls.keys() | after.urls.keys()):
                was, now = before.urls.get(key), after.urls.get(key)
                if was != now:
                    yield "changed", f"{key} from {was or 'none'} to {now or 'none'}", bool(was)
            for scope in sorted({*before.scopes} - {*after.scopes}):
                yield "removed", f"scope {scope} removed", True
            for scope in sorted({*after.scopes} - {*before.scopes}):
                yield "added", f"scope {scope} added", False


def _still_works(old: Sequence[Alternative], new: Sequence[Alternative]) -> bool:
    """Return whether whoever could meet the old requirements meets the new ones."""
    return all(
        any(all(key in held and {*one[key]} <= {*held[key]} for key in one) for one in new or [{}])
        for held in old or [{}]
    )


def _describe(alternatives: Sequence[Alternative]) -> str:
    def words(alternative: Alternative) -> str:
        parts = (
            f"{key} ({', '.join(scopes)})" if scopes else key for key, scopes in sorted(alternative.items())
        )
        return " and ".join(parts) or "no credential"

    return " or ".join(sorted(set(map(words, alternatives or [{}]))))
