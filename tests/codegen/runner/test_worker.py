import json
import os
import resource
import signal
import sys
from contextlib import closing

import psutil
import pytest

from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.settings import EngineSettings
from retinue.codegen.runner.cache import CacheEntry, trim
from retinue.codegen.runner.execution import Result, execute
from retinue.codegen.runner.jobs import Generate
from retinue.codegen.runner.process import WorkerProcess

TASK = Generate(("zod",), EngineSettings())
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def document(**extra):
    schemas = {"Pet": {"type": "string"}}
    content = {"openapi": "3.1.0", "info": {"title": "A", "version": "1"}, "components": {"schemas": schemas}}
    return Sources("api.json", {"api.json": json.dumps(content | extra).encode()})


def complaint(result):
    (issue,) = result.artifacts.manifest.issues
    assert (issue.level, result.artifacts.manifest.aborted, result.artifacts.files) == ("error", True, {})
    return issue.message


@needs_linux
def test_a_worker_is_confined_before_it_sees_its_job_and_holds_nothing_of_its_host(tmp_path):
    with (tmp_path / "held").open("w") as held:
        os.set_inheritable(held.fileno(), True)
        with closing(WorkerProcess(["zod"])) as worker:
            worker.receive()
            with open(f"/proc/{worker.pid}/status") as status:
                assert "Seccomp:\t2" in status.read()
            process = psutil.Process(worker.pid)
            assert (process.environ(), process.open_files(), process.cwd()) == ({}, [], "/")


@pytest.mark.parametrize(
    ("number", "said"), [(signal.SIGTERM, "signal 15."), (signal.SIGSEGV, "too deeply.")]
)
def test_a_worker_that_crashes_gives_an_error(number, said):
    with closing(WorkerProcess()) as worker:
        os.kill(worker.pid, number)
        assert complaint(execute(worker, TASK, document())).endswith(said)


@pytest.mark.parametrize("size", [1, 5_000_000])
def test_a_worker_that_hangs_is_stopped(size):
    with closing(WorkerProcess(seconds=0.2)) as worker:
        os.kill(worker.pid, signal.SIGSTOP)
        assert "did not finish in 0.2 seconds" in complaint(execute(worker, TASK, document(x="x" * size)))
        assert not psutil.pid_exists(worker.pid)


@needs_linux
def test_a_worker_that_runs_out_of_memory_gives_an_error():
    with closing(WorkerProcess(["zod"])) as worker:
        resource.prlimit(worker.pid, resource.RLIMIT_AS, (150 * 2**20,) * 2)
        assert "memory" in complaint(execute(worker, TASK, document(x=[[]] * 4_000_000)))


def test_the_cache_tells_inputs_apart_and_ignores_a_damaged_entry(tmp_path):
    entry, result = CacheEntry(tmp_path, TASK, document()), Result.failure("kept")
    entry.store(result)
    assert CacheEntry(tmp_path, TASK, document()).load() == result
    assert CacheEntry(tmp_path, TASK, document(x=1)).load() is None
    assert CacheEntry(tmp_path, Generate(("zod",), EngineSettings(maps=True)), document()).load() is None
    entry.path.write_bytes(entry.path.read_bytes().replace(b"kept", b"lost"))
    assert entry.load() is None


def test_the_cache_drops_what_was_used_longest_ago(tmp_path):
    for age, name in enumerate("abc"):
        (tmp_path / name).write_bytes(b"12345")
        os.utime(tmp_path / name, (100 - age, 100 - age))
    trim(tmp_path, 10)
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]
