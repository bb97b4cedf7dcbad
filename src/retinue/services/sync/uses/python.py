"""Parses Python with `ast` into the common syntax tree."""

import ast
import warnings
from collections.abc import Iterable
from typing import Literal

from retinue.services.sync.uses import syntax as s
from retinue.services.sync.uses.syntax import NOTHING, THIS, Node

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


def read_python(content: bytes) -> s.ParsedFile:
    try:
        with warnings.catch_warnings(action="ignore"):
            return s.ParsedFile(_steps(ast.parse(content).body))
    except (SyntaxError, ValueError):
        return s.ParsedFile(NOTHING, is_whole=False)


def _steps(nodes: Iterable[ast.AST | None]) -> Node:
    return s.Block(tuple(map(_read, nodes)))


def _either(*nodes: ast.AST | None) -> Node:
    return s.Either(tuple(map(_read, nodes)))


def _read(node: ast.AST | None) -> Node:
    if isinstance(node, ast.expr):
        return _expression(node)
    return _statement(node) if node else NOTHING


def _statement(node: ast.AST) -> Node:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return _definition(node, is_method=False)
        case ast.ClassDef():
            body = (
                _definition(one, is_method=True) if isinstance(one, _Definition) else _read(one)
                for one in node.body
            )
            return s.Bind(node.name, s.ClassDef(tuple(map(_type, node.bases)), s.Block(tuple(body))))
        case ast.Import():
            modules = [
                (one.asname, one.name if one.asname else one.name.partition(".")[0]) for one in node.names
            ]
            return s.Block(
                tuple(s.Bind(alias or name, s.Import(name, node.lineno)) for alias, name in modules)
            )
        case ast.ImportFrom():
            return s.Block(
                tuple(_imported("." * node.level + (node.module or ""), one) for one in node.names)
            )
        case ast.Assign():
            return s.Block(tuple(_assign(target, node.value) for target in node.targets))
        case ast.AnnAssign(target=ast.Name(id=name)):
            return s.Bind(name, _read(node.value), _type(node.annotation))
        case ast.AnnAssign():
            return _bind(node.target, s.Typed(_read(node.value), _type(node.annotation)))
        case ast.AugAssign():
            return s.Put(_read(node.target), _read(node.value))
        case ast.Return():
            return s.Return(_read(node.value))
        case ast.For() | ast.AsyncFor():
            return s.Block((_assign(node.target, node.iter), _steps(node.body), _steps(node.orelse)))
        case ast.withitem(optional_vars=ast.expr() as target):
            return _assign(target, node.context_expr)
        case ast.If():
            return s.Block((_read(node.test), s.Branches((_steps(node.body), _steps(node.orelse)))))
        case ast.ExceptHandler():
            return s.Branches(
                (s.Block((s.Bind(node.name or "", _read(node.type)), _steps(node.body))), NOTHING)
            )
        case ast.Match():
            subject = _read(node.subject)
            cases = (
                s.Block((_pattern(one.pattern, subject), _steps([one.guard, *one.body])))
                for one in node.cases
            )
            return s.Branches((*cases, NOTHING))
    if type(node).__name__ == "TypeAlias":  # since Python 3.12
        alias, *_, value = ast.iter_child_nodes(node)
        return s.Bind(ast.unparse(alias), _type(value))
    return _steps(ast.iter_child_nodes(node))


def _expression(node: ast.expr) -> Node:
    match node:
        case ast.Name():
            return s.NameExpr(node.id, node.lineno)
        case ast.Constant(value=str(text)):
            return s.StringExpr(text, node.lineno)
        case ast.Attribute():
            return s.MemberExpr(_read(node.value), node.attr, node.end_lineno or node.lineno)
        case ast.Subscript(slice=ast.Constant(value=str(key))):
            return s.MemberExpr(_read(node.value), key, node.slice.lineno, is_quoted=True)
        case ast.Subscript(value=ast.Name(id="list" | "dict" | "set" | "Optional" | "Annotated")):
            return _type(node)
        case ast.Subscript():
            return s.Block((_read(node.slice),), _read(node.value))
        case ast.Call():
            return _call(node)
        case ast.Dict():
            pairs = list(zip(node.keys, node.values, strict=True))
            entries = [
                s.RecordEntry(name, _read(v), k.lineno)
                for k, v in pairs
                if k and (name := _text(k)) is not None
            ]
            spreads = (NOTHING if k else _read(v) for k, v in pairs if not k or _text(k) is None)
            record = s.Record(tuple(entries), tuple(spreads), node.lineno)
            return s.Either(
                (record, *(s.Block((_read(k),), _read(v)) for k, v in pairs if k and _text(k) is None))
            )
        case ast.List() | ast.Tuple() | ast.Set():
            return _either(*node.elts)
        case ast.BoolOp():
            return _either(*node.values)
        case ast.BinOp():
            return _either(node.left, node.right)
        case ast.IfExp():
            return s.Block((_read(node.test),), _either(node.body, node.orelse))
        case ast.Await() | ast.Starred():
            return _read(node.value)
        case ast.Yield() | ast.YieldFrom():
            return s.Return(_read(node.value))
        case ast.NamedExpr():
            return s.Block((_assign(node.target, node.value),), _read(node.target))
        case ast.Compare():
            return s.Compare(_read(node.left), _either(*node.comparators))
        case ast.Lambda():
            return s.Function(_parameters(node.args), s.Return(_read(node.body)), node.lineno)
        case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
            loops = [s.Block((_assign(one.target, one.iter), _steps(one.ifs))) for one in node.generators]
            item = (
                s.Block((_read(node.key),), s.Either((_read(node.value), NOTHING)))
                if isinstance(node, ast.DictComp)
                else _read(node.elt)
            )
            return s.Scoped(s.Block(tuple(loops), item))
    return _steps(ast.iter_child_nodes(node))


def _call(node: ast.Call) -> Node:
    entries = tuple(s.RecordEntry(one.arg, _read(one.value), one.lineno) for one in node.keywords if one.arg)
    spreads = tuple(_read(one.value) for one in node.keywords if not one.arg)
    keywords = s.Record(entries, spreads, node.lineno) if node.keywords else None
    match getattr(node.func, "id", ""), node.args:
        case "getattr" | "hasattr" | "setattr", [owner, ast.Constant(value=str(name)) as key, *others]:
            return s.Block((_steps(others),), s.MemberExpr(_read(owner), name, key.lineno, is_quoted=True))
        case "cast", [kind, value]:
            return s.Typed(_read(value), _type(kind))
        case "dict", _ if keywords:
            return s.Either((keywords, _either(*node.args)))
        case "super", _:
            return s.NameExpr(THIS, node.lineno)
    line = (node.func.end_lineno if isinstance(node.func, ast.Attribute) else None) or node.lineno
    return s.CallExpr(_read(node.func), tuple(map(_read, node.args)), line, keywords)


def _type(node: ast.AST | None) -> Node:
    match node:
        case ast.Constant(value=str(text)):
            try:
                inner = ast.parse(text.strip(), mode="eval").body
            except (SyntaxError, ValueError):
                return NOTHING
            return _type(ast.increment_lineno(inner, node.lineno - 1))
        case ast.Subscript() if not ast.unparse(node.value).endswith("Literal"):
            return s.Either((_type(node.value), _type(node.slice)))
        case ast.Tuple() | ast.List():
            return s.Either(tuple(map(_type, node.elts)))
        case ast.BinOp():
            return s.Either((_type(node.left), _type(node.right)))
    return _read(node)


def _imported(module: str, alias: ast.alias) -> Node:
    if alias.name == "*":
        return s.ImportAll(module)
    return s.Bind(alias.asname or alias.name, s.Import(module, alias.lineno, alias.name))


def _definition(node: _Definition, *, is_method: bool) -> Node:
    decorators = {ast.unparse(getattr(one, "func", one)).rpartition(".")[2] for one in node.decorator_list}
    parameters, body = _parameters(node.args), _steps(node.body)
    if is_method and parameters and "staticmethod" not in decorators:
        body = s.Block((s.Bind(parameters[0].name, s.NameExpr(THIS, node.lineno)), body))
        parameters = parameters[1:]
    role: Literal["", "getter", "constructor", "fixture", "test"] = (
        "test" if node.name.startswith("test") else ""
    )
    if decorators & {"property", "cached_property"}:
        role = "getter"
    elif "fixture" in decorators:
        role = "fixture"
    elif node.name == "__init__":
        role = "constructor"
    function = s.Function(parameters, body, node.lineno, _type(node.returns), node.name, role)
    return s.Block((_steps(node.decorator_list), s.Bind(node.name, function)))


def _parameters(arguments: ast.arguments) -> tuple[s.ParameterDef, ...]:
    plain = [*arguments.posonlyargs, *arguments.args]
    defaults = dict(zip(reversed(plain), reversed(arguments.defaults), strict=False))
    defaults |= {
        one: value for one, value in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if value
    }
    every = filter(None, [*plain, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg])
    return tuple(
        s.ParameterDef(one.arg, one.lineno, s.Typed(_read(defaults.get(one)), _type(one.annotation)))
        for one in every
    )


def _assign(target: ast.expr, value: ast.expr) -> Node:
    """Convert an assignment. A tuple's parts are kept apart if it is clear which goes where."""
    parts: list[ast.expr] = []
    match value:
        case ast.Tuple():
            parts = value.elts
        case ast.Call(func=ast.Name(id="zip")):
            parts = value.args
        case ast.Call(func=ast.Name(id="enumerate"), args=[first, *_]):
            parts = [ast.Constant(0), first]
    if isinstance(target, ast.Tuple) and len(target.elts) == len(parts):
        return s.Block(tuple(map(_assign, target.elts, parts)))
    return _bind(target, _read(value))


def _bind(target: ast.expr, value: Node) -> Node:
    match target:
        case ast.Name():
            return s.Bind(target.id, value)
        case ast.Tuple() | ast.List():
            return s.Block(tuple(_bind(one, value) for one in target.elts))
        case ast.Starred():
            return _bind(target.value, value)
        case ast.Subscript() if _text(target.slice) is None:
            return s.Block((_read(target.slice), s.Put(_read(target.value), value)))
    return s.Put(_read(target), value)


def _pattern(node: ast.pattern, subject: Node) -> Node:
    match node:
        case ast.MatchValue():
            return s.Compare(subject, _read(node.value))
        case ast.MatchClass():
            whole = s.Either((_read(node.cls), subject))
            members = zip(node.kwd_attrs, node.kwd_patterns, strict=True)
            return s.Block(
                (whole, *(_pattern(one, s.MemberExpr(whole, name, one.lineno)) for name, one in members))
            )
        case ast.MatchMapping():
            keys = zip(node.keys, node.patterns, strict=True)
            return s.Block(
                tuple(_pattern(one, s.MemberExpr(subject, _text(key) or "", key.lineno)) for key, one in keys)
            )
    inner = (_pattern(one, subject) for one in ast.iter_child_nodes(node) if isinstance(one, ast.pattern))
    return s.Block((*inner, s.Bind(getattr(node, "name", None) or "", subject)))


def _text(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
