"""What a stopwatch does not show: the memory of several processes, what a rerun does, a model's import."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks import BenchmarkError
from benchmarks.generate.peers import OUTPUT, Generator, code_files
from benchmarks.measure import Measurement, measure

_SAMPLE_SECONDS = 0.005
_STARTED = "<a process started>"
_WATCHED = f"""
import runpy, sys
events = {{"subprocess.Popen", "os.posix_spawn", "os.fork", "os.exec", "os.system"}}
sys.addaudithook(lambda event, _: event in events and print({_STARTED!r}, flush=True))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
_IMPORT = f"""
import contextlib, sys, time
started = time.perf_counter()
import {OUTPUT}.models, pydantic
with contextlib.suppress(pydantic.ValidationError):
    pydantic.TypeAdapter(getattr({OUTPUT}.models, sys.argv[1])).validate_python(None)
print(time.perf_counter() - started)
"""


def summed_peak(generator: Generator, folder: Path) -> float:
    """The sum of each process's highest resident memory, in bytes."""
    peaks: dict[int, float] = {}
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(generator.run, folder)
        while not running.done():
            with suppress(psutil.Error):
                for launcher in psutil.Process().children():
                    for process in launcher.children(recursive=True):
                        peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss)
            time.sleep(_SAMPLE_SECONDS)
    # Sampling may miss a peak. That of the largest process is known exactly.
    return running.result().peak_bytes + sum(sorted(peaks.values())[:-1])


def prepare_rerun(generator: Generator, folder: Path) -> None:
    """Generates twice. Raises unless only the first run starts a process and writes code."""
    (folder / "home").mkdir()
    command = [Path(generator.command[0]).with_name("python"), "-c", _WATCHED, *generator.command]

    def starts_process() -> bool:
        return _STARTED in measure(command, cwd=folder, home=folder / "home").stdout

    def stamps() -> dict[Path, int]:
        return {file: file.stat().st_ctime_ns for file in code_files(folder)}

    if not (starts_process() and (before := stamps())):
        raise BenchmarkError("The first run was not seen to start a worker and write code.")
    if starts_process():
        raise BenchmarkError("An unchanged rerun started a process.")
    if stamps() != before:
        raise BenchmarkError("An unchanged rerun wrote code.")


def typical_and_largest(generation: Measurement, document: Path) -> tuple[str, str]:
    """Two models, ranked by the size of their schema with all that it refers to."""
    schemas = json.loads(document.read_bytes())["components"]["schemas"]
    texts = {f"/components/schemas/{name}": json.dumps(schema) for name, schema in schemas.items()}
    references = {
        source: {rest.partition('"')[0] for rest in text.split('"$ref": "#')[1:]} & texts.keys()
        for source, text in texts.items()
    }

    def size(source: str) -> int:
        reached: set[str] = set()
        waiting = {source}
        while waiting:
            reached |= waiting
            waiting = {target for one in waiting for target in references[one]} - reached
        return sum(len(texts[one]) for one in reached)

    mappings = json.loads(generation.stdout)["mappings"]
    ranked = sorted((size(x["source"]), x["definition"]) for x in mappings if x["source"] in texts)
    return ranked[len(ranked) // 2][1], ranked[-1][1]


def import_seconds(python: Path, folder: Path, model: str) -> float:
    """In a new interpreter, until the model has judged a value. Importing pydantic is part of it."""
    return float(measure([python, "-c", _IMPORT, model], cwd=folder, home=folder / "home").stdout)
