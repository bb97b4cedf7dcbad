"""Changing relative imports into imports from another package."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retinue.codegen.engine.distribution import Redirect

_RELATIVE_IMPORT = re.compile(r"(?m)^( *)from (\.+)([\w.]*) import (\([^)]*\)|[\w, ]*\w)")


def redirected(path: str, source: str, redirect: "Redirect") -> str:
    def module_of(dots: str, module: str, name: str) -> str:
        found = redirect(module.partition(".")[0] or name)
        return ".".join(filter(None, [found[0], module])) if found and found[0] else dots + module

    def statements(found: re.Match[str]) -> str:
        indent, dots, module, names = found.groups()
        if len(dots) != path.count("/") + 1:  # It stays within its folder at the top of the output.
            return found[0]
        if module:
            return f"{indent}from {module_of(dots, module, '')} import {names}"
        by_package: dict[str, list[str]] = {}
        for name in filter(None, map(str.strip, names.strip("()").split(","))):
            by_package.setdefault(module_of(dots, "", name.split()[0]), []).append(name)
        return "\n".join(
            f"{indent}from {package} import {', '.join(by_package[package])}"
            for package in sorted(by_package, key=lambda package: (package == dots, package))
        )

    return _RELATIVE_IMPORT.sub(statements, source)
