"""Seeded operations on GitHub's GraphQL schema, of the size and the mix that an app has."""

from collections.abc import Iterator
from itertools import count
from random import Random
from typing import Any

import graphql
from graphql import get_named_type, is_abstract_type, is_leaf_type, is_required_argument

_WITH_FRAGMENTS = ("User", "Actor", "Label", "Repository", "Issue", "PullRequest", "Commit", "Organization")
_USUAL_ROOTS = ("viewer", "repository", "search", "node", "nodes", "user", "organization", "repositoryOwner")


def documents(sdl: str, number: int, seed: int = 0) -> dict[str, str]:
    """Returns the text of one file of fragments and of `number` files with an operation each, by name."""
    writer = _Writer(graphql.build_schema(sdl, assume_valid=True), Random(seed))
    files = {"fragments.graphql": "\n".join(map(writer.fragment, _WITH_FRAGMENTS))}
    while len(files) <= number:
        name = f"Screen{len(files)}"
        text = writer.operation(name)
        if writer.is_valid(text + files["fragments.graphql"]):
            files[f"{name}.graphql"] = text
    return files


class _Writer:
    def __init__(self, schema: graphql.GraphQLSchema, random: Random) -> None:
        self._schema, self._random = schema, random
        self._fragments: dict[str, str] = {}
        self._variables: dict[str, str] | None = None
        """The types of the variables of the operation that is being written. A fragment uses none."""
        self._numbers = count()

    def fragment(self, on: str) -> str:
        text = f"fragment {on}Card on {on} {self._selection(self._schema.type_map[on], 1)}\n"
        self._fragments[on] = f"{on}Card"
        return text

    def operation(self, name: str) -> str:
        self._variables, random = {}, self._random
        kind = "mutation" if random.random() < 0.3 else "query"
        root: Any = self._schema.mutation_type if kind == "mutation" else self._schema.query_type
        names = _USUAL_ROOTS if kind == "query" and random.random() < 0.7 else list(root.fields)
        fields = [self._field(root, one, 3) for one in random.sample(names, random.choice([1, 1, 2]))]
        declared = ", ".join(f"${key}: {written}" for key, written in self._variables.items())
        text = f"{kind} {name}{declared and f'({declared})'} {{ {' '.join(fields)} }}"
        return graphql.print_ast(graphql.parse(text)) + "\n"

    def is_valid(self, text: str) -> bool:
        rules = [rule for rule in graphql.specified_rules if rule is not graphql.NoUnusedFragmentsRule]
        return not graphql.validate(self._schema, graphql.parse(text), rules)

    def _selection(self, on: Any, depth: int) -> str:
        return f"{{ {' '.join(self._parts(on, depth)) or '__typename'} }}"

    def _parts(self, on: Any, depth: int) -> Iterator[str]:
        random, fields = self._random, getattr(on, "fields", {})
        usable = [
            name
            for name, field in fields.items()
            if self._variables is not None or not any(map(is_required_argument, field.args.values()))
        ]
        leaves = [name for name in usable if is_leaf_type(get_named_type(fields[name].type))]
        objects = [name for name in usable if name not in leaves]
        if random.random() < (0.7 if is_abstract_type(on) else 0.15):
            yield "__typename"
        for name in random.sample(leaves, min(len(leaves), random.randint(1, 4))):
            yield self._field(on, name, 0)
        if on.name in self._fragments and random.random() < 0.6:
            yield f"...{self._fragments[on.name]}"
        if "nodes" in objects:
            yield self._field(on, "nodes", depth)
        elif depth:
            for name in random.sample(objects, min(len(objects), random.randint(1, 2))):
                yield self._field(on, name, depth - 1)
        if is_abstract_type(on):
            members = self._schema.get_possible_types(on)
            for member in random.sample(members, min(len(members), 2)):
                yield f"... on {member.name} {self._selection(member, max(depth - 1, 0))}"

    def _field(self, on: Any, name: str, depth: int) -> str:
        field, random = on.fields[name], self._random
        arguments = [
            f"{key}: {self._variable(key, str(argument.type))}"
            for key, argument in field.args.items()
            if self._variables is not None and (is_required_argument(argument) or random.random() < 0.2)
        ]
        text = f"{name}({', '.join(arguments)})" if arguments else name
        if arguments or random.random() < 0.1:
            text = f"{name}{next(self._numbers)}: {text}"
        if self._variables is not None and random.random() < 0.1:
            text += f" @{random.choice(['include', 'skip'])}(if: {self._variable('flag', 'Boolean!')})"
        target = get_named_type(field.type)
        return text if is_leaf_type(target) else f"{text} {self._selection(target, depth)}"

    def _variable(self, name: str, written: str) -> str:
        assert self._variables is not None
        if self._variables.setdefault(name, written) != written:
            name = f"{name}{next(self._numbers)}"
            self._variables[name] = written
        return f"${name}"
