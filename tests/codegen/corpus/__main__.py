"""`make corpus`, or `python -m tests.codegen.corpus --help`."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import msgspec
import pytest

from tests.codegen.corpus.report import causes, judge
from tests.codegen.corpus.trial import SECONDS, Bench, Result, documents
from tests.support.node import node_modules

RESULTS = Path(__file__).resolve().parents[3] / ".cache" / "corpus.jsonl"


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("words", nargs=-1)
@click.option("--every", type=click.IntRange(1), default=1, help="Take every Nth document, in order of size.")
@click.option("--under", type=float, help="Take only documents of fewer megabytes.")
@click.option("--resume", is_flag=True, help="Keep the results so far, and try the other documents.")
@click.option("--retry", is_flag=True, help="Resume, and try again those that failed or lost items.")
@click.option("--report", is_flag=True, help="Only report the results so far.")
@click.option("--jobs", type=click.IntRange(1), default=2, help="Documents at a time.")
@click.option("--seconds", type=click.IntRange(1), default=SECONDS, help="The limit for each step.")
@click.option("--results", "file", type=click.Path(path_type=Path), default=RESULTS, help="A line each.")
def main(words, every, under, resume, retry, report, jobs, seconds, file):
    """Generate and load the public documents, or those with one of WORDS in their path.

    Exits 1 when a target is missed or a document has not been tried.
    """
    try:
        chosen = _choose(words, under)[::every]
    except pytest.skip.Exception as missing:
        sys.exit(f"error: {missing}")
    file.parent.mkdir(parents=True, exist_ok=True)
    known = _read(file) if file.exists() and (resume or retry or report) else {}
    waiting = [x for x in chosen if x not in known or (retry and (known[x].faults or known[x].pruned))]
    if not report:
        file.write_bytes(msgspec.json.Encoder().encode_lines(known.values()))
        _attempt_all(waiting, file, jobs, seconds)
        known = _read(file)
    if not (results := [known[document] for document in chosen if document in known]):
        sys.exit("error: no document was tried")
    verdicts = judge(results) | {f"{len(results):,} of {len(chosen):,} tried": len(results) == len(chosen)}
    for line in [
        *causes((result.document, remark) for result in results for remark in result.remarks),
        "",
        *causes((result.document, fault) for result in results for fault in result.faults),
        "",
        *(f"{'met' if met else 'MISSED'}: {sentence}" for sentence, met in verdicts.items()),
    ]:
        click.echo(line)
    sys.exit(not all(verdicts.values()))


def _choose(words, megabytes):
    named = [document for document in documents() if not words or any(word in document for word in words)]
    modules = node_modules()
    return [x for x in named if megabytes is None or (modules / x).stat().st_size < megabytes * 1e6]


def _read(file):
    """A later line replaces an earlier one, and a line that was cut short is left out."""
    results = (msgspec.json.decode(line, type=Result) for line in file.read_bytes().split(b"\n")[:-1])
    return {result.document: result for result in results}


def _attempt_all(waiting, file, jobs, seconds):
    queue, stopping = enumerate(waiting, 1), threading.Event()

    def work():
        bench = Bench(seconds)
        try:
            for number, document in queue:
                result = bench.attempt(document)
                if stopping.is_set():
                    return
                with file.open("ab", buffering=0) as lines:
                    lines.write(msgspec.json.encode(result) + b"\n")
                if result.faults or number % 100 == 0:
                    said = [
                        f"{fault.step}: {' '.join(fault.message.split())[:160]}" for fault in result.faults
                    ]
                    click.echo(" ".join([f"{number}/{len(waiting)}", document, *said]), err=True)
        finally:
            bench.close()

    with ThreadPoolExecutor(jobs) as pool:
        try:
            for job in [pool.submit(work) for _ in range(jobs)]:
                job.result()
        except KeyboardInterrupt:
            click.echo("Stopping. --resume goes on from here.", err=True)
        finally:
            stopping.set()


if __name__ == "__main__":
    main(prog_name="python -m tests.codegen.corpus")
