"""What a generated client costs its callers."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import BenchmarkError
from benchmarks.folders import CHECKOUT
from benchmarks.generate import peers
from benchmarks.installs import install_packages, install_peer
from benchmarks.measure import interleave, measure
from benchmarks.report import RETINUE, Row, Table, Target, lead
from tests.support.chat_api import document, serve_chat_api

_CALLER = Path(__file__).with_name("caller.py")
_FLOOR = "httpx2 alone"
_ENTRIES = {
    RETINUE: (
        'import { configure, retrieveFile } from "./gen/fetch/index.js";'
        'configure({ baseUrl: "/v1", auth: { ApiKeyAuth: "key" } });'
    ),
    "hey-api": (
        'import { retrieveFile } from "./gen/index.js"; import { client } from "./gen/client.gen.js";'
        'client.setConfig({ baseUrl: "/v1", auth: "key" });'
    ),
}


def run(scratch: Path, *, quick: bool) -> Table:
    if given := os.environ.get("OPENAI_SCHEMA"):
        schema = Path(given).resolve()
    else:
        (schema := scratch / "chat.json").write_text(json.dumps(document()))
    source = peers.Document.read(schema)
    pin = (CHECKOUT / "tests/environments/openai.txt").read_text().split()[-1]
    rows = [*_python(scratch / "python", source, pin, quick), _bundle(scratch, source)]
    note = f"The document has {source.operations} operations. The official SDK is {pin.replace('==', ' ')}."
    return Table("Generated clients", rows, note)


def _generate(command: Sequence[str | Path], folder: Path) -> None:
    (folder / "home").mkdir(parents=True, exist_ok=True)
    measure(command, cwd=folder, home=folder / "home")


def _python(folder: Path, source: peers.Document, pin: str, quick: bool) -> list[Row]:
    # One environment serves both, so they have the same pydantic and httpx2.
    python = install_peer("openai", pin) / "python"
    _generate(peers.retinue("python-client", source).command, folder)
    measure([python, "-m", "compileall", "-q", peers.OUTPUT], cwd=folder, home=folder / "home")
    with serve_chat_api(words=100 if quick else 5000) as server:

        def call(client: str) -> dict[str, object]:
            command = [python, _CALLER, client, server.url, str(20 if quick else 500)]
            done = measure(command, cwd=folder, home=folder / "home", variables={"PYTHONPATH": str(folder)})
            return dict(json.loads(done.stdout))

        clients = {RETINUE: "generated", "openai": "official", _FLOOR: "untyped"}
        callers = {name: partial(call, client) for name, client in clients.items()}
        if len({str(caller()["read"]) for caller in callers.values()}) > 1:
            raise BenchmarkError("The clients read different answers.")
        runs = interleave("the Python clients", callers, 1 if quick else 7)

    def row(label: str, figure: str, scale: float, least: float) -> Row:
        samples = {name: [float(str(one[figure])) * scale for one in done] for name, done in runs.items()}
        floor = samples.pop(_FLOOR)
        return replace(lead(label, samples, Target(least=least)), samples=samples | {_FLOOR: floor})

    return [
        row("Python: import and first call, ms", "first", 1e3, 3),
        row("Python: CPU for a call, ms", "call", 1e3, 3),
        row("Python: CPU for a streamed event, µs", "event", 1e6, 2),
    ]


def _bundle(scratch: Path, source: peers.Document) -> Row:
    pins = json.loads((CHECKOUT / "tests/node/package.json").read_text())["devDependencies"]
    esbuild = install_packages("esbuild", {"esbuild": pins["esbuild"]}) / ".bin/esbuild"
    generators = {RETINUE: peers.retinue("fetch", source), "hey-api": peers.client_peer(source)}
    sizes = {}
    for name, generator in generators.items():
        (folder := scratch / name).mkdir()
        for file, text in generator.settings.items():
            (folder / file).write_text(text)
        _generate(generator.command, folder)
        (folder / "entry.ts").write_text(f'{_ENTRIES[name]}retrieveFile({{ path: {{ file_id: "1" }} }});')
        bundle = measure(
            [esbuild, "entry.ts", "--bundle", "--minify", "--format=esm"], cwd=folder, home=folder
        )
        sizes[name] = [len(bundle.stdout.encode()) / 1000]
    return lead("A browser's bundle for one operation, KB", sizes, Target(least=2))
