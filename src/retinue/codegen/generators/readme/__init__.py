"""The calls that a package's README and the reference show. Each client writes them in its own language."""

from retinue.codegen.generators.readme.examples import Example, Examples, every_example, examples_of
from retinue.codegen.generators.readme.layout import (
    UPLOADED_FILE,
    environment_variable,
    example_address,
    fenced,
    retries_text,
    value_code,
)

__all__ = [
    "UPLOADED_FILE",
    "Example",
    "Examples",
    "environment_variable",
    "every_example",
    "example_address",
    "examples_of",
    "fenced",
    "retries_text",
    "value_code",
]
