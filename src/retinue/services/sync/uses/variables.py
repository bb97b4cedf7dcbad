"""The expressions that each variable of one file is given, read from its syntax alone."""

from collections import ChainMap
from typing import TypeAlias

from msgspec import Struct

from retinue.services.sync.uses import syntax as s

_MERGING_METHODS = frozenset(("update", "append", "extend", "insert", "push", "unshift"))
_KEYED_METHODS = frozenset(("set", "setdefault"))


class LocalVariable(Struct, eq=False):
    values: list[s.Node]
    """All that is assigned to it or put into it. `NOTHING` stands for what is unknown."""
    type: s.Node = s.NOTHING
    function: s.Function | None = None
    """The function whose first parameter it is."""


_Scope: TypeAlias = ChainMap[str, LocalVariable]


class LocalVariables:
    def __init__(self, body: s.Node) -> None:
        self._scopes: dict[s.NameExpr, _Scope] = {}
        edits: list[tuple[s.Node, s.Node]] = []
        pending: list[tuple[s.Node, _Scope]] = [(body, ChainMap())]
        while pending:
            node, scope = pending.pop()
            match node:
                case s.NameExpr():
                    self._scopes[node] = scope
                case s.Scoped() | s.ClassDef():
                    scope = scope.new_child()
                case s.Function():
                    scope = scope.new_child()
                    for index, one in enumerate(node.parameters):
                        scope[one.name] = LocalVariable([s.NOTHING], one.type, None if index else node)
                case s.Bind():
                    variable = scope.maps[0].setdefault(node.name, LocalVariable([], node.type))
                    variable.values.append(node.value)
                case s.Put():
                    edits.append(
                        (node.target, node.value if isinstance(node.target, s.MemberExpr) else s.NOTHING)
                    )
                case s.CallExpr(callee=s.MemberExpr(name="assign"), arguments=[target, *others]):
                    edits.append((target, s.Either(tuple(others))))
                case s.CallExpr(callee=s.MemberExpr(owner=target, name=name)) if name in _MERGING_METHODS:
                    edits.append((target, s.Either((*node.arguments, *filter(None, [node.keywords])))))
                case s.CallExpr(callee=s.MemberExpr(owner=target, name=name)) if name in _KEYED_METHODS:
                    edits.append((target, s.NOTHING))
            pending += [(part, scope) for part in s.parts_of(node)]
        for target, value in edits:
            self._edit(target, value)

    def named(self, name: s.NameExpr) -> LocalVariable | None:
        return self._scopes[name].get(name.text)

    def _edit(self, target: s.Node, value: s.Node) -> None:
        """Add a value to the variable that `target` is a part of."""
        while isinstance(target, s.MemberExpr | s.Block):
            if isinstance(target, s.MemberExpr):
                value = s.Record((s.RecordEntry(target.name, value, target.line),), (), target.line)
                target = target.owner
            else:  # A computed key
                target, value = target.result, s.NOTHING
        if isinstance(target, s.NameExpr) and (variable := self.named(target)):
            variable.values.append(value)
