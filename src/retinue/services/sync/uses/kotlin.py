"""Parses Kotlin into the common syntax tree."""

from collections.abc import Iterable

import tree_sitter_kotlin

from retinue.services.sync.uses import syntax as s
from retinue.services.sync.uses.syntax import NOTHING, THIS, Node
from retinue.services.sync.uses.trees import Tree, child, children, has_token, line, parse, text

_TYPES = ("user_type", "nullable_type", "function_type", "parenthesized_type")
_TRANSPARENT = {
    *(
        "parenthesized_expression",
        "unary_expression",
        "annotated_lambda",
        "spread_expression",
        "function_body",
    ),
    *("nullable_type", "parenthesized_type", "type_arguments", "type_projection", "collection_literal"),
    *("delegation_specifiers", "delegation_specifier", "property_delegate", "try_expression", "catch_block"),
}
_VARIABLES = ("variable_declaration", "multi_variable_declaration")
_WITH_RECEIVER = {"apply", "run", "with"}


def read_kotlin(content: bytes) -> s.ParsedFile:
    root = parse(tree_sitter_kotlin.language(), content + b"\n")
    package = ".".join(map(_name, children(child(child(root, "package_header"), "qualified_identifier"))))
    return s.ParsedFile(_read(root), package, not root.has_error)


def _all(trees: Iterable[Tree | None]) -> tuple[Node, ...]:
    return tuple(map(_read, trees))


def _read(tree: Tree | None) -> Node:
    if tree is None:
        return NOTHING
    if tree.type in _TRANSPARENT:
        return s.Either(_all(children(tree)))
    return _expression(tree) or _declaration(tree) or s.Block(_all(children(tree)))


def _expression(tree: Tree) -> Node | None:
    parts = children(tree)
    match tree.type, parts:
        case "identifier", _:
            return s.NameExpr(_name(tree), line(tree))
        case "this_expression" | "super_expression", _:
            return s.NameExpr(THIS, line(tree))
        case "string_literal", [only] if only.type == "string_content":
            return s.StringExpr(text(only), line(tree))
        case "navigation_expression" | "callable_reference", [owner, name]:
            return s.MemberExpr(_read(owner), _name(name), line(name))
        case "callable_reference", [name]:
            return _read(name)
        case "user_type", [first, *others]:
            found = _read(first)
            for one in others:
                found = (
                    s.MemberExpr(found, _name(one), line(one))
                    if one.type == "identifier"
                    else s.Either((found, _read(one)))
                )
            return found
        case "call_expression" | "constructor_invocation", [callee, *others]:
            return _call(callee, others)
        case "index_expression", [owner, *indexes]:
            return s.Block(_all(indexes), _read(owner))
        case "as_expression", [value, kind]:
            return s.Typed(_read(value), _read(kind))
        case "binary_expression" | "in_expression" | "infix_expression", [left, *_, right]:
            is_test = has_token(tree, "==", "!=", "===", "!==", "in", "!in")
            return s.Compare(_read(left), _read(right)) if is_test else s.Either(_all([left, right]))
        case "assignment", [target, value]:
            return s.Put(_read(target), _read(value))
        case "return_expression", [*_, value]:
            return s.Return(_read(value))
        case "lambda_literal", _:
            return _lambda(tree, "it")
        case "block", [*steps, last]:
            return s.Scoped(s.Block(_all(steps), _read(last)))
        case "if_expression", [test, *choices]:
            return s.Block((_read(test),), s.Either(_all(choices)))
        case "when_expression", _:
            return _when(tree)
        case "for_statement", _ if variable := child(tree, *_VARIABLES):
            items, *body = parts[parts.index(variable) + 1 :]
            return s.Scoped(s.Block((_bind(variable, _read(items)), *_all(body))))
    return None


def _declaration(tree: Tree) -> Node | None:
    name, parts = _name(child(tree, "identifier")), children(tree)
    match tree.type:
        case "package_header" | "modifiers":
            return NOTHING
        case "import":
            *package, last = [_name(one) for one in children(child(tree, "qualified_identifier"))] or [""]
            if has_token(tree, "*"):
                return s.ImportAll(".".join([*package, last]))
            return s.Bind(name or last, s.Import(".".join(package), line(tree), last))
        case "type_alias":
            return s.Bind(name, _read(parts[-1]))
        case "property_declaration" | "when_subject" if variable := child(tree, *_VARIABLES):
            value: Node = s.Either(_all(parts[parts.index(variable) + 1 :]))
            if receiver := child(tree, *_TYPES):
                value = s.Scoped(s.Block((s.Bind(THIS, _read(receiver)),), value))
            return _bind(variable, value)
        case "getter":
            return s.CallExpr(_function(tree, ""), (), line(tree))
        case "function_declaration":
            return s.Bind(name, _function(tree, name))
        case "anonymous_function" | "secondary_constructor":
            return _function(tree, "")
        case "companion_object":
            return _read(child(tree, "class_body"))
        case "class_declaration" | "object_declaration" | "object_literal":
            declared = children(child(child(tree, "primary_constructor"), "class_parameters"))
            fields = [
                s.Bind(_name(child(one, "identifier")), NOTHING, s.Either(_all(children(one)[1:])))
                for one in declared
            ]
            body = s.Block((*fields, *_all(children(tree, "class_body", "enum_class_body"))))
            class_def = s.ClassDef(_all(children(tree, "delegation_specifiers")), body)
            return s.Bind(name, class_def) if name else class_def
    return None


def _call(callee: Tree, parts: list[Tree]) -> Node:
    if callee.type == "call_expression" and [one.type for one in parts] == ["annotated_lambda"]:
        callee, *parts = [*children(callee), *parts]
    last = children(callee)[-1] if callee.type == "navigation_expression" else callee
    arguments, entries, kinds = [], [], []
    for part in parts:
        if part.type == "type_arguments":
            kinds.append(_read(part))
        elif literal := child(part, "lambda_literal"):
            arguments.append(_lambda(literal, THIS if text(last) in _WITH_RECEIVER else "it"))
        for argument in children(part, "value_argument"):
            inner = children(argument)
            first, *_ = inner
            if has_token(argument, "="):
                entries.append(s.RecordEntry(_name(first), _read(inner[-1]), line(first)))
            else:
                arguments.append(_read(inner[-1]))
    keywords = s.Record(tuple(entries), (), line(last)) if entries else None
    return s.Typed(s.CallExpr(_read(callee), tuple(arguments), line(last), keywords), s.Either(tuple(kinds)))


def _function(tree: Tree, name: str) -> Node:
    declared, body = child(tree, "function_value_parameters"), child(tree, "function_body", "block")
    receiver = [one for one in children(tree, *_TYPES) if declared and one.start_byte < declared.start_byte]
    returns = [one for one in children(tree, *_TYPES) if one not in receiver]
    result = _read(body) if body and not has_token(body, "=") else s.Return(_read(body))
    steps = (*(s.Bind(THIS, _read(one)) for one in receiver), result)
    parameters = tuple(map(_parameter, children(declared, "parameter")))
    return s.Function(
        parameters, s.Block(steps), line(child(tree, "identifier") or tree), s.Either(_all(returns)), name
    )


def _lambda(tree: Tree, implicit_name: str) -> Node:
    declared = child(tree, "lambda_parameters")
    steps: list[Node] = []
    parameters = [] if declared else [s.ParameterDef(implicit_name, line(tree))]
    for index, one in enumerate(children(declared)):
        parameters.append(s.ParameterDef(f"#{index}", line(one)))
        steps.append(_bind(one, s.NameExpr(f"#{index}", line(one))))
    steps += _all(one for one in children(tree) if one != declared)
    return s.Function(
        tuple(parameters), s.Block((*steps[:-1], s.Return(steps[-1] if steps else NOTHING))), line(tree)
    )


def _parameter(tree: Tree) -> s.ParameterDef:
    return s.ParameterDef(_name(child(tree, "identifier")), line(tree), _read(child(tree, *_TYPES)))


def _bind(variable: Tree, value: Node) -> Node:
    if variable.type == "multi_variable_declaration":
        return s.Block((value, *(_bind(one, value) for one in children(variable))))
    return s.Bind(_name(child(variable, "identifier")), value, _read(child(variable, *_TYPES)))


def _when(tree: Tree) -> Node:
    head, results = child(tree, "when_subject"), []
    subject = s.Either(_all(children(head)[-1:]))
    for entry in children(tree, "when_entry"):
        *tests, result = children(entry)
        results.append(s.Block((s.Compare(subject, s.Either(_all(tests))),), _read(result)))
    return s.Scoped(s.Block((_read(head),), s.Either(tuple(results))))


def _name(tree: Tree | None) -> str:
    return text(tree).strip("`")
