"""Running one job in a worker. There is a result even if the worker fails."""

from msgspec import DecodeError, Struct, msgpack

from retinue.codegen.document.issues import Issue
from retinue.codegen.document.sources import Sources
from retinue.codegen.engine.manifest import Artifacts, Manifest
from retinue.codegen.runner.jobs import Confinement, Job, Task
from retinue.codegen.runner.process import WorkerError, WorkerProcess


class Result(Struct, frozen=True):
    artifacts: Artifacts
    confinement: Confinement | None = None
    """How the worker was confined, or None if no worker got as far as the job."""
    repeatable: bool = True
    """Whether the result depends only on what the cache's key covers."""

    @classmethod
    def failure(cls, message: str, confinement: Confinement | None = None) -> "Result":
        return cls(Artifacts({}, Manifest(issues=[Issue("error", "", message)], aborted=True)), confinement)


def execute(worker: WorkerProcess, task: Task, sources: Sources) -> Result:
    submit(worker, task, sources)
    return collect(worker)


def submit(worker: WorkerProcess, task: Task, sources: Sources, *, trusted: bool = False) -> None:
    job = Job(
        task,
        sources.root,
        list(sources.files),
        sources.failures,
        trusted,
        sources.overlays,
        sources.documents,
    )
    worker.send([msgpack.encode(job), *sources.files.values()])


def collect(worker: WorkerProcess) -> Result:
    confinement = None
    try:
        confinement = msgpack.decode(worker.receive(), type=Confinement)
        artifacts, repeatable = msgpack.decode(worker.receive(), type=tuple[Artifacts, bool])
        return Result(artifacts, confinement, repeatable)
    except WorkerError as error:
        return Result.failure(str(error), confinement)
    except (DecodeError, UnicodeError) as error:
        return Result.failure(f"The worker's reply cannot be read: {error}.", confinement)
