"""Kotlin: files, packages, identifiers, literals and KDoc. `patterns` has its regular expressions."""

from retinue.codegen.lang.kotlin.files import LANGUAGE, KotlinProjection, Options
from retinue.codegen.lang.kotlin.syntax import (
    INDENT,
    block,
    call,
    class_name,
    constant_names,
    escaped,
    file_name,
    kdoc,
    literal,
    member_names,
    prefixed,
)

__all__ = [
    "INDENT",
    "LANGUAGE",
    "KotlinProjection",
    "Options",
    "block",
    "call",
    "class_name",
    "constant_names",
    "escaped",
    "file_name",
    "kdoc",
    "literal",
    "member_names",
    "prefixed",
]
