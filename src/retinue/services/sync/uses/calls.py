"""What a call does with its arguments, and what it gives."""

from msgspec import Struct

from retinue.codegen.evolution.findings import Anchor
from retinue.codegen.evolution.renames import folded
from retinue.codegen.evolution.shapes import SchemaShape
from retinue.services.sync.uses.members import Members, answers
from retinue.services.sync.uses.sources import language_of
from retinue.services.sync.uses.syntax import ClassDef, Record
from retinue.services.sync.uses.values import (
    GENERATED,
    NONE,
    RESULT,
    DefinitionValue,
    GeneratedValue,
    Method,
    OperationValue,
    Value,
    Values,
    Word,
    type_of,
    union,
)

# The functions of libraries that give back what they are given, or what their callback returns
_PASSING = frozenset(
    """list tuple set frozenset dict sorted reversed iter next aiter anext min max filter map zip enumerate
    chain islice batched groupby from_iterable deque copy deepcopy replace choice sample nlargest nsmallest
    run gather wait_for create_task as_completed run_until_complete to_thread partial closing aclosing
    enter_context Depends TypeAdapter vars asdict Map Set from of values entries fromEntries assign freeze
    structuredClone all allSettled race resolve expect unwrap use useMemo useCallback useState useRef
    useContext createContext memo forwardRef useQuery useSuspenseQuery useInfiniteQuery useMutation
    queryOptions ref reactive computed array listOf listOfNotNull mutableListOf setOf mutableSetOf mapOf
    mutableMapOf arrayOf sequenceOf with lazy requireNotNull checkNotNull runBlocking runCatching
    withContext async""".split()  # noqa: SIM905
)
# Methods that give what their callback returns, in place of their receiver
_MAPPING = frozenset(
    "map flatMap mapNotNull mapIndexed mapValues associate associateWith then let run reduce fold".split()  # noqa: SIM905
)
_ITEM_SECOND = frozenset(("reduce", "fold", "mapIndexed", "forEachIndexed", "filterIndexed"))
_COMPARING = frozenset(
    ("assertEquals", "assertEqual", "equal", "deepEqual", "strictEqual", "deepStrictEqual")
)
_FETCHING = frozenset(("fetchQuery", "ensureQueryData"))
_CALLBACKS = frozenset(("select", "onSuccess", "onSettled"))


class Given(Struct, frozen=True):
    word: Word
    """The last name of what is called."""
    arguments: list[Values]
    keywords: Record | None = None


class Calls:
    def __init__(self, members: Members) -> None:
        self._members, self._cells = members, members.cells

    def call(self, callees: Values, given: Given) -> Values:
        return union(self._call(callee, given) for callee in callees)

    def of_library(self, given: Given) -> Values:
        """A function whose source is not at hand."""
        name, plain = (
            given.word.text,
            frozenset(one for one in union(given.arguments) if not isinstance(one, Method)),
        )
        if name in _COMPARING:
            self._members.conform(plain, plain, whole=False)
        if name in _FETCHING:
            return self._members.read(plain, Word("data", given.word.place))
        if name not in _PASSING:
            return NONE
        if name in ("useCallback", "memo", "forwardRef", "partial"):
            return union(given.arguments[:1])
        results = self._called_back(given, [plain])
        return results if name in ("map", "with") else plain | results

    def of_value(self, receiver: Values, given: Given) -> Values:
        """A method that a library or the language gives to a model, or to a collection of them."""
        name, members = given.word.text, self._members
        items = frozenset(one.shape if isinstance(one, DefinitionValue) else one for one in receiver)
        results = self._called_back(
            given,
            [
                NONE if name in _ITEM_SECOND else items,
                items if "sort" in name.lower() or name in _ITEM_SECOND else NONE,
            ],
        )
        plain = frozenset(one for one in union(given.arguments) if not isinstance(one, Method))
        shapes = frozenset(one for one in items if isinstance(one, SchemaShape))
        members.conform(plain, shapes, whole=name in ("model_validate", "parse", "safeParse"))
        if given.keywords and name in ("copy", "model_construct"):
            members.conform(frozenset([given.keywords]), shapes, whole=False)
        elif given.keywords:
            members.conform(self._cells.get(given.keywords, "update"), shapes, whole=False)
        return results if name in _MAPPING else items | (plain if name in ("concat", "plus") else NONE)

    def _called_back(self, given: Given, arguments: list[Values]) -> Values:
        offered = union(given.arguments) | (
            self._cells.get(given.keywords, "key") if given.keywords else NONE
        )
        results = self.call(
            frozenset(one for one in offered if isinstance(one, Method)), Given(given.word, arguments)
        )
        return NONE if given.keywords else results

    def _call(self, callee: Value, given: Given) -> Values:
        members, keywords = self._members, frozenset(filter(None, [given.keywords]))
        match callee:
            case Method():
                return self._enter(callee, given)
            case ClassDef():
                self._construct(callee, given)
                return frozenset([callee])
            case DefinitionValue(shape=shape):
                members.conform(
                    union(given.arguments) | keywords, frozenset([shape]), whole=bool(given.keywords)
                )
                if not given.keywords and given.word.text[:1].isupper():
                    members.make(shape, given.word.place, [])
                self._note_positions(shape, given)
                return frozenset([shape])
            case GeneratedValue():
                members.conform(union(given.arguments) | keywords, frozenset([GENERATED]))
                return union(given.arguments) | {GENERATED}
            case OperationValue(guise="function" | "hook" | "mock"):
                return self._operate(callee, given)
        return NONE

    def _note_positions(self, shape: SchemaShape, given: Given) -> None:
        """Kotlin's classes take their properties in order too."""
        for layer in self._members.layers(shape) if language_of(given.word.place.path) == "kotlin" else ():
            if given.word.place in (made := self._members.given.get(layer, {})):
                made[given.word.place] |= {
                    folded(name) for name in list(layer.properties)[: len(given.arguments)]
                }

    def _enter(self, method: Method, given: Given) -> Values:
        function = method.function
        names = [parameter.name for parameter in function.parameters]
        passed = list(zip(names, given.arguments, strict=False))
        passed += [(name, self._cells.get(given.keywords, name)) for name in names if given.keywords]
        for name, values in passed:
            if values:
                self._members.conform(values, self._cells.get(function, type_of(name)))
                self._cells.add(function, name, values)
        return self._cells.get(function, RESULT)

    def _construct(self, made: ClassDef, given: Given) -> None:
        members = self._members
        found = union(
            members.read([made], Word(name, given.word.place)) for name in ("__init__", "constructor")
        )
        for constructor in found:
            if isinstance(constructor, Method):
                self._enter(constructor, given)
        for key in members.keys(given.keywords) if given.keywords else ():
            values = self._cells.get(given.keywords, key.text)
            members.conform(values, members.read([made], key, strictly=True))

    def _operate(self, operation: OperationValue, given: Given) -> Values:
        members, endpoint, place = self._members, operation.endpoint, given.word.place
        results = answers(endpoint)
        outcome: Values = frozenset([OperationValue(endpoint, "outcome", False)])
        request, plain = frozenset([OperationValue(endpoint, "arguments", False)]), union(given.arguments)
        members.uses[Anchor("calls", endpoint)].add(given.word)
        if operation.guise == "mock":
            members.conform(plain, outcome)
            return NONE
        records = [one for one in (*plain, given.keywords) if isinstance(one, Record)]
        names = {key.text for record in records for key in members.keys(record)}
        if language_of(place.path) == "python":
            members.conform(frozenset(filter(None, [given.keywords])), request)
            members.conform(plain, frozenset(endpoint.body.values()))
            if len(given.arguments) > len(getattr(endpoint.parameters.get("path"), "properties", ())):
                names.add("body")
        else:
            members.conform(union(given.arguments[:1]), request)
            inner = union(self._cells.get(record, name) for record in records for name in names)
            names |= {key.text for one in inner if isinstance(one, Record) for key in members.keys(one)}
        # A hook for a write gets its arguments later, and so does a form.
        if operation.guise == "function" or endpoint.method in ("get", "query"):
            members.given[endpoint][place] |= set(map(folded, names))
        for record in records:
            for name in _CALLBACKS & names:
                selected = self.call(self._cells.get(record, name), Given(given.word, [results]))
                if name == "select":
                    members.put(record, Word("data", place), selected)
                    outcome = frozenset([record])
        return results if operation.guise == "function" else outcome
