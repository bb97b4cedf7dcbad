"""Follows values through the hand-written files, repeating until no variable gains a value."""

import time
from collections.abc import Collection, Hashable, Iterator

from msgspec import Struct

from retinue.codegen.evolution.shapes import ApiShape, SchemaShape
from retinue.services.sync import limits
from retinue.services.sync.uses import syntax as s
from retinue.services.sync.uses.calls import Calls, CallSite
from retinue.services.sync.uses.members import Members
from retinue.services.sync.uses.modules import Modules
from retinue.services.sync.uses.sources import SourceFiles
from retinue.services.sync.uses.stars import StarImports
from retinue.services.sync.uses.values import (
    BASES,
    GENERATED,
    NONE,
    PLACE,
    RESULT,
    RESULT_TYPE,
    DefinitionValue,
    Method,
    Module,
    OperationValue,
    Place,
    Values,
    Word,
    type_of,
    union,
)

_FIXTURES = "pytest"
_INSERTING_METHODS = frozenset(
    ("append", "extend", "add", "addAll", "push", "unshift", "insert", "set", "put", "setdefault")
)


class _Scope(Struct):
    owner: Hashable
    outer: "_Scope | None"
    function: s.Function | None = None
    variables: dict[str, Values] = {}
    """The variables' values at this point. The owner's cells hold every value that they ever have."""
    types: dict[str, Values] = {}

    def outwards(self) -> Iterator["_Scope"]:
        scope: _Scope | None = self
        while scope:
            yield scope
            scope = scope.outer


class Flow:
    """The data-flow analysis for one API."""

    def __init__(
        self, snapshot: ApiShape, sources: SourceFiles, modules: Modules, texts: Collection[str]
    ) -> None:
        """The only string literals that are followed are those in `texts`."""
        self.members = Members(snapshot, modules, StarImports(sources, modules), self._load)
        self.unread: set[str] = set()
        """The files that could not be followed to their end."""
        self._sources = sources
        self._modules = modules
        self._texts = texts
        self._cells = self.members.cells
        self._calls = Calls(self.members)
        self.log = self._calls.log
        self._loaded: set[str] = set()
        self._path = ""

    def run(self) -> bool:
        """Run the analysis, and return whether it finished in time."""
        deadline = time.monotonic() + limits.FLOW_SECONDS
        dependents = self._modules.dependents()
        for path in dependents:
            self._load(self._modules.of(path))
        while self._cells.stale and time.monotonic() < deadline:
            self._path = path = next(iter(self._cells.stale))
            self.members.begin(path)
            del self._cells.stale[path]
            program = self._sources.program(path)
            try:
                self._evaluate(program.body, _Scope(Module(self._modules.of(path)), None))
            except RecursionError:
                self.unread.add(path)
        self.unread |= {
            path for path in dependents if not self._cells.stale and not self._sources.program(path).is_whole
        }
        return not self._cells.stale

    @property
    def paths(self) -> list[str]:
        """The files that may use the generated code, and those that they import."""
        return [path for module in self._loaded for path in self._modules.files.get(module, ())]

    def _load(self, module: str) -> None:
        if module not in self._loaded:
            self._loaded.add(module)
            self._cells.stale |= dict.fromkeys(self._modules.files.get(module, ()))

    def _word(self, text: str, line: int) -> Word:
        return Word(text, Place(self._path, line))

    def _evaluate(self, node: s.Node, scope: _Scope) -> Values:
        members = self.members
        match node:
            case s.Block():
                for part in node.parts:
                    self._evaluate(part, scope)
                return self._evaluate(node.result, scope)
            case s.NameExpr():
                word = self._word(node.text, node.line)
                return self._log_class(node, members.record_mention(self._look_up(word, scope), word))
            case s.Either():
                return union([self._evaluate(part, scope) for part in node.parts])
            case s.MemberExpr():
                owners = self._evaluate(node.owner, scope)
                return self._log_class(node, members.read(owners, self._word(node.name, node.line)))
            case s.CallExpr():
                return self._call(node, scope)
            case s.StringExpr() if node.value in self._texts:
                return frozenset([self._word(node.value, node.line)])
            case s.Typed():
                return self._with_type(self._evaluate(node.value, scope), self._type(node.type, scope))
            case s.Record():
                self._cells.add(node, PLACE, [self._word("", node.line)])
                self._cells.add(node, BASES, union([self._type(one, scope) for one in node.spreads]))
                for entry in node.entries:
                    members.put(node, self._word(entry.name, entry.line), self._evaluate(entry.value, scope))
                return frozenset([node])
            case s.Scoped():
                return self._evaluate(node.body, _Scope(node, scope, scope.function))
            case s.Function():
                return self._function(node, scope)
            case s.ClassDef():
                return self._class(node, scope)
            case s.Import():
                return self._import(node)
        self._execute(node, scope)
        return NONE

    def _log_class(self, node: s.Node, values: Values) -> Values:
        if self._path.endswith(".py") and any(isinstance(one, DefinitionValue) for one in values):
            self.log.model_classes.add(node)
        return values

    def _execute(self, node: s.Node, scope: _Scope) -> None:
        match node:
            case s.Bind():
                if kind := self._type(node.type, scope):
                    scope.types[node.name] = kind
                values = self._with_type(self._evaluate(node.value, scope), scope.types.get(node.name, NONE))
                scope.variables[node.name] = values
                if isinstance(scope.owner, s.ClassDef):
                    self.members.put(
                        scope.owner, self._word(node.name, getattr(node.value, "line", 0)), values
                    )
                elif scope.outer or not (isinstance(node.value, s.Import) and self._path.endswith(".kt")):
                    self._cells.add(scope.owner, node.name, values)
            case s.Put():
                self._put(node.target, self._evaluate(node.value, scope), scope)
            case s.Return():
                values = self._evaluate(node.value, scope)
                self.members.conform(values, self._cells.get(scope.function, RESULT_TYPE))
                self._cells.add(scope.function, RESULT, values)
            case s.Compare():
                both = self._evaluate(node.left, scope) | self._evaluate(node.right, scope)
                self.members.conform(
                    both, frozenset(one for one in both if isinstance(one, SchemaShape)), whole=False
                )
            case s.Branches():
                before = scope.variables
                after: dict[str, Values] = {}
                for part in node.parts:
                    scope.variables = dict(before)
                    self._evaluate(part, scope)
                    after |= {
                        name: values | after.get(name, NONE) for name, values in scope.variables.items()
                    }
                scope.variables = after

    def _type(self, node: s.Node, scope: _Scope) -> Values:
        """Evaluate a type to its values. Later uses of those do not count as mentions of its name."""
        return frozenset(
            one.shape
            if isinstance(one, DefinitionValue)
            else OperationValue(one.endpoint, one.form, False)
            if isinstance(one, OperationValue)
            else one
            for one in self._evaluate(node, scope)
        )

    def _with_type(self, values: Values, kind: Values) -> Values:
        """Check values against a declared type, and return both together."""
        self.members.conform(values, kind)
        return values | kind

    def _look_up(self, word: Word, scope: _Scope) -> Values:
        name, is_kotlin = word.text, self._path.endswith((".kt", ".kts"))
        for each in scope.outwards():
            sees_class = each is scope or is_kotlin or name == s.THIS
            if isinstance(each.owner, s.ClassDef) and not sees_class:
                continue
            if name in each.variables and (each.outer or each is scope):
                return each.variables[name]
            if each is not scope and (found := self._cells.find(each.owner, name)) is not None:
                return found | each.variables.get(name, NONE)
            if name in each.variables:
                return each.variables[name]
            receivers = each.variables.get(s.THIS, NONE) - {GENERATED} if is_kotlin else NONE
            if found := self.members.read(receivers, word, strict=True) - {GENERATED}:
                return found
        # Fall back to star imports, and in Kotlin to the package's other files and the names of packages.
        shared = []
        if isinstance(each.owner, Module) and (is_kotlin or self._path.endswith(".py")):
            shared.append(each.owner)
        if is_kotlin:
            shared.append(Module("kotlin:"))
        found = self.members.read(shared, word)
        return found if name[:1].isupper() and name.endswith(("Service", "Client")) else found - {GENERATED}

    def _import(self, node: s.Import) -> Values:
        if not (module := self._modules.resolve(self._path, node.module)):
            return NONE
        found = frozenset([Module(module)])
        return self.members.read(found, self._word(node.name, node.line)) if node.name else found

    def _put(self, target: s.Node, values: Values, scope: _Scope) -> None:
        if isinstance(target, s.MemberExpr):
            owners, word = self._evaluate(target.owner, scope), self._word(target.name, target.line)
            self.members.conform(
                values,
                frozenset(one for one in self.members.read(owners, word) if isinstance(one, SchemaShape)),
            )
            for owner in owners:
                if isinstance(owner, s.Record | s.ClassDef):
                    self.members.put(owner, word, values)
        elif isinstance(target, s.NameExpr):
            self._look_up(self._word(target.text, target.line), scope)
            if declaring := next((one for one in scope.outwards() if target.text in one.variables), None):
                declaring.variables[target.text] |= self._with_type(
                    values, declaring.types.get(target.text, NONE)
                )
                self._cells.add(declaring.owner, target.text, values)
        else:
            self._evaluate(target, scope)

    def _call(self, node: s.CallExpr, scope: _Scope) -> Values:
        callee = node.callee
        receiver = NONE
        name = getattr(callee, "text", "")
        arguments = [self._evaluate(one, scope) for one in node.arguments]
        self._evaluate(node.keywords or s.NOTHING, scope)
        if isinstance(callee, s.MemberExpr):
            receiver, name = self._evaluate(callee.owner, scope), callee.name
        site = CallSite(self._word(name, node.line), arguments, node.keywords, node)
        if not isinstance(callee, s.MemberExpr):
            callees = self._evaluate(callee, scope)
            return self._calls.call(callees, site) if callees else self._calls.call_library(site)
        # A model has no methods of its own, so `page.items()` reads no property.
        data = frozenset(one for one in receiver if isinstance(one, SchemaShape | DefinitionValue))
        if callees := self.members.read(receiver - data, site.word, strict=True):
            return self._calls.call(callees, site)
        if name in _INSERTING_METHODS:
            self._put(callee.owner, union(arguments[-1:]), scope)
        key = node.arguments[0] if node.arguments else None
        if name in ("get", "pop") and isinstance(key, s.StringExpr):
            return self.members.read(receiver, self._word(key.value, key.line)) or receiver
        if self._path.endswith(".kt"):
            extension = self._look_up(site.word, _Scope(None, _outermost(scope)))
            if extension:
                return self._calls.call(extension, site)
        return self._calls.call_builtin_method(receiver, site) if receiver else self._calls.call_library(site)

    def _function(self, node: s.Function, scope: _Scope) -> Values:
        inner = _Scope(node, scope, node)
        for parameter in node.parameters:
            name, passed = parameter.name, self._cells.get(node, parameter.name)
            if node.role in ("fixture", "test"):
                passed |= self._cells.get(_FIXTURES, name)
            inner.types[name] = self._type(parameter.type, scope)
            inner.variables[name] = self._with_type(passed, inner.types[name])
            self._cells.add(node, name, inner.types[name])
            self._cells.add(node, type_of(name), inner.types[name])
        returns = self._type(node.returns, scope)
        self._cells.add(node, RESULT_TYPE, returns)
        self._cells.add(node, RESULT, returns)
        self._evaluate(node.body, inner)
        if node.role == "fixture":
            self._cells.add(_FIXTURES, node.name, self._cells.get(node, RESULT))
        return frozenset([Method(node, self._path)])

    def _class(self, node: s.ClassDef, scope: _Scope) -> Values:
        bases = union([self._type(one, scope) for one in node.bases])
        self._cells.add(node, BASES, bases)
        self._evaluate(node.body, _Scope(node, scope, None, {s.THIS: frozenset([node])}))
        if GENERATED in bases:
            self.members.implement(node)
        return frozenset([node])


def _outermost(scope: _Scope) -> _Scope:
    return list(scope.outwards())[-1]
