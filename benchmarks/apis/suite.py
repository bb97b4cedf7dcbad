"""`retinue mcp --api` beside FastMCP's `from_openapi`, and the quality of `api_search`."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from benchmarks import BenchmarkError
from benchmarks.apis.client import Listing, list_tools
from benchmarks.apis.finding import percent_found, requests_of
from benchmarks.generate.peers import Document, documents
from benchmarks.installs import install_peer, install_retinue
from benchmarks.measure import interleave, measure
from benchmarks.report import RETINUE, Result, Row, Table, Target, absolute, lead
from retinue.tools.api.catalog import CATALOG_FILE, ApiCatalog

PEER, PIN = "FastMCP", "fastmcp==4.2.10"
_SETTINGS = '[apis.github]\nsource = "openapi.json"\ngenerators = ["tools"]\noutput = "gen"\n'


def run(scratch: Path, *, quick: bool) -> Table:
    document = documents(quick=quick)[0]
    workspace = scratch / "workspace"
    workspace.mkdir()
    shutil.copy(document.path, workspace / "openapi.json")
    (workspace / "retinue.toml").write_text(_SETTINGS)
    warm_home = Path(mkdtemp(dir=scratch))
    contenders: dict[str, Callable[[], Listing]] = {
        "cold": lambda: _ours(workspace, Path(mkdtemp(dir=scratch)), document),
        "warm": partial(_ours, workspace, warm_home, document),
        PEER: partial(_theirs, workspace, Path(mkdtemp(dir=scratch)), document),
    }
    contenders["warm"]()
    contenders[PEER]()
    runs = interleave("listing tools", contenders, 1 if quick else 7)
    seconds = {name: [one.seconds for one in listings] for name, listings in runs.items()}
    sizes = {RETINUE: [runs["cold"][0].size], PEER: [runs[PEER][0].size]}
    rows = [
        lead("Spawn to tool list, cold, s", {RETINUE: seconds["cold"], PEER: seconds[PEER]}, Target(least=4)),
        lead("Spawn to tool list, warm, s", {RETINUE: seconds["warm"], PEER: seconds[PEER]}),
        absolute("Tool list, bytes", sizes, " bytes", Target(most=4000)),
        *([] if quick else _search_rows(scratch, document.path)),
    ]
    note = f"The document has {document.operations:,} operations. Peer: {PIN.replace('==', ' ')}."
    return Table("`retinue mcp --api`", rows, note)


def _ours(workspace: Path, home: Path, document: Document) -> Listing:
    command: list[str | Path] = [install_retinue() / "retinue", "mcp", "--api", "github"]
    listing = list_tools(command, workspace, home, {"RETINUE_TRUST": "1"})
    search = next((tool["description"] for tool in listing.tools if tool["name"] == "api_search"), "")
    if f" {document.operations:,} operations" not in search and len(listing.tools) < document.operations:
        raise BenchmarkError(f"Retinue does not offer all {document.operations:,} operations.")
    return listing


def _theirs(workspace: Path, home: Path, document: Document) -> Listing:
    python = install_peer("fastmcp", PIN) / "python"
    command: list[str | Path] = [python, "-P", Path(__file__).with_name("with_fastmcp.py"), "openapi.json"]
    listing = list_tools(command, workspace, home, {"FASTMCP_CHECK_FOR_UPDATES": "off"})
    if len(listing.tools) != document.operations:
        raise BenchmarkError(f"{PEER} listed {len(listing.tools):,} tools, not {document.operations:,}.")
    return listing


def _search_rows(scratch: Path, github: Path) -> Iterator[Row]:
    directory = github.parents[3] / "openapi-directory/api"
    for name, label, path, target in (
        ("github-tuning", "about GitHub, tuned on", github, Target(least=90)),
        ("github-held-out", "about GitHub, held out", github, None),
        ("stripe", "about Stripe", directory / "stripe.com.json", None),
        ("slack", "about Slack", directory / "slack.com.json", None),
    ):
        command: list[str | Path] = [
            install_retinue() / "retinue",
            "generate",
            path,
            "-g",
            "tools",
            "-o",
            name,
        ]
        measure(command, cwd=scratch, home=Path(mkdtemp(dir=scratch)))
        requests = requests_of(name)
        found = percent_found(ApiCatalog((scratch / name / CATALOG_FILE).read_bytes()).operations, requests)
        label = f"Among the first five, {len(requests)} requests {label}, %"
        yield Row(label, {RETINUE: [found]}, Result(found, "%"), target)
