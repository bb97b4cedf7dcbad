"""Parses TypeScript and JavaScript, with JSX, into the common syntax tree."""

import re
from collections.abc import Iterable

import tree_sitter_typescript

from retinue.services.sync.uses import syntax as s
from retinue.services.sync.uses.syntax import NOTHING, THIS, Node
from retinue.services.sync.uses.trees import Tree, child, children, has_token, line, parse, text

_NAMES = {"identifier", "type_identifier", "shorthand_property_identifier", "this"}
_FUNCTIONS = {"arrow_function", "function_expression", "generator_function", "function_type"}
_METHODS = {"method_definition", "method_signature", "abstract_method_signature"}
_DECLARED = {"function_declaration", "generator_function_declaration", "function_signature"}
_CLASSES = {"class", "class_declaration", "abstract_class_declaration"}
_TRANSPARENT = {
    *("parenthesized_expression", "await_expression", "non_null_expression", "array", "spread_element"),
    *("jsx_expression", "sequence_expression", "instantiation_expression", "type_annotation", "type_query"),
    *("array_type", "union_type", "intersection_type", "parenthesized_type", "readonly_type", "tuple_type"),
    *("optional_type", "rest_type", "literal_type", "type_arguments", "class_heritage", "extends_clause"),
    *("implements_clause", "extends_type_clause", "type_assertion", "index_type_query", "constraint"),
}
_BY_KEYS = {"Pick", "Omit"}
_TYPE_STAR = re.compile(rb"\bexport +type *\*")  # The grammar lacks it.


def read_typescript(content: bytes, *, jsx: bool) -> s.ParsedFile:
    grammar = tree_sitter_typescript.language_tsx if jsx else tree_sitter_typescript.language_typescript
    root = parse(grammar(), _TYPE_STAR.sub(b"export *", content))
    statements = [(one.type, _read(one)) for one in children(root)]
    body = s.Block(tuple(node for _, node in statements))
    exports = s.Block(tuple(node for kind, node in statements if kind == "export_statement"))
    return s.ParsedFile(body, is_whole=not root.has_error, exports=exports)


def _all(trees: Iterable[Tree | None]) -> tuple[Node, ...]:
    return tuple(map(_read, trees))


def _read(tree: Tree | None) -> Node:
    if tree is None:
        return NOTHING
    if tree.type in _NAMES:
        return s.NameExpr(text(tree), line(tree))
    if tree.type in _TRANSPARENT:
        return s.Either(_all(children(tree)))
    if tree.type in _FUNCTIONS:
        return _function(tree)
    return _expression(tree) or _statement(tree) or s.Block(_all(children(tree)))


def _expression(tree: Tree) -> Node | None:
    field, parts = tree.child_by_field_name, children(tree)
    match tree.type, parts:
        case "string", _:
            return s.StringExpr(_key(tree), line(tree))
        case "string_fragment", _:  # Of a template
            return s.StringExpr(text(tree), line(tree))
        case "member_expression" | "nested_type_identifier" | "nested_identifier", [owner, *_, name]:
            return s.MemberExpr(_read(owner), text(name), line(name))
        case "subscript_expression" | "lookup_type", [owner, *_, index]:
            key = index if index.type == "string" else None
            if index.type == "literal_type":
                key = child(index, "string")
            if key:
                return s.MemberExpr(_read(owner), _key(key), line(key), is_quoted=True)
            return s.Block((_read(index),), _read(owner))
        case "call_expression" | "new_expression", [callee, *_]:
            arguments = children(field("arguments"))
            if text(callee) in ("require", "import") and [one.type for one in arguments] == ["string"]:
                return s.Import(_key(arguments[0]), line(tree))
            place = line(callee.child_by_field_name("property") or callee)
            return s.Typed(s.CallExpr(_read(callee), _all(arguments), place), _read(field("type_arguments")))
        case "generic_type", [name, given]:
            return _generic(name, children(given))
        case "object" | "object_type" | "interface_body", _:
            return _record(tree, parts)
        case "as_expression" | "satisfies_expression", [value, *kind]:
            return s.Typed(_read(value), s.Either(_all(kind)))
        case "ternary_expression", [test, *choices]:
            return s.Block((_read(test),), s.Either(_all(choices)))
        case "binary_expression", [left, right]:
            if has_token(tree, "in") and left.type == "string":
                return s.Block((s.MemberExpr(_read(right), _key(left), line(left), is_quoted=True),))
            return (
                s.Either(_all(parts))
                if has_token(tree, "??", "||", "&&")
                else s.Compare(_read(left), _read(right))
            )
        case "assignment_expression" | "augmented_assignment_expression", [left, right]:
            return (
                _bind(left, _read(right))
                if left.type.endswith("pattern")
                else s.Put(_read(left), _read(right))
            )
        case "jsx_opening_element" | "jsx_self_closing_element", [name, *attributes]:
            return s.CallExpr(_read(name), (_record(tree, attributes),), line(tree))
        case "jsx_closing_element", _:
            return NOTHING
    return None


def _statement(tree: Tree) -> Node | None:
    field = tree.child_by_field_name
    match tree.type:
        case kind if kind in _DECLARED or kind in _METHODS:
            return s.Bind(text(field("name")), _function(tree))
        case kind if kind in _CLASSES:
            class_def = s.ClassDef(_all(children(tree, "class_heritage")), _read(field("body")))
            return class_def if kind == "class" else s.Bind(text(field("name")), class_def)
        case "variable_declarator" | "public_field_definition" | "type_alias_declaration":
            return _bind(field("name"), _read(field("value")), _read(field("type")))
        case "interface_declaration":
            record = _record(tree, children(field("body")), _all(children(tree, "extends_type_clause")))
            return s.Bind(text(field("name")), record)
        case "type_parameter":
            return s.Bind(text(field("name")), _read(field("constraint")))
        case "return_statement" | "yield_expression":
            return s.Return(_read(child(tree)))
        case "for_in_statement":
            items = _read(field("right"))
            return s.Block(
                (
                    items,
                    _bind(field("left"), items if has_token(tree, "of") else NOTHING),
                    _read(field("body")),
                )
            )
        case "if_statement":
            return s.Block(
                (_read(field("condition")), s.Branches(_all([field("consequence"), field("alternative")])))
            )
        case "switch_statement":
            labels = _all(one.child_by_field_name("value") for one in children(field("body")))
            return s.Block((s.Compare(_read(field("value")), s.Either(labels)), _read(field("body"))))
        case "statement_block":
            return s.Scoped(s.Block(_all(children(tree))))
        case "import_statement":
            return _imports(_key(field("source")), children(child(tree, "import_clause")))
        case "export_statement":
            return _export(tree)
    return None


def _generic(name: Tree, given: list[Tree]) -> Node:
    if text(name) in _BY_KEYS and len(given) == 2:
        whole = _read(given[0])
        keys, pending = [], [given[1]]
        while pending:
            keys += children(pending[-1], "string")
            pending += children(pending.pop(), "literal_type", "union_type")
        return s.Block(tuple(s.MemberExpr(whole, _key(key), line(key)) for key in keys), whole)
    if text(name) == "ReturnType" and given:
        return s.CallExpr(_read(given[0]), (), line(name))
    return s.Either(_all([name, *given]))


def _record(tree: Tree, parts: list[Tree], bases: tuple[Node, ...] = ()) -> Node:
    entries, spreads, unnamed = [], list(bases), []
    for part in parts:
        key = part.child_by_field_name("key") or part.child_by_field_name("name") or child(part) or part
        value = part.child_by_field_name("value") or part.child_by_field_name("type")
        if part.type in ("spread_element", "jsx_expression"):
            spreads.append(_read(part))
        elif key.type == "computed_property_name" or part.type == "index_signature":
            unnamed.append(s.Block((_read(key),), _read(value)))
            spreads.append(NOTHING)
        elif part.type in _METHODS:
            entries.append(s.RecordEntry(_key(key), _function(part), line(key)))
        elif part.type == "jsx_attribute":
            entries.append(s.RecordEntry(text(key), s.Either(_all(children(part)[1:])), line(key)))
        else:
            entries.append(s.RecordEntry(_key(key), _read(value or part), line(key)))
    return s.Either((s.Record(tuple(entries), tuple(spreads), line(tree)), *unnamed))


def _function(tree: Tree) -> Node:
    field = tree.child_by_field_name
    parameters, steps = [], [_read(field("type_parameters"))]
    for index, one in enumerate(children(field("parameters")) or filter(None, [field("parameter")])):
        pattern = one.child_by_field_name("pattern") or one
        name = text(pattern) if pattern.type == "identifier" else f"#{index}"
        kind = s.Typed(_read(one.child_by_field_name("value")), _read(one.child_by_field_name("type")))
        parameters.append(s.ParameterDef(name, line(one), kind))
        given = s.NameExpr(name, line(one))
        if pattern.type != "identifier":
            steps.append(_bind(pattern, given))
        if has_token(one, "accessibility_modifier", "readonly"):
            steps.append(s.Put(s.MemberExpr(s.NameExpr(THIS, line(one)), name, line(one)), given))
    body, name = field("body"), text(field("name"))
    steps.append(_read(body) if body and body.type == "statement_block" else s.Return(_read(body)))
    fields = (
        tuple(parameters),
        s.Block(tuple(steps)),
        line(field("name") or tree),
        _read(field("return_type")),
        name,
    )
    if has_token(tree, "get"):
        return s.Function(*fields, "getter")
    return s.Function(*fields, "constructor" if name == "constructor" else "")


def _bind(pattern: Tree | None, value: Node, kind: Node = NOTHING) -> Node:
    if pattern is None or not pattern.named_child_count:
        return s.Bind(text(pattern), value, kind)
    whole = s.NameExpr(f"#{pattern.start_byte}-{pattern.end_byte}", line(pattern))
    steps: list[Node] = [s.Bind(whole.text, value, kind)]
    if pattern.type.endswith("assignment_pattern"):
        default = _read(pattern.child_by_field_name("right"))
        return s.Block((*steps, _bind(pattern.child_by_field_name("left"), s.Either((whole, default)))))
    for part in children(pattern):
        if pattern.type != "object_pattern" or part.type == "rest_pattern":
            steps.append(_bind(part, whole))
        else:
            key = part.child_by_field_name("key") or part.child_by_field_name("left") or part
            steps.append(
                _bind(part.child_by_field_name("value") or part, s.MemberExpr(whole, _key(key), line(key)))
            )
    return s.Block(tuple(steps))


def _imports(module: str, parts: list[Tree]) -> Node:
    steps: list[Node] = []
    for part in parts:
        names = children(part)
        if part.type == "identifier":
            steps.append(s.Bind(text(part), s.Import(module, line(part), "default")))
        elif part.type.startswith("namespace"):
            steps.append(s.Bind(text(child(part)), s.Import(module, line(part))))
        elif part.type.endswith("specifier") and names:
            source = s.Import(module, line(part), _key(names[0])) if module else _read(names[0])
            steps.append(s.Bind(_key(names[-1]), source))
        else:
            steps.append(_imports(module, names))
    return s.Block(tuple(steps))


def _export(tree: Tree) -> Node:
    module, inner = _key(tree.child_by_field_name("source")), tree.child_by_field_name("declaration")
    if lists := children(tree, "export_clause", "namespace_export"):
        return _imports(module, lists)
    if module:
        return s.ImportAll(module)
    if not has_token(tree, "default"):
        return _read(inner)
    value = inner.child_by_field_name("name") if inner else tree.child_by_field_name("value")
    return s.Block((_read(inner), s.Bind("default", _read(value))))


def _key(tree: Tree | None) -> str:
    return text(tree)[1:-1] if tree and tree.type == "string" else text(tree)
