"""The output as an npm package of ES modules and declarations, which `tsc` builds."""

import re

from msgspec import json

from retinue.codegen.document.issues import DocumentError
from retinue.codegen.engine.packaging import PackageContents, refusal
from retinue.codegen.engine.settings import Package
from retinue.codegen.lang import libraries

# Python's tools build into `dist`, and publish all that they find there.
_BUILT = "dist-js"
_SOURCES = (".ts", ".tsx")
_NAME = re.compile(r"(?=.{1,214}$)(?:@[a-z0-9][a-z0-9._-]*/)?[a-z0-9][a-z0-9._-]*")
_NUMBER = "(?:0|[1-9][0-9]{0,14})"
_LABEL = f"(?:{_NUMBER}|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_VERSION = re.compile(
    rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_LABEL}(?:\.{_LABEL})*)?(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?"
)
_RANGE = re.compile(r"[\^~<>=*0-9][0-9A-Za-z.+*^~<>=| -]*")
# An import of one of these finds Node's own module. npm refuses the last two.
_TAKEN = frozenset(
    """assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns
    domain events fs http http2 https inspector module net os path perf_hooks process punycode querystring
    readline repl stream string_decoder sys timers tls trace_events tty url util v8 vm wasi worker_threads
    zlib favicon.ico node_modules""".split()  # noqa: SIM905
)


class NpmPackager:
    title = "TypeScript"
    registry = "npm"
    folder = ""

    def __init__(self, package: Package) -> None:
        self._package = package
        self.module = package.npm_name or package.name
        self._check()

    def files(self, contents: PackageContents) -> dict[str, str]:
        sources = [path for path in contents.paths if path.endswith(_SOURCES)]
        options = {
            "target": "es2022",
            "module": "nodenext",
            "jsx": "react-jsx",
            "strict": True,
            "declaration": True,
            "skipLibCheck": True,
            "types": [],
            "rootDir": ".",
            "outDir": _BUILT,
        }
        included = sorted({path.partition("/")[0] for path in sources})
        return {
            "package.json": _formatted(self._manifest(contents)),
            "tsconfig.json": _formatted({"compilerOptions": options, "include": included}),
        }

    def installation(self, contents: PackageContents) -> str:
        modules = ", ".join(f"`{self.module}/{folder}`" for folder in contents.folders)
        text = f"```sh\nnpm install {self.module}\n```\n\nIt has {modules}."
        if contents.main:
            text += f" `{self.module}` alone is `{self.module}/{contents.main}`."
        if peers := [f"`{one.name}`" for one in contents.libraries if one.kind == "peer"]:
            text += f" Install {', '.join(peers)} yourself, for the parts that import them."
        return text

    def _manifest(self, contents: PackageContents) -> dict[str, object]:
        package = self._package
        assets = [path for path in contents.paths if not path.endswith(_SOURCES)]
        main = _entry(contents.main) if contents.main else {}
        exports = {
            **({".": main} if main else {}),
            **{f"./{folder}": _entry(folder) for folder in contents.folders},
            **{f"./{path}": f"./{path}" for path in (*assets, "package.json")},
        }
        needed, peers, tools = (
            self._versions(contents, kind) for kind in ("dependency", "peer", "development")
        )
        manifest = {
            "name": self.module,
            "version": package.version,
            "description": contents.description,
            "license": package.license,
            "repository": package.repository and {"type": "git", "url": package.repository},
            "type": "module",
            "sideEffects": [f"./{path}" for path in assets if path.endswith(".css")] or False,
            "main": main.get("default"),
            "types": main.get("types"),
            "exports": exports,
            "files": [_BUILT, *assets],
            "engines": {"node": libraries.NODE_VERSIONS},
            "scripts": {
                # `tsc` would leave the files of an operation that is gone.
                "build": f"node -e \"fs.rmSync('{_BUILT}', {{ recursive: true, force: true }})\" && tsc",
                "prepack": "npm run build",
            },
            "dependencies": self._with_own(needed, contents),
            "peerDependencies": peers,
            "peerDependenciesMeta": {name: {"optional": True} for name in peers},
            "devDependencies": dict(sorted((peers | tools).items())),
        }
        return {key: value for key, value in manifest.items() if value or value is False}

    def _versions(self, contents: PackageContents, kind: str) -> dict[str, str]:
        given = self._package.npm_dependencies
        known = (libraries.TYPESCRIPT_COMPILER, *contents.libraries)
        return {one.name: given.get(one.name, one.versions) for one in known if one.kind == kind}

    def _with_own(self, needed: dict[str, str], contents: PackageContents) -> dict[str, str]:
        """Add the user's libraries, which must provide the rest of what the package imports."""
        known = {one.name for one in (libraries.TYPESCRIPT_COMPILER, *contents.libraries)}
        given = {name: text for name, text in self._package.npm_dependencies.items() if name not in known}
        if self.module in known or self.module in given:
            raise DocumentError(
                "", f"The package cannot be named `{self.module}`: it depends on that library."
            )
        for module in contents.unknown:
            if module.startswith("../"):
                hint = "Move that file into the output folder, or into a library."
                raise DocumentError("", f"The package cannot import `{module}`, which is outside it. {hint}")
            is_provided = any(f"{module}/".startswith(f"{name}/") for name in given)
            if not (is_provided or module.startswith(("./", "node:"))):
                hint = 'Name its library in `package.npm_dependencies`, as in { name = "^1.0.0" }.'
                raise DocumentError(
                    "", f"The package imports `{module}`, which it does not depend on. {hint}"
                )
        return dict(sorted((needed | given).items()))

    def _check(self) -> None:
        package, key = self._package, "npm_name" if self._package.npm_name else "name"
        if not _NAME.fullmatch(self.module):
            rule = "up to 214 lower-case letters, digits, `-`, `_` and `.`, such as shop or @acme/shop"
            raise refusal(key, self.module, f"An npm package's name has {rule}.")
        if self.module in _TAKEN:
            raise refusal(key, self.module, "Node or npm uses that name. Add a scope, as in @acme/shop.")
        if not _VERSION.fullmatch(package.version):
            raise refusal(
                "version", package.version, "npm needs a version such as 1.2.0 or 1.2.0-beta.1 (semver)."
            )
        for name, text in package.npm_dependencies.items():
            if not (_NAME.fullmatch(name.lower()) and _RANGE.fullmatch(text)):
                rule = 'Each key is a library\'s name, and its value is like "^1.2.0".'
                raise refusal("npm_dependencies", f"{name} = {text}", rule)


def _entry(folder: str) -> dict[str, str]:
    """Return a folder's export. With `default` in place of `import`, Node's `require` finds it too."""
    return {"types": f"./{_BUILT}/{folder}/index.d.ts", "default": f"./{_BUILT}/{folder}/index.js"}


def _formatted(value: object) -> str:
    return json.format(json.encode(value), indent=2).decode() + "\n"
