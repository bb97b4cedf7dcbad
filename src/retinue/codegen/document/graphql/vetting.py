"""Choosing the operations and fragments that a server would accept. The others are reported."""

import re
from collections.abc import Iterable
from functools import cached_property

import graphql

from retinue.codegen.document import limits
from retinue.codegen.document.graph import is_cycle, strongly_connected_components
from retinue.codegen.document.graphql.definitions import Definition, location_of
from retinue.codegen.document.graphql.sdl import Sdl
from retinue.codegen.document.graphql.validation import Validator
from retinue.codegen.document.issues import Issue
from retinue.core.errors import suggest

# Apollo and urql act on these themselves, and do not send them.
_CLIENT_DIRECTIVES = ("client", "connection", "export", "nonreactive", "unmask", "populate", "_")


class SoundDefinitions:
    """The valid definitions. Each fragment comes after those that it spreads."""

    def __init__(self, sdl: Sdl, definitions: list[Definition], issues: list[Issue]) -> None:
        self._sdl, self._issues = sdl, issues
        self._broken: set[str] = set()
        self.fragments: dict[str, Definition] = {}
        self.operations: list[Definition] = []
        named = self._by_name(definitions)
        fragments = {one.name: one for one in named if one.kind == "fragment"}
        self._names = set(fragments)
        ordered = [*self._without_cycles(fragments), *(one for one in named if one.kind != "fragment")]
        texts = {one.node.loc.source.body for one in ordered if one.node.loc}
        words = {word for text in texts for word in re.findall(r"[A-Za-z_]\w*", text, re.ASCII)}
        # One pass finds the files and templates with faults. Only what draws on those is checked singly.
        errors = Validator(sdl, words).errors([one.node for one in ordered])
        errors = [error for error in errors if not self._is_harmless(error)]
        self._suspects = {id(node.loc.source) for error in errors for node in error.nodes or () if node.loc}
        self._suspects_all = not all(error.nodes for error in errors)
        for one in ordered:
            if not self._is_sound(one):
                self.reject(one)
            elif one.kind == "fragment":
                self.fragments[one.name] = one
            else:
                self.operations.append(one)

    def needed_by(self, definition: Definition) -> list[Definition]:
        """Return the fragments that a definition spreads, directly or not."""
        found: dict[str, Definition] = {}
        pending = [definition]
        while pending:
            for name in pending.pop().spreads:
                if name not in found:
                    found[name] = self.fragments[name]
                    pending.append(found[name])
        return list(found.values())

    def reject(self, definition: Definition) -> None:
        if definition.kind == "fragment":
            self._broken.add(definition.name)

    def lacks_fragment(self, definition: Definition) -> bool:
        """Return whether a definition spreads a fragment that is missing or broken, and report it if so."""
        for name, spread in definition.spreads.items():
            if name in self._broken:
                message = (
                    f"Left out, because `{definition.name}` needs the fragment `{name}`, which is broken."
                )
                self._report(location_of(spread), message)
                return True
            if name not in self.fragments:
                hint = suggest(name, self._names) if len(self._issues) < limits.SUGGESTIONS else ""
                hint = hint if hint.endswith("?") else "Is its file among the `documents`?"
                self._report(location_of(spread), f"There is no fragment `{name}`. {hint}")
                return True
        return False

    @cached_property
    def _validator(self) -> Validator:
        return Validator(self._sdl)

    def _by_name(self, definitions: Iterable[Definition]) -> list[Definition]:
        """Return the first definition of each name. An exact copy is not an error."""
        first: dict[tuple[bool, str], Definition] = {}
        for one in definitions:
            if not one.name:
                self._report(one.at, f"This {one.kind} has no name. Write `{one.kind} SomeName {{ ... }}`.")
            elif (known := first.setdefault((one.kind == "fragment", one.name), one)).syntax != one.syntax:
                self._report(one.at, f"`{one.name}` is already defined at {known.at}. Rename one of them.")
                self.reject(one)  # A spread could mean either.
        return [first[key] for key in sorted(first)]

    def _without_cycles(self, fragments: dict[str, Definition]) -> list[Definition]:
        edges = {name: [each for each in one.spreads if each in fragments] for name, one in fragments.items()}
        ordered = []
        for group in strongly_connected_components(edges):
            if not is_cycle(group, edges):
                ordered += [fragments[name] for name in group if name not in self._broken]
                continue
            members = set(group)
            self._broken |= members
            for name in group:
                inner = next(each for each in edges[name] if each in members)
                through = "" if inner == name else f", through `{inner}`"
                at = location_of(fragments[name].spreads[inner])
                self._report(at, f"The fragment `{name}` spreads itself{through}.")
        return ordered

    def _is_sound(self, definition: Definition) -> bool:
        if self.lacks_fragment(definition):
            return False
        if not (self._suspects or self._suspects_all):
            return True
        nodes = [one.node for one in (definition, *self.needed_by(definition))]
        if not self._suspects_all and self._suspects.isdisjoint(
            id(one.loc.source) for one in nodes if one.loc
        ):
            return True
        errors = [error for error in self._validator.errors(nodes) if not self._is_harmless(error)]
        for error in errors:
            at = location_of(error.nodes[0]) if error.nodes else definition.at
            self._report(at, f"{error.message} `{definition.name}` is left out.")
        return not errors

    def _is_harmless(self, error: graphql.GraphQLError) -> bool:
        """Return whether the error is only an unknown directive, which a client may handle. Warn of it."""
        node = error.nodes[0] if error.nodes else None
        if not (isinstance(node, graphql.DirectiveNode) and error.message.startswith("Unknown directive")):
            return False
        name = node.name.value
        if name not in _CLIENT_DIRECTIVES and name[0] not in _CLIENT_DIRECTIVES:
            message = f"The schema has no directive `@{name}`, so a server may refuse this."
            self._issues.append(Issue("warning", location_of(node), message))
        return True

    def _report(self, at: str, message: str) -> None:
        self._issues.append(Issue("error", at, message))
