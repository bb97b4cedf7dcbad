"""Evaluates calls: what each does with its arguments, and what it returns."""

from collections import defaultdict

from msgspec import Struct

from retinue.codegen.evolution.findings import Anchor
from retinue.codegen.evolution.renames import folded
from retinue.codegen.evolution.shapes import OperationShape, SchemaShape
from retinue.services.sync.uses.members import MUTATING, Members, success_shapes
from retinue.services.sync.uses.sources import language_of
from retinue.services.sync.uses.syntax import CallExpr, ClassDef, Function, MemberExpr, NameExpr, Node, Record
from retinue.services.sync.uses.values import (
    GENERATED,
    NONE,
    RESULT,
    DefinitionValue,
    GeneratedValue,
    Method,
    OperationValue,
    Place,
    Value,
    Values,
    Word,
    type_of,
    union,
)

# Library functions that return their arguments, or what their callback returns
_PASS_THROUGH = frozenset(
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
# Methods that return what their callback returns, and not their receiver
_MAPPING = frozenset(
    "map flatMap mapNotNull mapIndexed mapValues associate associateWith then let run reduce fold".split()  # noqa: SIM905
)
_ITEM_SECOND = frozenset(("reduce", "fold", "mapIndexed", "forEachIndexed", "filterIndexed"))
_COMPARING = frozenset(
    ("assertEquals", "assertEqual", "equal", "deepEqual", "strictEqual", "deepStrictEqual")
)
_FETCHING = frozenset(("fetchQuery", "ensureQueryData"))
_NEVER_CALLING = frozenset(("expect", "mocked", "spyOn", "useRef", "isinstance", "callable", "print", "log"))
_VALIDATING = frozenset(("model_validate", "model_validate_json", "model_construct", "validate_python"))
_SUBMITTING = frozenset(("mutationFn", "onSubmit", "onFinish", "action"))
_CALLBACKS = frozenset(("select", "onSuccess", "onSettled"))


class CallSite(Struct, frozen=True):
    """One call, with its evaluated arguments."""

    word: Word
    """The last part of the callee's name."""
    arguments: list[Values]
    keywords: Record | None = None
    node: CallExpr | None = None
    """The call's syntax, unless a library makes the call."""


class CallLog:
    """The places from which data reaches the API."""

    def __init__(self) -> None:
        self.requests: set[tuple[Place, CallExpr | None, OperationShape]] = set()
        """The calls of operations. One that is left to a library has no syntax."""
        self.mutations: dict[Function | None, set[tuple[Place, CallExpr]]] = defaultdict(set)
        """The calls of `mutate`, by their `mutationFn`."""
        self.constructions: dict[CallExpr, set[tuple[Place, SchemaShape]]] = defaultdict(set)
        """The calls that make an instance of a generated Python class."""
        self.model_classes: set[Node] = set()
        """The expressions that name such a class."""


class Calls:
    def __init__(self, members: Members) -> None:
        self.log = CallLog()
        self._members = members
        self._cells = members.cells

    def call(self, callees: Values, site: CallSite) -> Values:
        return union(self._call(callee, site) for callee in callees)

    def call_library(self, site: CallSite) -> Values:
        """Evaluate a call of a function whose source is not available."""
        name = site.word.text
        self._log_handed_over(site)
        plain = frozenset(one for one in union(site.arguments) if not isinstance(one, Method))
        if name in _COMPARING:
            self._members.conform(plain, plain, whole=False)
        if name in _FETCHING:
            return self._members.read(plain, Word("data", site.word.place))
        if name not in _PASS_THROUGH:
            return NONE
        if name in ("useCallback", "memo", "forwardRef", "partial"):
            return union(site.arguments[:1])
        results = self._call_callbacks(site, [plain])
        return results if name in ("map", "with") else plain | results

    def call_builtin_method(self, receiver: Values, site: CallSite) -> Values:
        """Evaluate a call of a library or built-in method on a model, or on a collection of models."""
        name, members = site.word.text, self._members
        self._log_handed_over(site)
        for one in receiver if name in _VALIDATING else ():
            if isinstance(one, DefinitionValue):
                self._log_construction(one.shape, site)
        items = frozenset(one.shape if isinstance(one, DefinitionValue) else one for one in receiver)
        results = self._call_callbacks(
            site,
            [
                NONE if name in _ITEM_SECOND else items,
                items if "sort" in name.lower() or name in _ITEM_SECOND else NONE,
            ],
        )
        plain = frozenset(one for one in union(site.arguments) if not isinstance(one, Method))
        shapes = frozenset(one for one in items if isinstance(one, SchemaShape))
        members.conform(plain, shapes, whole=name in ("model_validate", "parse", "safeParse"))
        if site.keywords and name in ("copy", "model_construct"):
            members.conform(frozenset([site.keywords]), shapes, whole=False)
        elif site.keywords:
            members.conform(self._cells.get(site.keywords, "update"), shapes, whole=False)
        return results if name in _MAPPING else items | (plain if name in ("concat", "plus") else NONE)

    def _log_handed_over(self, site: CallSite) -> None:
        """Log the operations that a library is given to call, as in `handleSubmit(mutate)`."""
        if not site.node or site.word.text in _NEVER_CALLING:
            return
        given: list[tuple[Place, Values]] = []
        for node, values in zip(site.node.arguments, site.arguments, strict=True):
            if isinstance(node, NameExpr | MemberExpr):
                given.append((site.word.place, values))
                continue
            for record in (one for one in values if isinstance(one, Record)):
                given += [
                    (Place(site.word.place.path, one.line), self._cells.get(record, one.name))
                    for one in record.entries
                    if one.name in _SUBMITTING
                ]
        for place, values in given:
            for one in values:
                if isinstance(one, OperationValue) and one.form in ("function", "items"):
                    self.log.requests.add((place, None, one.endpoint))

    def _log_construction(self, shape: SchemaShape, site: CallSite) -> None:
        if site.node and language_of(site.word.place.path) == "python":
            self.log.constructions[site.node].add((site.word.place, shape))

    def _call_callbacks(self, site: CallSite, arguments: list[Values]) -> Values:
        """Call the callbacks among a call's arguments with `arguments`, and return their results."""
        candidates = union(site.arguments) | (
            self._cells.get(site.keywords, "key") if site.keywords else NONE
        )
        results = self.call(
            frozenset(one for one in candidates if isinstance(one, Method)), CallSite(site.word, arguments)
        )
        return NONE if site.keywords else results

    def _call(self, callee: Value, site: CallSite) -> Values:
        members, keywords = self._members, frozenset(filter(None, [site.keywords]))
        match callee:
            case Method():
                if site.node and site.word.text in MUTATING:
                    self.log.mutations[callee.function].add((site.word.place, site.node))
                return self._call_function(callee, site)
            case ClassDef():
                self._construct(callee, site)
                return frozenset([callee])
            case DefinitionValue(shape=shape):
                members.conform(
                    union(site.arguments) | keywords, frozenset([shape]), whole=bool(site.keywords)
                )
                if not site.keywords and site.word.text[:1].isupper():
                    members.record_construction(shape, site.word.place, [])
                self._record_positional(shape, site)
                self._log_construction(shape, site)
                return frozenset([shape])
            case GeneratedValue():
                members.conform(union(site.arguments) | keywords, frozenset([GENERATED]))
                return union(site.arguments) | {GENERATED}
            case OperationValue(form="function" | "items" | "hook" | "mock"):
                return self._call_operation(callee, site)
        return NONE

    def _record_positional(self, shape: SchemaShape, site: CallSite) -> None:
        """Record the properties that a Kotlin constructor is given by position."""
        place = site.word.place
        if language_of(place.path) != "kotlin":
            return
        for layer in self._members.layers(shape):
            sites = self._members.supplied.get(layer, {})
            if place in sites:
                sites[place] |= {folded(name) for name in list(layer.properties)[: len(site.arguments)]}

    def _call_function(self, method: Method, site: CallSite) -> Values:
        """Pass the arguments to a hand-written function, and return its result."""
        function = method.function
        names = [parameter.name for parameter in function.parameters]
        passed = list(zip(names, site.arguments, strict=False))
        passed += [(name, self._cells.get(site.keywords, name)) for name in names if site.keywords]
        for name, values in passed:
            if values:
                self._members.conform(values, self._cells.get(function, type_of(name)))
                self._cells.add(function, name, values)
        return self._cells.get(function, RESULT)

    def _construct(self, class_def: ClassDef, site: CallSite) -> None:
        members = self._members
        found = union(
            members.read([class_def], Word(name, site.word.place)) for name in ("__init__", "constructor")
        )
        for constructor in found:
            if isinstance(constructor, Method):
                self._call_function(constructor, site)
        for key in members.keys(site.keywords) if site.keywords else ():
            values = self._cells.get(site.keywords, key.text)
            members.conform(values, members.read([class_def], key, strict=True))

    def _call_operation(self, operation: OperationValue, site: CallSite) -> Values:
        """Evaluate a call of a generated operation, hook or mock."""
        members, endpoint, place = self._members, operation.endpoint, site.word.place
        results = success_shapes(endpoint)
        outcome: Values = frozenset([OperationValue(endpoint, "outcome", False)])
        request = frozenset([OperationValue(endpoint, "arguments", False)])
        plain = union(site.arguments)
        members.uses[Anchor("calls", endpoint)].add(site.word)
        if operation.form == "mock":
            members.conform(plain, outcome)
            return NONE
        records = [one for one in (*plain, site.keywords) if isinstance(one, Record)]
        names = {key.text for record in records for key in members.keys(record)}
        if language_of(place.path) == "python":
            members.conform(frozenset(filter(None, [site.keywords])), request)
            members.conform(plain, frozenset(endpoint.body.values()))
            if len(site.arguments) > len(getattr(endpoint.parameters.get("path"), "properties", ())):
                names.add("body")
        else:
            members.conform(union(site.arguments[:1]), request)
            inner = union(self._cells.get(record, name) for record in records for name in names)
            names |= {key.text for one in inner if isinstance(one, Record) for key in members.keys(one)}
        # A hook for a write gets its arguments later, and so does a form.
        if operation.form in ("function", "items") or endpoint.method in ("get", "query"):
            members.supplied[endpoint][place] |= set(map(folded, names))
            self.log.requests.add((place, site.node, endpoint))
        for record in records:
            for name in _CALLBACKS & names:
                selected = self.call(self._cells.get(record, name), CallSite(site.word, [results]))
                if name == "select":
                    members.put(record, Word("data", place), selected)
                    outcome = frozenset([record])
        if operation.form == "items":
            return results | members.lists_in(results)
        return results if operation.form == "function" else outcome
