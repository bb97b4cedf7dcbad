"""`retinue serve`: many watchers across a crash, and generations from the cache."""

import http.client
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from statistics import median

from benchmarks import BenchmarkError
from benchmarks.installs import install_retinue
from benchmarks.report import RETINUE, Result, Row, Table, Target, tell
from retinue.ledger.reader import LedgerReader
from tests.support.model_requests import Received
from tests.support.model_server import ModelServer, call, say
from tests.support.model_steps import Turn
from tests.support.project import Project
from tests.support.serving import Served
from tests.support.waiting import wait_until

_RUNS, _WATCHERS_EACH, _MODEL_SECONDS = 50, 4, 0.5
_CONNECTIONS = 4
_GENERATORS = (["zod"], ["typescript", "zod", "fetch"])


def run(scratch: Path, *, quick: bool) -> Table:
    program, steps = install_retinue("server") / "retinue", 4 if quick else 20

    def reply(request: Received) -> Turn:
        time.sleep(_MODEL_SECONDS)
        path = f"{request.prompts[0]}-{request.turn}"
        return call("write", path=path, content="x") if request.turn < steps else say("Done.")

    with ModelServer(reply, record=False) as model:
        flags = ("--concurrency", str(_RUNS), "--rate", "100000")
        (project := Project(scratch, model)).program = program
        with Served(project, *flags) as served:
            rows, note = _watch(served, steps)
            document = served.get("/openapi.json")
            rows += [_cached(served, document, each, 1 if quick else 5) for each in _GENERATORS]
    operations, models = sum(map(len, document["paths"].values())), len(document["components"]["schemas"])
    return Table(
        "`retinue serve`", rows, f"{note} The schema has {operations} operations and {models} models."
    )


def _watch(served: Served, steps: int) -> tuple[list[Row], str]:
    tell(f"Watching {_RUNS} runs across a kill")
    with (
        ThreadPoolExecutor(_RUNS * _WATCHERS_EACH) as pool,
        closing(LedgerReader(served.project.state)) as ledger,
    ):
        runs, watchers = [], []
        for number in range(_RUNS):
            runs.append(served.post("/runs", 202, agent="coder", prompt=f"r{number}", allow=["write"])["id"])
            watchers += [(runs[-1], pool.submit(_follow, served, runs[-1])) for _ in range(_WATCHERS_EACH)]
        wait_until(lambda: ledger.stored_run(runs[-1]).usage.tool_calls >= steps // 4)
        under_way = sum(ledger.stored_run(each).state == "running" for each in runs)
        served.kill()
        served.start()
        seen = [(each, watcher.result()) for each, watcher in watchers]
        if unfinished := [each for each in map(ledger.run, runs) if each.state != "completed"]:
            raise BenchmarkError(f"A run did not complete: {unfinished[0]}")
        record = {each: [(event.seq, event.type) for event in ledger.events(each)] for each in runs}
    wrong = sum([(event["seq"], event["type"]) for _, event in got] != record[each] for each, got in seen)
    delays = [
        1000 * (at - datetime.fromisoformat(event["at"]).timestamp()) for _, got in seen for at, event in got
    ]
    rows = [
        Row(
            f"Of {len(seen)} watchers, those with an event lost, doubled or out of order",
            {},
            Result(wrong, ""),
            Target(most=0),
        ),
        Row("From an event to its watcher, the restart included, ms", {RETINUE: delays}),
    ]
    return rows, f"{under_way} runs were under way at the kill, and all {_RUNS} completed."


def _follow(served: Served, run: str) -> list[tuple[float, dict[str, object]]]:
    """As an EventSource does: it connects again with the last id, until it is told 204."""
    got: list[tuple[float, dict[str, object]]] = []
    while True:
        headers = {
            "Authorization": f"Bearer {served.secret}",
            "Last-Event-ID": str(got[-1][1]["seq"] if got else 0),
        }
        with suppress(OSError, http.client.HTTPException), closing(_connection(served)) as connection:
            connection.request("GET", f"/runs/{run}/events", headers=headers)
            if (response := connection.getresponse()).status == 204:
                return got
            if response.status != 200:
                raise BenchmarkError(f"A watcher got {response.status}: {response.read()!r}")
            got.extend(
                (time.time(), json.loads(x[6:])) for x in response if x[:6] == b"data: " and x[-1:] == b"\n"
            )
        time.sleep(0.2)


def _cached(served: Served, document: object, generators: list[str], repeats: int) -> Row:
    tell(f"Measuring cached generations of {', '.join(generators)}")
    order = {"schema": json.dumps(document), "generators": generators}
    size, body = len(json.dumps(served.post("/artifacts", **order))), json.dumps(order).encode()
    headers = {"Authorization": f"Bearer {served.secret}", "Content-Type": "application/json"}

    def generate(connection: http.client.HTTPConnection) -> None:
        connection.request("POST", "/artifacts", body, headers)
        if (response := connection.getresponse()).status != 200 or b'"cached":true' not in response.read():
            raise BenchmarkError(f"A generation got {response.status}, or was not cached.")

    def look(connection: http.client.HTTPConnection) -> None:
        connection.request("GET", "/healthz")
        connection.getresponse().read()

    pairs = [(_rate(served, generate), _rate(served, look)) for _ in range(repeats)]
    rates, floor = map(list, zip(*pairs, strict=True))
    label = f"Cached `POST /artifacts`, {' + '.join(generators)} ({size / 1000:.0f} KB), a second"
    return Row(label, {RETINUE: rates, "`/healthz`": floor}, Result(median(rates), "/s"), Target(least=200))


def _rate(served: Served, request: Callable[[http.client.HTTPConnection], None]) -> float:
    def keep_asking() -> int:
        count = 0
        with closing(_connection(served)) as connection:
            while time.monotonic() < started + 2:
                request(connection)
                count += 1
        return count

    started = time.monotonic()
    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        total = sum(each.result() for each in [pool.submit(keep_asking) for _ in range(_CONNECTIONS)])
    return total / (time.monotonic() - started)


def _connection(served: Served) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", served.port, timeout=120)
