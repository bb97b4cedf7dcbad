"""A repository's projects: their languages, the generators that suit their frameworks, and their checks."""

import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from msgspec import DecodeError, Struct, json

from retinue.codegen.runner import limits
from retinue.services.admin.initialization.installed import InstalledPrograms
from retinue.services.admin.initialization.tree import RepositoryFiles, is_test

# By language: the files that mark a project, and the suffixes of its source
_MARKERS = {
    "python": (re.compile(r"pyproject\.toml|setup\.(py|cfg)|requirements.*\.txt|Pipfile"), (".py",)),
    "typescript": (re.compile(r"package\.json|tsconfig\.json"), (".ts", ".tsx")),
    "kotlin": (re.compile(r"build\.gradle(\.kts)?|pom\.xml"), (".kt",)),
}
_GENERATOR_FOR_PACKAGE = {
    "zod": "zod",
    "valibot": "valibot",
    "@tanstack/react-query": "tanstack-query",
    "react-hook-form": "react-form",
    "msw": "msw",
    "hono": "hono",
    "express": "express",
}
# A tool's command, and the files that show that it is in use
_PYTHON_CHECKS = {
    "ruff": ("ruff check --no-fix .", ("ruff.toml", ".ruff.toml")),
    "mypy": ("mypy .", ("mypy.ini", ".mypy.ini")),
    "pyright": ("pyright", ("pyrightconfig.json",)),
    "pytest": ("pytest", ("pytest.ini", "conftest.py", "tests/conftest.py")),
}
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_SCRIPTS = ("typecheck", "type-check", "lint", "check", "test")
_OTHER_CHECKS = {"Cargo.toml": ("cargo", "cargo test"), "go.mod": ("go", "go test ./...")}


class Project(Struct, frozen=True):
    folder: PurePosixPath
    language: str
    generators: tuple[str, ...]
    checks: dict[str, str]
    """The check commands, as they are run in the project's folder."""
    self_contained: tuple[str, ...] = ()
    """The npm scripts that need nothing run before them."""


def find_projects(tree: RepositoryFiles) -> list[Project]:
    projects = []
    for language, (marker, suffixes) in _MARKERS.items():
        manifests: dict[PurePosixPath, str] = {}
        for path in tree.files:
            is_wanted = marker.fullmatch(path.name) and not is_test(path) and "docs" not in path.parts
            if is_wanted and path.parent not in manifests and len(manifests) >= limits.SURVEY_APIS:
                tree.note(f"Only the first {limits.SURVEY_APIS} {language} projects were taken.")
            elif is_wanted:
                manifests[path.parent] = f"{manifests.get(path.parent, '')}{tree.text(path)}\n"
        if not manifests and any(path.suffix in suffixes for path in tree.files):
            manifests[PurePosixPath()] = ""
        read = {"python": _python, "typescript": _typescript, "kotlin": _kotlin}[language]
        projects += [read(tree, folder, text) for folder, text in manifests.items()]
    return projects


def find_checks(
    tree: RepositoryFiles, projects: list[Project], outputs: list[str], installed: InstalledPrograms
) -> dict[str, str]:
    """Return the checks as they run in the workspace's root. A project's check covers those nested in it."""
    found = list(_runnable_checks(tree, projects, installed))
    checks: dict[str, str] = {}
    for folder, name, command in found:
        if any(other in folder.parents and name == same for other, same, _ in found):
            continue
        if name == "ruff":  # A project's own rules of style are not for generated code.
            inside = (
                path.relative_to(folder)
                for path in map(PurePosixPath, outputs)
                if path.is_relative_to(folder)
            )
            command += "".join(f" {shlex.quote(f'--extend-exclude={path}')}" for path in inside)
        if folder.parts:
            name = f"{re.sub('[^A-Za-z0-9]+', '-', str(folder))[-40:].strip('-') or 'project'}-{name}"
            place = shlex.quote(f"./{folder}" if str(folder).startswith("-") else str(folder))
            command = shlex.join(["sh", "-c", f"cd {place} && {command}"])
        checks[name if name not in checks else f"{name}-{len(checks)}"] = command
    return checks


def _runnable_checks(
    tree: RepositoryFiles, projects: list[Project], installed: InstalledPrograms
) -> Iterator[tuple[PurePosixPath, str, str]]:
    """Yield the folder, name and command of each check that can run here, and note the others."""
    for project in [*projects, Project(PurePosixPath(), "", (), dict(_root_checks(tree)))]:
        folder = project.folder
        for name, usual in project.checks.items():
            command = installed.python_command(folder, usual) if project.language == "python" else usual
            obstacle = installed.obstacle(folder, command)
            # A package often audits its dependencies online after its tests.
            alone = command.replace("npm run ", "npm run --ignore-scripts ", 1)
            if not obstacle:
                yield folder, name, command
            elif name in project.self_contained and not installed.obstacle(folder, alone):
                yield folder, name, alone
            else:
                place = f" in {folder}" if folder.parts else ""
                tree.note(f"`{usual}`{place} is left out of the checks, since {obstacle}.")


def _python(tree: RepositoryFiles, folder: PurePosixPath, text: str) -> Project:
    text = re.sub(r"#.*", "", text)
    has_tests = any(path.match("test_*.py") and path.is_relative_to(folder) for path in tree.files)
    checks = {
        tool: command
        for tool, (command, markers) in _PYTHON_CHECKS.items()
        if _mentions(text, tool)
        or any(tree.has(folder / marker) for marker in markers)
        or (tool == "pytest" and has_tests)
    }
    if "mypy" in checks and re.search(r"^\[tool\.mypy\][^[]*?^(files|packages)\s*=", text, re.M):
        checks["mypy"] = "mypy"
    http_generator = "fastapi" if _mentions(text, "fastapi") else "python-client"
    return Project(folder, "python", ("pydantic", http_generator), checks)


def _typescript(tree: RepositoryFiles, folder: PurePosixPath, text: str) -> Project:
    path = folder / "package.json"
    try:
        package = json.decode(tree.text(path) or "{}", type=dict[str, Any])
    except (DecodeError, RecursionError):
        package = {}
        tree.note(f"{path} is not a JSON object, so its scripts and frameworks are left out.")
    tables = map(package.get, ("scripts", "dependencies", "devDependencies", "peerDependencies"))
    scripts, *dependencies = (table if isinstance(table, dict) else {} for table in tables)
    locks = (
        (place / lock, tool) for place in (folder, *folder.parents) for lock, tool in _NODE_LOCKS.items()
    )
    tool = next((tool for lock, tool in locks if tree.has(lock)), "npm")
    checks = {}
    if tree.has(folder / "tsconfig.json") and not scripts.keys() & _SCRIPTS[:2]:
        # A tsconfig.json of references alone has nothing to check without -b.
        checks["tsc"] = "npx --no-install tsc " + ("-b" if '"references"' in text else "--noEmit")
    for name in _SCRIPTS:
        if name in scripts and not re.search(r"no test specified|--watch|--fix|--write", str(scripts[name])):
            checks[name] = f"{tool} run {name}"
    extras = [
        generator
        for name, generator in _GENERATOR_FOR_PACKAGE.items()
        if any(name in each for each in dependencies)
    ]
    harmless = ("", *(f"npm run {name}" for name in checks))
    alone = tuple(name for name in checks if tool == "npm" and scripts.get(f"pre{name}", "") in harmless)
    return Project(folder, "typescript", ("typescript", "fetch", *extras), checks, alone)


def _kotlin(tree: RepositoryFiles, folder: PurePosixPath, text: str) -> Project:
    """Describe a Gradle or Maven project. One that is only Java gets checks, but no generators."""
    if tree.has(folder / "pom.xml"):
        checks = {
            "maven": "./mvnw --batch-mode verify" if tree.has(folder / "mvnw") else "mvn --batch-mode verify"
        }
    elif tree.has(folder / "gradlew") or not tree.has(PurePosixPath("gradlew")):
        checks = {"gradle": "./gradlew check" if tree.has(folder / "gradlew") else "gradle check"}
    else:
        checks = {"gradle": "../" * len(folder.parts) + "gradlew check"}
    is_kotlin = "kotlin" in text or any(path.suffix == ".kt" for path in tree.files)
    generators = ("kotlin", "kotlin-spring") if "spring" in text else ("kotlin",)
    return Project(folder, "kotlin", generators if is_kotlin else (), checks if text else {})


def _root_checks(tree: RepositoryFiles) -> Iterator[tuple[str, str]]:
    yield from (check for marker, check in _OTHER_CHECKS.items() if tree.has(PurePosixPath(marker)))
    makefile = "\n".join(tree.text(PurePosixPath(name)) for name in ("GNUmakefile", "Makefile"))
    for target in _SCRIPTS:
        if re.search(rf"^{target}[ \t]*:(?!=)", makefile, re.M):
            yield f"make-{target}", f"make {target}"


def _mentions(text: str, package: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){package}(?!\w)", text, re.I))
