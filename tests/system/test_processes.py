import asyncio
import os
import signal
import subprocess
import sys
import uuid
from contextlib import suppress

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from retinue.core.output import OutputExcerpt
from retinue.system import limits
from retinue.system.processes import Supervised, capture, kill_marked, supervised
from tests.support.waiting import wait_until

# Starts one child of each kind that is hard to kill, prints every pid on one line, and waits for stdin.
FAMILY = """
import os, signal, subprocess, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
def sleeper(**options):
    return subprocess.Popen(["/bin/sleep", "600"], **options).pid
def orphan(**options):
    source, sink = os.pipe()
    if not (middle := os.fork()):
        os.write(sink, b"%d" % sleeper(**options))
        os._exit(0)
    os.waitpid(middle, 0)
    return int(os.read(source, 20))
unmarked_in_its_own_session = sleeper(start_new_session=True, env={})
daemon = orphan(start_new_session=True)
print(os.getpid(), sleeper(), orphan(env={}), daemon, unmarked_in_its_own_session, flush=True)
sys.stdin.read()
signal.pause()
"""


@pytest.fixture
def place(tmp_path, monkeypatch):
    for limit in ("KILL_SECONDS", "EXEC_SECONDS"):  # On a busy machine, dying and starting take longer.
        monkeypatch.setattr(limits, limit, 30)
    return {"cwd": tmp_path, "environment": {"PATH": os.defpath}, "mark": uuid.uuid4().hex}


def living(pids):
    found = []
    for pid in map(int, pids):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                found.append(pid)
    return found


def shell(script, place, **options):
    return asyncio.run(capture(["sh", "-c", script], **place, **{"seconds": 60, "limit": 1000} | options))


def test_a_program_talks_over_its_pipes_from_a_session_of_its_own(place):
    async def talk():
        async with supervised(["cat"], stdin=subprocess.PIPE, **place) as process:
            process.stdin.write(b"x" * 200_000 + b"\n")
            assert len(await process.stdout.readline()) == 200_001
            assert os.getsid(process.pid) == process.pid
        return process.returncode

    assert asyncio.run(talk()) == -signal.SIGTERM


@pytest.mark.parametrize("cancellations", [0, 1, 2])
def test_the_whole_tree_is_dead_when_the_block_ends(place, cancellations):
    pids = []

    async def use(started):
        async with supervised([sys.executable, "-c", FAMILY], **place) as process:
            pids.extend((await process.stdout.readline()).split())
            assert len(living(pids)) == 5
            started.set()
            if cancellations:
                await asyncio.Future()

    async def drive():
        task = asyncio.create_task(use(started := asyncio.Event()))
        await started.wait()
        for _ in range(cancellations):
            task.cancel()
            await asyncio.sleep(0)
        await asyncio.wait([task])
        assert task.cancelled() == bool(cancellations)
        assert living(pids) == []

    asyncio.run(drive())


def test_a_tree_that_is_slow_to_die_is_no_survivor(place, monkeypatch):
    monkeypatch.setattr(limits, "KILL_SECONDS", 0)
    hoarder = f"ballast = b'x' * 2**26\n{FAMILY}"

    async def use():
        async with supervised([sys.executable, "-c", hoarder], **place) as process:
            pids = (await process.stdout.readline()).split()
        assert (process.survives(), living(pids)) == (False, [])
        await process.wait()

    asyncio.run(use())


@pytest.mark.parametrize("steps", range(1, 8))
def test_cancelling_during_the_start_leaves_nothing(place, steps):
    async def drive():
        task = asyncio.create_task(capture(["sh", "-c", "sleep 600 & wait"], seconds=60, limit=9, **place))
        for _ in range(steps):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    asyncio.run(drive())
    assert kill_marked(place["mark"]) == 0


def test_the_whole_tree_dies_when_the_supervisor_is_killed(place):
    script = f"""
import asyncio, sys
from retinue.system.processes import supervised
async def main():
    async with supervised([sys.executable, "-c", {FAMILY!r}], cwd=".", environment={{}}, mark="m") as process:
        print((await process.stdout.readline()).decode(), end="", flush=True)
        await asyncio.Future()
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as supervisor:
        pids = supervisor.stdout.readline().split()
        pids += [child.pid for child in psutil.Process(supervisor.pid).children()]
        assert len(set(living(pids))) == 6  # with the keeper
        supervisor.kill()
    wait_until(lambda: not living(pids))


def test_ending_one_command_spares_another_of_the_same_run(place):
    async def drive():
        async with supervised(["sleep", "600"], **place) as other:
            await capture(["true"], seconds=60, limit=9, **place)
            assert living([other.pid])

    asyncio.run(drive())


def test_kill_marked_ends_one_runs_leftovers_and_no_others(place):
    def start(argv, run):
        return subprocess.Popen(
            argv, env={"RETINUE_RUN": run}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        )

    run = place["mark"]
    with start([sys.executable, "-c", FAMILY], run) as family, start(["/bin/cat"], run + "2") as other:
        pids = family.stdout.readline().split()
        assert kill_marked(run) == 5
        assert living([*pids, other.pid]) == [other.pid]


def test_kill_marked_spares_its_caller_and_the_callers_ancestors(place):
    code = f"from retinue.system.processes import kill_marked; print(kill_marked({place['mark']!r}))"
    result = subprocess.run(
        ["/bin/sh", "-c", '/bin/sleep 600 & "$@"; echo spared', "sh", sys.executable, "-c", code],
        env={"RETINUE_RUN": place["mark"]},
        capture_output=True,
        start_new_session=True,
    )
    assert result.stdout == b"1\nspared\n"


def test_capture_gives_the_status_and_the_streams_in_order(place):
    result = shell("echo a; echo b >&2; cat; echo $RETINUE_RUN; exit 3", place)
    assert (result.status, result.output.text()) == (3, f"a\nb\n{place['mark']}\n")


def test_capture_can_feed_a_program_and_keep_its_streams_apart(place):
    result = shell("wc -c; echo b >&2", place, feed=b"x" * 500_000, interleave=False)
    assert (result.output.text().strip(), result.errors.text()) == ("500000", "b\n")


def test_a_flood_keeps_its_head_and_tail(place):
    result = shell("echo first; head -c 50000000 /dev/zero; echo last", place, limit=12)
    assert result.output.text() == "first\n\n[49,999,999 bytes omitted]\n\0last\n"


def test_an_endless_flood_stops_at_the_deadline(place, monkeypatch):
    wait, begun = Supervised.wait, place["cwd"] / "begun"
    monkeypatch.setattr(Supervised, "wait", lambda process: wait_until(begun.exists) and wait(process))
    result = shell("yes | head -c 2000; touch begun; yes", place, seconds=0.3)
    assert (result.status, len(result.output.head + result.output.tail)) == (None, 1000)


def test_a_background_child_that_holds_the_pipe_is_killed_not_awaited(place):
    result = shell("sleep 600 & echo $!", place)
    assert (result.status, living([result.output.text()])) == (0, [])


def test_a_missing_program_raises_and_leaks_nothing(place):
    me = psutil.Process()
    before = me.num_fds(), me.children()
    with pytest.raises(FileNotFoundError):
        asyncio.run(capture(["no-such-program"], seconds=60, limit=9, **place))
    assert me.num_fds() <= before[0]
    assert set(me.children()) <= set(before[1])


@given(st.lists(st.binary(max_size=30)), st.integers(2, 60))
def test_an_excerpt_is_the_two_ends_of_its_stream(chunks, limit):
    excerpt, whole = OutputExcerpt(limit), b"".join(chunks)
    for chunk in chunks:
        excerpt.add(chunk)
    assert excerpt.omitted == max(0, len(whole) - limit)
    assert (excerpt.head, excerpt.tail) == (whole[: limit // 2], whole[limit // 2 + excerpt.omitted :])
