"""The output as a Python package, which hatchling builds."""

import keyword
import re
import sys

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.engine.packaging import README, PackageContents, refusal
from retinue.codegen.engine.settings import Package
from retinue.codegen.lang import libraries
from retinue.codegen.lang.python.syntax import INDENT
from retinue.codegen.lang.text import BANNER, listed, quoted

_NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?")
_VERSION = r"""(?:[0-9]+!)? [0-9]+(?:\.[0-9]+)*
    (?:[-_.]?(?:alpha|a|beta|b|preview|pre|c|rc)[-_.]?[0-9]*)?
    (?:-[0-9]+|[-_.]?(?:post|rev|r)[-_.]?[0-9]*)?
    (?:[-_.]?dev[-_.]?[0-9]*)?
    (?:\+[a-z0-9]+(?:[-_.][a-z0-9]+)*)?"""
_CLAUSE = rf"[ ]*(?:[~=!<>]=|[<>])[ ]*(?:{_VERSION})(?:\.\*)?[ ]*"
_FLAGS = re.VERBOSE | re.IGNORECASE | re.ASCII


class PythonPackager:
    title = "Python"
    registry = "pypi"

    def __init__(self, package: Package) -> None:
        self._package = package
        self._name = package.python_name or package.name.removeprefix("@").replace("/", "-", 1)
        self.module = package.python_module or _normalized(self._name).replace("-", "_")
        self.folder = f"{self.module}/"
        self._check()

    def files(self, contents: PackageContents) -> dict[str, str]:
        package = self._package
        project = {
            "name": quoted(self._name),
            "version": quoted(package.version),
            "description": contents.description and quoted(contents.description),
            "readme": quoted(README),
            "license": package.license
            and quoted(package.license.replace("UNLICENSED", "LicenseRef-Proprietary")),
            "requires-python": quoted(libraries.PYTHON_VERSIONS),
            "classifiers": '["Typing :: Typed"]',
            "dependencies": listed("[", list(map(quoted, self._requirements(contents))), "]", INDENT),
            "urls.Repository": package.repository and quoted(package.repository),
        }
        backend = quoted(libraries.HATCHLING.name + libraries.HATCHLING.versions)
        tables = [
            f"# {BANNER}",
            "[project]\n" + "\n".join(f"{key} = {value}" for key, value in project.items() if value),
            f'[build-system]\nrequires = [{backend}]\nbuild-backend = "hatchling.build"',
            # A repository that ignores its generated code would otherwise build an empty package.
            f"[tool.hatch.build]\nonly-include = [{quoted(self.module)}]\nignore-vcs = true",
        ]
        return {"pyproject.toml": "\n\n".join(tables) + "\n", f"{self.folder}py.typed": ""}

    def installation(self, contents: PackageContents) -> str:
        modules = ", ".join(f"`{self.module}.{folder.replace('/', '.')}`" for folder in contents.folders)
        oldest = libraries.PYTHON_VERSIONS.removeprefix(">=")
        return (
            f"```sh\npip install {self._name}\n```\n\nIt needs Python {oldest} or newer, and has {modules}."
        )

    def _requirements(self, contents: PackageContents) -> list[str]:
        given = self._package.python_dependencies
        own = {*sys.stdlib_module_names, self.module}
        unknown = [
            one for one in contents.unknown if not one.endswith(".py") and one.split(".")[0] not in own
        ]
        if unknown and not given:
            hint = 'Name its library in `package.python_dependencies`, as in { name = ">=1.0" }.'
            raise DocumentError(
                "", f"The package imports `{unknown[0]}`, which it does not depend on. {hint}"
            )
        versions = {
            _normalized(one.name): one.versions for one in contents.libraries if one.kind != "development"
        }
        versions |= {_normalized(name): text.replace(" ", "") for name, text in given.items()}
        if _normalized(self._name) in versions:
            raise DocumentError(
                "", f"The package cannot be named `{self._name}`: it depends on that library."
            )
        return [name + text.removeprefix("*") for name, text in sorted(versions.items())]

    def _check(self) -> None:
        package = self._package
        if not _NAME.fullmatch(self._name):
            key = "python_name" if package.python_name else "name"
            rule = "letters and digits, with `-`, `_` or `.` between them"
            raise refusal(key, getattr(package, key), f"A Python package's name has {rule} (PEP 508).")
        taken = {module for library in libraries.PYTHON for module in library.modules}
        is_name = self.module.isascii() and self.module.isidentifier() and not keyword.iskeyword(self.module)
        if not is_name or self.module in sys.stdlib_module_names or self.module in taken:
            problem = "is another library's" if is_name else "is not a module's name"
            message = f"The package would be imported as {self.module!a}, which {problem}."
            raise DocumentError("", f"{message} Choose a name in `package.python_module`.")
        if not re.fullmatch(_VERSION, package.version, _FLAGS):
            rule = "Python needs a version such as 1.2.0 or 1.2.0-beta.1 (PEP 440)."
            raise refusal("version", package.version, rule)
        for name, text in package.python_dependencies.items():
            if not (_NAME.fullmatch(name) and re.fullmatch(rf"\*|{_CLAUSE}(?:,{_CLAUSE})*", text, _FLAGS)):
                rule = 'Each key is a library\'s name, and its value is like ">=1.2,<2" or "*".'
                raise refusal("python_dependencies", f"{name} = {text}", rule)


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
