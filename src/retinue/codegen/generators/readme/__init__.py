"""The calls that a package's README shows. Each client writes them in its own language."""

from retinue.codegen.generators.readme.examples import Example, Examples, examples_of
from retinue.codegen.generators.readme.layout import environment_variable, fenced, value_code

__all__ = ["Example", "Examples", "environment_variable", "examples_of", "fenced", "value_code"]
