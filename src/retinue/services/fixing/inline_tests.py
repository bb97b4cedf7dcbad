"""Finds the tests that stand inside source files: Rust's unit tests, and examples in documentation."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

_EXAMPLES = {
    "py": re.compile(rb"""^[ \t]*>>> .*(\n(?![ \t\r]*(>>>|$|"{3}|'{3})).*)*""", re.M),
    "rs": re.compile(rb"^[ \t]*//[/!] *```.*(\n[ \t]*//[/!].*)*?\n[ \t]*//[/!] *```", re.M),
}
_TEST_ATTRIBUTE = re.compile(rb"#!?\[((\w+::)*\w*test|cfg\((all\()?test\b)")


class InlineTest(NamedTuple):
    line: int
    code: bytes
    """Its text without white space, so that formatting does not change it."""


def inline_tests(path: str, content: bytes) -> list[InlineTest]:
    suffix = path.rpartition(".")[2]
    examples = _EXAMPLES[suffix].finditer(content) if suffix in _EXAMPLES else ()
    found = [(each.start(), each[0]) for each in examples]
    if suffix == "rs":
        from tree_sitter import Language, Parser
        from tree_sitter_rust import language

        found += _rust_tests(Parser(Language(language())).parse(content).root_node)
    tests, line, counted = [], 1, 0
    for start, code in sorted(found):
        line, counted = line + content.count(b"\n", counted, start), start
        tests.append(InlineTest(line, b"".join(code.split())))
    return tests


def _rust_tests(file: "Node") -> Iterator[tuple[int, bytes]]:
    """Yield each test and test helper, with its modules' attributes, since those can switch it off."""
    modules = [(file, b"")]
    while modules:
        module, inherited = modules.pop()
        attributes = b""
        for item in module.named_children:
            text = item.text or b""
            if item.type == "inner_attribute_item":
                inherited += text if text.startswith(b"#![cfg(") else b""
            elif item.type == "attribute_item":
                attributes += text
            elif not item.type.endswith("comment"):
                if item.type == "mod_item" and (body := item.child_by_field_name("body")):
                    modules.append((body, inherited + attributes))
                elif item.type != "use_declaration" and _TEST_ATTRIBUTE.search(inherited + attributes):
                    yield item.start_byte, inherited + attributes + text
                attributes = b""
