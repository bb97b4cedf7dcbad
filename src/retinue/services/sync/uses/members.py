"""Reads members of values, and checks values against expected types. Both record uses of the API."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache

from retinue.codegen.evolution.findings import Anchor
from retinue.codegen.evolution.renames import folded
from retinue.codegen.evolution.shapes import ApiShape, OperationShape, SchemaShape, value_text
from retinue.services.sync.uses.modules import Modules
from retinue.services.sync.uses.sources import language_of
from retinue.services.sync.uses.stars import StarImports
from retinue.services.sync.uses.syntax import ClassDef, Record
from retinue.services.sync.uses.values import (
    BASES,
    GENERATED,
    KEYS,
    NONE,
    PLACE,
    RESULT,
    RESULT_TYPE,
    Cells,
    DefinitionValue,
    GeneratedValue,
    Holder,
    Method,
    Module,
    OperationValue,
    Place,
    Value,
    Values,
    Word,
    union,
)
from retinue.services.sync.uses.vocabulary import Vocabulary, property_named

# What libraries call the value inside a wrapper
_WRAPPED = {"data", "body", "value", "current", "pages", "shape", "root"}
PARAMETER_GROUPS = {"path": "path", "query": "query", "headers": "header", "cookies": "cookie"}
MUTATING = ("mutate", "mutateAsync")
_BODIES = {"body", "variables", "defaultValues"}


class Members:
    def __init__(
        self, snapshot: ApiShape, modules: Modules, stars: StarImports, load: Callable[[str], None]
    ) -> None:
        """`load` is called with each module whose variables are needed."""
        self.snapshot = snapshot
        self.stars = stars
        self.cells = Cells()
        self.vocabulary = Vocabulary(snapshot)
        self.uses: dict[Anchor, set[Word]] = defaultdict(set)
        self.supplied: dict[SchemaShape | OperationShape, dict[Place, set[str]]] = defaultdict(
            lambda: defaultdict(set)
        )
        """For each model or operation, where it is built or called, with the folded names given there."""
        self.layers = cache(self._layers)
        self._conformed: set[tuple[Value, Value, bool]] = set()
        self._modules = modules
        self._load = load

    def begin(self, path: str) -> None:
        """Start a pass over a file. Each pair is conformed once per pass, as any growth causes another."""
        self.cells.reader = path
        self._conformed.clear()

    def record_mention(self, values: Values, word: Word) -> Values:
        """Record a mention of the generated names among `values`, and return `values`."""
        for value in values:
            if isinstance(value, DefinitionValue):
                self.uses[Anchor("names", value.shape)].add(word)
            if (
                isinstance(value, DefinitionValue | OperationValue)
                and value.endpoint
                and getattr(value, "is_named", True)
            ):
                self.uses[Anchor("names", value.endpoint)].add(word)
        return values

    def touching(self, part: SchemaShape) -> Collection[Word]:
        """Return the words that read or pass a property."""
        return self.uses.get(Anchor("touches", part), ())

    def read(self, owners: Collection[Value], word: Word, *, strict: bool = False) -> Values:
        """Return the values of a member of `owners`. With `strict`, wrappers are not looked into."""
        if not owners:
            return NONE
        return union([self._read(owner, word, strict) for owner in self._with_bases(owners, word.text)])

    def lists_in(self, pages: Values) -> Values:
        """Return the lists that are properties of these shapes, or of their properties."""
        found: set[Value] = set()
        outer = [one for one in pages if isinstance(one, SchemaShape) and not self._is_list(one)]
        for _ in range(2):
            parts = [
                part for one in outer for layer in self.layers(one) for part in layer.properties.values()
            ]
            found.update(part for part in parts if self._is_list(part))
            outer = [] if found else parts
        return frozenset(found)

    def _is_list(self, shape: SchemaShape) -> bool:
        return any(layer.type == "array" for layer in self.layers(shape))

    def keys(self, holder: Holder) -> list[Word]:
        holders = (one for one in self._with_bases([holder], "") if isinstance(one, Record | ClassDef))
        return [key for one in holders for key in self.cells.get(one, KEYS) if isinstance(key, Word)]

    def put(self, holder: Holder, key: Word, values: Values) -> None:
        self.cells.add(holder, KEYS, [key])
        self.cells.add(holder, key.text, values)

    def conform(self, values: Values, expected: Values, *, whole: bool = True) -> None:
        """Record the uses that come from passing `values` where `expected` is expected.

        `whole` is false for a part of an object, such as an update or an expectation in a test.
        """
        pending = [(values, expected)] if values and expected else []
        while pending:
            values, expected = pending.pop()
            kinds = list(filter(self.cells.is_of_api, expected))
            for value in values:
                for kind in kinds if isinstance(value, Word | Method | Record | ClassDef) else ():
                    if value is not kind and (value, kind, whole) not in self._conformed:
                        self._conformed.add((value, kind, whole))
                        pending += self._conform(value, kind, whole)

    def implement(self, holder: Record | ClassDef) -> list[tuple[Values, Values]]:
        """Treat the holder's functions that are named after operations as their handlers.

        Return the pairs of values and types that remain to be conformed.
        """
        further: list[tuple[Values, Values]] = []
        for key in self.keys(holder):
            values = self.read([holder], key)
            further.append(
                (
                    frozenset(one for one in values if isinstance(one, Record | ClassDef)),
                    frozenset([GENERATED]),
                )
            )
            for method in (one for one in values if isinstance(one, Method)):
                for endpoint in self.vocabulary.methods(key.text):
                    self._bind_handler(method, endpoint, key)
        return further

    def _bind_handler(self, method: Method, endpoint: OperationShape, key: Word) -> None:
        function, request = method.function, OperationValue(endpoint, "arguments", False)
        self.uses[Anchor("names", endpoint)].add(key)
        if language_of(method.path) == "typescript":
            self.cells.add(function, RESULT_TYPE, [OperationValue(endpoint, "outcome", False)])
            for first in function.parameters[:1]:
                self.cells.add(function, first.name, [request])
        else:
            self.cells.add(function, RESULT_TYPE, success_shapes(endpoint))
            for one in function.parameters:
                self.cells.add(
                    function, one.name, self.read([request], Word(one.name, Place(method.path, one.line)))
                )

    def _conform(self, value: Value, kind: Value, whole: bool) -> list[tuple[Values, Values]]:
        shape = kind.shape if isinstance(kind, DefinitionValue) else kind
        if isinstance(value, Word):
            for layer in self.layers(shape) if isinstance(shape, SchemaShape) else ():
                self.uses[Anchor("spells", layer, value_text(value.text))].add(value)
        elif isinstance(value, Method):
            if not isinstance(kind, Method):
                return [(self.cells.get(value.function, RESULT), frozenset([kind]))]
            for ours, theirs in zip(value.function.parameters, kind.function.parameters, strict=False):
                self.cells.add(value.function, ours.name, self.cells.get(kind.function, theirs.name))
        elif isinstance(kind, GeneratedValue) and isinstance(value, Record | ClassDef):
            return self.implement(value)
        elif isinstance(value, Record) and not isinstance(kind, Module | Method | Word):
            keys = self.keys(value)
            if whole and isinstance(shape, SchemaShape):
                self._record_literal(value, shape, keys)
            kinds = ((key, self.read([kind], key, strict=True)) for key in keys)
            return [(self.read([value], key), inner) for key, inner in kinds if inner]
        return []

    def _record_literal(self, record: Record, shape: SchemaShape, keys: list[Word]) -> None:
        spreads = [one for one in self._with_bases([record], "") if isinstance(one, SchemaShape)]
        place = next((one.place for one in self.cells.get(record, PLACE) if isinstance(one, Word)), None)
        if place and not spreads:
            self.record_construction(shape, place, (key.text for key in keys))

    def record_construction(self, shape: SchemaShape, place: Place, names: Iterable[str]) -> None:
        """Record that an object is built with these property names.

        In a union, it counts for the members that have most of the names.
        """
        given = set(map(folded, names))
        fits = {
            one: len(given & set(map(folded, one.properties)))
            for one in self.layers(shape)
            if one.type == "object"
        }
        for one in fits:
            if fits[one] == max(fits.values()):
                self.supplied[one][place] |= given

    def _read(self, owner: Value, word: Word, strict: bool) -> Values:
        match owner:
            case GeneratedValue():
                return self.record_mention(self.vocabulary.meaning(word.text), word)
            case Module():
                self._load(owner.address)
                return self.record_mention(self._of_module(owner, word), word)
            case Record() | ClassDef():
                found = self.cells.find(owner, word.text)
                if found is None and word.text in MUTATING:  # `useMutation` stands for its options.
                    return self.cells.get(owner, "mutationFn")
                if found is None:
                    return frozenset([owner]) if word.text in _WRAPPED and not strict else NONE
                getters = {one for one in found if isinstance(one, Method) and one.function.role == "getter"}
                return (found - getters) | union(self.cells.get(one.function, RESULT) for one in getters)
            case DefinitionValue():
                return self._read(owner.shape, word, strict)
            case SchemaShape():
                found = self._of_shape(owner, word)
                return found or (frozenset([owner]) if word.text in _WRAPPED and not strict else NONE)
            case OperationValue():
                return self._of_operation(owner, word)
        return NONE

    def _of_module(self, module: Module, word: Word) -> Values:
        found, modules = self.cells.find(module, word.text), self._modules
        if not found and (inner := modules.inside(module.address, word.text)):
            return frozenset([Module(inner)])
        is_generated = module.address in modules.generated or module.address in modules.generated_packages
        return self.vocabulary.meaning(word.text) if found is None and is_generated else found or NONE

    def _of_shape(self, shape: SchemaShape, word: Word) -> Values:
        found, language = set[Value](), language_of(word.place.path)
        for layer in self.layers(shape):
            name = property_named(layer, word.text, language)
            if name is not None:
                part = layer.properties[name]
                found.add(part)
                self.uses[Anchor("touches", part)].add(word)
                for inner in self.layers(part):
                    self.uses[Anchor("holds", inner)].add(word)
            elif layer.others and layer.others.type != "nothing" and not layer.properties:
                found.add(layer.others)
            for value in layer.values if word.text.isupper() else ():  # It may be a Kotlin enum constant.
                if folded(str(value)) == folded(word.text):
                    self.uses[Anchor("spells", layer, value_text(value))].add(word)
        return frozenset(found)

    def _of_operation(self, owner: OperationValue, word: Word) -> Values:
        endpoint, name = owner.endpoint, word.text
        bodies = frozenset(endpoint.body.values())
        if owner.form == "outcome":
            if name in (*MUTATING, "refetch"):
                return frozenset([OperationValue(endpoint, "function", False)])
            if name == "body":
                return frozenset(endpoint.replies)
            return success_shapes(endpoint) if name in _WRAPPED else NONE
        if owner.form != "arguments":
            return NONE
        is_python = language_of(word.place.path) == "python"
        if name in PARAMETER_GROUPS and not is_python and not self.snapshot.graphql:
            return frozenset(filter(None, [endpoint.parameters.get(PARAMETER_GROUPS[name])]))
        groups = [*endpoint.parameters.values(), *(bodies if self.snapshot.graphql else ())]
        found = (
            union(self._of_shape(group, word) for group in groups)
            if is_python or self.snapshot.graphql
            else NONE
        )
        return found or (bodies if name in _BODIES else NONE)

    def _with_bases(self, owners: Iterable[Value], name: str) -> list[Value]:
        """Return the owners, and what each one that lacks `name` extends, spreads or re-exports."""
        found = list(owners)
        seen = set(found)
        for owner in found:
            if isinstance(owner, Holder) and (not name or self.cells.find(owner, name) is None):
                new = self._bases(owner, name) - seen
                found += new
                seen |= new
        return found

    def _bases(self, owner: Holder, name: str) -> Values:
        if isinstance(owner, Module):
            return frozenset(map(Module, self.stars.origins(owner.address, name)))
        return self.cells.get(owner, BASES)

    def _layers(self, shape: SchemaShape) -> list[SchemaShape]:
        """Return every shape that a value of this shape may be, or may be a collection of."""
        found, seen = [shape], {shape}
        for one in found:
            inner = [self.snapshot.models.get(one.ref), one.items, *one.prefix, *one.members]
            if not one.properties:
                inner.append(one.others)
            new = {part for part in inner if part} - seen
            found += new
            seen |= new
        return found


def success_shapes(endpoint: OperationShape) -> Values:
    """Return the shapes that an operation returns when it succeeds."""
    successes = [contents for status, contents in endpoint.responses.items() if status[:1] == "2"]
    return frozenset(shape for one in successes or endpoint.responses.values() for shape in one.values())
