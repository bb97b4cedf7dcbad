"""Inside the worker: load Retinue's own code, give up every right, and only then look at the job."""

import os
import resource
import sys
from contextlib import suppress
from typing import BinaryIO, NoReturn

from msgspec import msgpack

import retinue.codegen as codegen
from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.manifest import Artifacts, Manifest
from retinue.codegen.engine.pipeline import to_artifacts
from retinue.codegen.generators.registry import STOCK, load_generator
from retinue.codegen.runner import limits
from retinue.codegen.runner.inspection import inspect
from retinue.codegen.runner.jobs import Convert, Generate, Inspect, Job, Task
from retinue.codegen.runner.snapshots import snapshot_taker
from retinue.system.confinement import confine, die_with

# Python's extension modules are linked against these.
_SHARED_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache")


def serve(host: int, generators: list[str], guests: str) -> NoReturn:
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    os.chdir("/")
    requests, replies = open(0, "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # so that a stray `print` cannot spoil the reply
    die_with(host)
    _allow_deep_recursion()
    for name in set(generators).intersection(STOCK):
        load_generator(name)
    confinement = confine(
        _readable(guests), cpu_seconds=limits.WORKER_SECONDS, memory_bytes=limits.WORKER_MEMORY_BYTES
    )
    _send(replies, confinement)
    try:
        job = msgpack.decode(_receive(requests), type=Job)
        sources = Sources(job.root, {name: _receive(requests) for name in job.names}, job.failures)
        if guests and not isinstance(job.task, Convert):
            from retinue.codegen.runner.plugins import Guests

            is_confined = bool(confinement.get("landlock") and confinement.get("seccomp"))
            hosted = Guests(guests, job.task.installed, may_run=is_confined or job.trusted)
            if isinstance(job.task, Inspect):
                artifacts = inspect(job.task, hosted.load)
            else:
                artifacts = hosted.generate(job.task, sources)
            repeatable = hosted.is_self_contained()
        else:
            artifacts, repeatable = _perform(job.task, sources), True
        _send(replies, (artifacts, repeatable))
    except MemoryError:
        os.write(2, b"\nit ran out of memory.")
        os._exit(1)
    except Exception as error:
        os.write(2, f"\n{error!r:.{limits.SHOWN_CHARACTERS}}".encode(errors="replace"))
        os._exit(1)
    os._exit(0)  # freeing a large document takes longer than writing its code


def _perform(task: Task, sources: Sources) -> Artifacts:
    if isinstance(task, Generate):
        generators = [load_generator(name) for name in task.generators]
        return to_artifacts(sources, task.settings, generators, snapshot_taker(task, generators))
    if isinstance(task, Inspect):
        return inspect(task, load_generator)
    from retinue.codegen.document.bundle.convert import convert, dump

    try:
        document, issues = convert(sources)
        return Artifacts({"": dump(document, task.as_yaml)}, Manifest(issues=issues))
    except DocumentError as error:
        return Artifacts({}, Manifest(issues=[error.issue], aborted=True))


def _readable(guests: str) -> list[str]:
    own = os.path.dirname(codegen.__path__[0])
    # In a checkout, the folder around Retinue holds other things too.
    libraries = [path for path in sys.path if path != os.path.dirname(own) or path in sys.argv[5:]]
    return [
        own,
        *filter(None, [guests]),
        *libraries,
        os.path.join(sys.base_prefix, "lib"),
        *_SHARED_LIBRARIES,
    ]


def _allow_deep_recursion() -> None:
    sys.setrecursionlimit(limits.WORKER_RECURSION)
    with suppress(ValueError, OSError):
        ceiling = resource.getrlimit(resource.RLIMIT_STACK)[1]
        size = limits.WORKER_STACK_BYTES
        resource.setrlimit(resource.RLIMIT_STACK, (size if ceiling < 0 else min(size, ceiling), ceiling))


def _receive(requests: BinaryIO) -> bytes:
    return requests.read(int.from_bytes(requests.read(8)))


def _send(replies: BinaryIO, value: object) -> None:
    message = msgpack.encode(value)
    replies.write(len(message).to_bytes(8))
    replies.write(message)
    replies.flush()
