"""The worker, which loads Retinue's own code, confines itself, and only then reads the job."""

import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, NoReturn

from msgspec import json, msgpack

import retinue.codegen as codegen
from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.failures import failure
from retinue.codegen.engine.manifest import Artifacts, Manifest
from retinue.codegen.engine.pipeline import to_artifacts
from retinue.codegen.engine.projection import Generator
from retinue.codegen.generators.registry import STOCK, load_generator
from retinue.codegen.runner import limits
from retinue.codegen.runner.jobs import Convert, Generate, Inspect, Job, Listing, Task
from retinue.codegen.runner.snapshots import snapshot_taker
from retinue.system.confinement import confine, die_with

# Python's extension modules are linked against these.
_SHARED_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache")


def serve(host: int, generators: list[str], plugins: str) -> NoReturn:
    """Do one job and exit. `host` is the parent's process id, and `plugins` a folder of plugins or empty."""
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    os.chdir("/")
    requests, replies = open(0, "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)  # so that a stray `print` cannot spoil the reply
    die_with(host)
    _allow_deep_recursion()
    for name in set(generators).intersection(STOCK):
        load_generator(name)
    confinement = confine(
        _readable_paths(plugins), cpu_seconds=limits.WORKER_SECONDS, memory_bytes=limits.WORKER_MEMORY_BYTES
    )
    _send(replies, confinement)
    try:
        job = msgpack.decode(_receive(requests), type=Job)
        files = {name: _receive(requests) for name in job.names}
        sources = Sources(job.root, files, job.failures, job.overlays, documents=job.documents)
        if plugins and not isinstance(job.task, Convert):
            from retinue.codegen.runner.plugins import PluginLoader

            is_confined = bool(confinement.get("landlock") and confinement.get("seccomp"))
            loader = PluginLoader(plugins, job.task.installed, may_run=is_confined or job.trusted)
            if isinstance(job.task, Inspect):
                artifacts = _inspect(job.task, loader.load)
            else:
                artifacts = _overlaid(partial(loader.generate, job.task), sources)
            repeatable = loader.is_self_contained()
        else:
            artifacts, repeatable = _overlaid(partial(_perform, job.task), sources), True
        _send(replies, (artifacts, repeatable))
    except MemoryError:
        os.write(2, b"\nit ran out of memory.")
        os._exit(1)
    except Exception as error:
        os.write(2, f"\n{error!r:.{limits.SHOWN_CHARACTERS}}".encode(errors="replace"))
        os._exit(1)
    os._exit(0)  # freeing a large document takes longer than writing its code


def _overlaid(perform: Callable[[Sources], Artifacts], sources: Sources) -> Artifacts:
    if not sources.overlays:
        return perform(sources)
    from retinue.codegen.runner.overlays import with_overlays

    return with_overlays(perform, sources)


def _perform(task: Task, sources: Sources) -> Artifacts:
    if isinstance(task, Generate):
        generators = [load_generator(name) for name in task.generators]
        return to_artifacts(sources, task.settings, generators, snapshot_taker(task, generators))
    if isinstance(task, Inspect):
        return _inspect(task, load_generator)
    from retinue.codegen.document.bundle.convert import convert, dump

    try:
        document, issues = convert(sources)
        return Artifacts({"": dump(document, task.as_yaml)}, Manifest(issues=issues))
    except DocumentError as error:
        return Artifacts({}, Manifest(issues=[error.issue], aborted=True))


def _inspect(task: Inspect, load: Callable[[str], Generator]) -> Artifacts:
    """Describe the task's generators. This happens here because only a worker may import them."""
    return Artifacts({"": json.encode([_listing(name, load) for name in task.generators])}, Manifest())


def _listing(name: str, load: Callable[[str], Generator]) -> Listing:
    try:
        generator = load(name)
        return Listing(
            name=name,
            version=str(generator.info.version),
            peers=tuple(peer.info.name for peer in generator.peers),
            options=_json_schema(generator.options),
            model_enrichment=_json_schema(generator.model_enrichment),
            operation_enrichment=_json_schema(generator.operation_enrichment),
        )
    except (Exception, SystemExit) as error:
        return Listing(name=name, error=failure(error)[1])


def _json_schema(setting_type: type | None) -> dict[str, Any] | None:
    return json.schema(setting_type) if setting_type else None


def _readable_paths(plugins: str) -> list[str]:
    own = os.path.dirname(codegen.__path__[0])
    # In a checkout, the folder around Retinue holds other things too.
    libraries = [path for path in sys.path if path != os.path.dirname(own) or path in sys.argv[5:]]
    return [
        own,
        *filter(None, [plugins]),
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
