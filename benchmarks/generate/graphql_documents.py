"""Types and typed documents for 50 operations on GitHub's GraphQL schema."""

import json
import re
from functools import partial
from pathlib import Path

from benchmarks.folders import CHECKOUT
from benchmarks.generate import operations
from benchmarks.generate.peers import OUTPUT, Generator
from benchmarks.generate.suite import cold, each, wall
from benchmarks.installs import install_packages, install_retinue
from benchmarks.measure import interleave
from benchmarks.report import RETINUE, Table, Target, lead

_PLUGINS = ["typescript-operations", "typed-document-node"]
_PACKAGES = ["@octokit/graphql-schema", "graphql", *(f"@graphql-codegen/{x}" for x in ["cli", *_PLUGINS])]
_DOCUMENT = re.compile(r"^export const \w+Document\b", re.MULTILINE)


def codegen_settings(schema: Path, output: str) -> dict[str, object]:
    """Without `assumeValid`, graphql-js refuses GitHub's schema for its deprecations."""
    generates = {output: {"plugins": _PLUGINS}}
    return {
        "schema": str(schema),
        "documents": "*.graphql",
        "config": {"assumeValid": True},
        "generates": generates,
    }


def run(scratch: Path, *, quick: bool) -> Table:
    pins = json.loads((CHECKOUT / "tests/node/package.json").read_text())["devDependencies"]
    modules = install_packages("graphql-codegen", {x: pins[x] for x in _PACKAGES} | {"node": "24.24.0"})
    schema, number = modules / "@octokit/graphql-schema/schema.graphql", 5 if quick else 50
    files = operations.documents(schema.read_text(), number)
    ours = [install_retinue() / "retinue", "generate", schema, "--documents", "*.graphql", "--no-cache"]
    settings = json.dumps(codegen_settings(schema, f"{OUTPUT}/graphql.ts"))
    # It looks for its plugins from the current folder.
    theirs: list[str | Path] = ["/usr/bin/env", f"NODE_PATH={modules}", modules / "node/bin/node"]
    theirs += [modules / ".bin/graphql-codegen", "--errors-only"]
    contenders = [
        Generator(RETINUE, [*ours, "-g", "typed-document-node", "-o", OUTPUT], _DOCUMENT, number, files),
        Generator("graphql-codegen", theirs, _DOCUMENT, number, files | {"codegen.json": settings}),
    ]
    actions = {one.name: partial(cold, one.run, scratch) for one in contenders}
    for action in actions.values():
        action()  # to warm up
    runs = interleave("GraphQL documents", actions, 1 if quick else 5)
    rows = [
        lead("Wall time, s", wall(runs), Target(least=5)),
        lead("CPU, s", each(runs, lambda process: process.cpu_seconds)),
    ]
    note = f"{number} seeded operations. Peer: graphql-codegen {pins['@graphql-codegen/cli']}, "
    note += f"with {' and '.join(_PLUGINS)}."
    return Table("`typed-document-node` on GitHub's GraphQL schema", rows, note)
