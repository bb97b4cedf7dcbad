"""Three workers, runs with side effects, and every failure in turn. `make cluster-storm` has 300 runs."""

import json
import random
from collections import Counter
from contextlib import suppress

from tests.support.agents import shell
from tests.support.api import declare, document
from tests.support.model_server import call, say
from tests.support.waiting import wait_until

_RUNS_PER_ROUND = 60


def steps_of(number, marks):
    """An odd run is pinned to its host by its command. An even one can move at any time."""
    first, last = (call("create_note", body={"text": f"{number} {step}"}) for step in ("first", "last"))
    command = shell("coder", f"echo '{number} command' >> {marks}/log")
    return [first, command if number % 2 else call("read", path="README.md"), last, say("Done.")]


def steps_done(asked):
    """A worker that is frozen while it connects says that nothing was sent, and a model then asks again."""
    return sum("Not sent: cannot connect" not in result for result in asked.results)


def test_no_effect_is_repeated_and_no_run_is_lost(cluster, project, api, postgresql, temporal, request):
    count, chance, marks = request.config.getoption("--storm"), random.Random(1), project.home / "marks"
    declare(project, document(api.url))
    project.write(".retinue/agents/clerk.md", "---\ntools: [read, exec]\napis: [notes]\n---\nWork.")
    cluster.push()
    project.server.script = lambda asked: steps_of(int(asked.prompts[0]), marks)[steps_done(asked)]
    # A slow API, so that failures fall between an effect and its result.
    api.respond = lambda handler, _: (api.closing.wait(0.2), handler.send({"text": "Stored."}))
    hosts = [cluster.host(grants=f'writable = ["{marks}"]').work("--concurrency=2") for _ in range(3)]

    def sent():
        return [json.loads(each.body)["text"] for each in api.received]

    with project.reader() as ledger:

        def open_runs():
            return ledger.execute("SELECT holder, host FROM runs WHERE state IN ('queued', 'running')")

        def busy_host(is_movable):
            """One that has such a run, if any has."""
            holders = {holder for holder, host in open_runs() if is_movable == (host is None)}
            return chance.choice([host for host in hosts if host.name in holders] or hosts)

        def kill():
            (host := busy_host(chance.random() < 0.5)).kill()
            host.work("--concurrency=2")

        def freeze():
            """Until others have taken its runs that can move."""
            (host := busy_host(True)).freeze()
            wait_until(lambda: [host.name, None] not in open_runs(), 120)
            host.thaw()

        def restart(server):
            server.crash()
            server.start()

        faults = [kill, freeze, lambda: restart(postgresql), kill, lambda: restart(temporal)]
        faults *= max(1, count // _RUNS_PER_ROUND)
        for number, fault in enumerate(faults):
            numbers = range(number * count // len(faults), (number + 1) * count // len(faults))
            cluster.queue_many("clerk", numbers, "exec", "network", "external")
            # While the API has a request of one of the last of them.
            wait_until(lambda first=numbers[-3]: any(int(text.split()[0]) >= first for text in sent()), 120)
            fault()
        wait_until(lambda: not open_runs(), 120 + count)
        runs = ledger.runs(None, count + 1)

    made = Counter(sent())
    with suppress(FileNotFoundError):
        made.update((marks / "log").read_text().splitlines())
    ends = Counter(str(run.reason) for run in runs)
    fenced = sum(host.said.count("has taken over") for host in hosts)
    print(f"\n{len(faults)} faults, {made.total()} effects, {fenced} claims fenced, ends: {dict(ends)}")
    assert [effect for effect, times in made.items() if times > 1] == []
    assert len(runs) == count and set(ends) <= {"answered", "reconciliation"} and ends["answered"]
    for number in (int(run.title) for run in runs if run.reason == "answered"):
        assert [made[f"{number} {step}"] for step in ("first", "command", "last")] == [1, number % 2, 1]
