"""Running a command's work on each input: checks before, cores or a cluster during, one line after."""

import json
import os
import time
import unicodedata
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from imgclust.cli import console
from imgclust.cli.command import FAILED, UsageError, announce_compiling
from imgclust.cli.inputs import Source
from imgclust.cli.pools import CAN_FORK, Finished, Tasks, absolute, connect, on_cluster, on_forks, on_threads
from imgclust.cli.staging import STDIO, Guard, Staging, exists_message, ignores_case, is_stream
from imgclust.threads import thread_count

_JOBS_PER_FORK = 4  # fewer are not worth a process


class Job(NamedTuple):
    source: Source
    outputs: tuple[Path, ...]  # those known before the work; with all of them there, the job counts as done
    tiled: bool = False  # it hands its own tiles to Dask, so it runs in this process


class Result(NamedTuple):
    summary: str  # what was read, assumed and made
    facts: dict[str, Any]  # the same for --json


class Outcome(NamedTuple):
    status: str  # "done", "skipped" or "failed"
    text: str
    facts: dict[str, Any]


Work = Callable[[Job, Staging, Namespace], Result]


def run_jobs(work: Work, jobs: list[Job], args: Namespace, also_read: Iterable[Path] = ()) -> int:
    """Do and report each job, and return the exit status. `work` is a top-level function, so a cluster can load it."""
    return exit_status(outcomes_of(work, jobs, args, also_read))


def exit_status(outcomes: list[Outcome]) -> int:
    counts = {status: sum(each.status == status for each in outcomes) for status in ("done", "skipped", "failed")}
    if len(outcomes) > 1:
        console.say(", ".join(f"{count} {status}" for status, count in counts.items() if count))
    return FAILED if counts["failed"] else 0


def outcomes_of(work: Work, jobs: list[Job], args: Namespace, also_read: Iterable[Path] = ()) -> list[Outcome]:
    """`run_jobs`, giving each job's outcome in the jobs' order."""
    _refuse_collisions(jobs)
    read = [*also_read, *(path for job in jobs for path in job.source.slices or [job.source.path])]
    guard = Guard.of(read)
    outcomes = {}
    for index, job in enumerate(jobs):
        if outcome := _settle_early(job, args, guard):
            outcomes[index] = _report(job, outcome, args)
    waiting = {index: job for index, job in enumerate(jobs) if index not in outcomes}
    if waiting:
        announce_compiling()
        with closing((_run_on_cluster if args.scheduler else _run_here)(work, waiting, args, guard)) as finished:
            for index, future in console.progress(finished, len(waiting)):
                outcomes[index] = _report(jobs[index], _outcome(future, jobs[index]), args)
    return [outcomes[index] for index in range(len(jobs))]


def _refuse_collisions(jobs: list[Job]) -> None:
    writers: dict[str, dict[str, Job]] = {}  # by the name as macOS and Windows compare it, then as it is
    for job in jobs:
        for output in () if job.source.problem else job.outputs:
            name = os.path.realpath(output)
            alike = writers.setdefault(unicodedata.normalize("NFC", name).casefold(), {})
            other = alike.setdefault(name, job)
            if other is job and len(alike) > 1 and ignores_case(output):
                other = next(iter(alike.values()))
            if other is not job:
                raise ValueError(f"{other.source} and {job.source} would both write {output}; nothing was done")


def _settle_early(job: Job, args: Namespace, guard: Guard) -> Outcome | None:
    """The outcome of a job that need not or cannot start."""
    source = job.source
    files = [output for output in job.outputs if output != STDIO and not is_stream(output)]
    there = [output for output in files if os.path.lexists(output)]
    try:
        if source.problem:
            raise ValueError(source.problem)
        if source.path != STDIO and not source.slices:
            source.path.stat()
        for output in there:
            guard.refuse(output)
        if args.skip_existing and there and there == files and not _has_new_slices(source, files):
            return Outcome("skipped", f"{source}: skipped, its outputs exist", {"outputs": list(map(str, files))})
        if there and not (args.force or args.skip_existing):
            raise ValueError(exists_message(there[0]))
    except (OSError, ValueError) as error:
        return _failure(error, source)
    return None


def _has_new_slices(source: Source, outputs: list[Path]) -> bool:
    """A series may have been still on its way at the last run. It is then made again, and compared."""
    if len(source.slices) < 2:
        return False
    # Unlike the time of its contents, a file's change time shows when it was copied here.
    return max(path.stat().st_ctime for path in source.slices) > min(path.lstat().st_ctime for path in outputs)


def _attempt(work: Work, job: Job, args: Namespace, guard: Guard) -> Outcome:
    start = time.perf_counter()
    try:
        with Staging(args.force, guard) as staging:
            result = work(job, staging, args)
    except Exception as error:
        return _failure(error, job.source)
    facts = {"outputs": list(map(str, staging.drafts)), "seconds": round(time.perf_counter() - start, 4)}
    return Outcome("done", f"{job.source}: {result.summary}", result.facts | facts)


def _outcome(future: Future[Outcome], job: Job) -> Outcome:
    try:
        return future.result()
    except Exception as error:  # not the job's own, which it reports itself
        problem = OSError(f"the worker was lost, perhaps for lack of memory ({type(error).__name__}: {error})")
        return _failure(problem, job.source)


def _failure(error: BaseException, source: Source) -> Outcome:
    text = console.explain(error, source)
    return Outcome("failed", text, {"error": text})


def _run_here(work: Work, jobs: dict[int, Job], args: Namespace, guard: Guard) -> Finished:
    tasks: Tasks = {index: partial(_attempt, work, job, args, guard) for index, job in jobs.items()}
    cores = args.jobs or thread_count()
    if not CAN_FORK or not 1 < cores <= len(tasks) // _JOBS_PER_FORK or any(job.tiled for job in jobs.values()):
        yield from on_threads(tasks, cores)
        return
    for index in jobs:  # until one has compiled or loaded the kernels for all
        ((_, future),) = on_threads({index: tasks.pop(index)}, cores)
        yield index, future
        if future.result().status == "done":
            break
    with _sweeping(jobs, guard):
        yield from on_forks(tasks, cores)


def _run_on_cluster(work: Work, jobs: dict[int, Job], args: Namespace, guard: Guard) -> Finished:
    if any(STDIO in (job.source.path, *job.outputs) for job in jobs.values()):
        raise UsageError("--scheduler needs files, not standard input or output")
    # Device numbers differ between machines, and the list of inputs would travel with every job.
    shared = absolute(Namespace(**vars(args) | {"inputs": []})), guard._replace(inputs=frozenset())
    whole: Tasks = {
        index: partial(_attempt, work, absolute(job), *shared) for index, job in jobs.items() if not job.tiled
    }
    with _sweeping(jobs, guard), connect(args.scheduler) as client:
        yield from on_cluster(whole, client)
        yield from _run_here(work, {index: job for index, job in jobs.items() if job.tiled}, args, guard)


@contextmanager
def _sweeping(jobs: dict[int, Job], guard: Guard) -> Iterator[None]:
    try:
        yield
    finally:
        guard.sweep({output.parent for job in jobs.values() for output in job.outputs})


def _report(job: Job, outcome: Outcome, args: Namespace) -> Outcome:
    (console.error if outcome.status == "failed" else console.say)(outcome.text)
    if args.json:
        record = {"input": str(job.source), "status": outcome.status} | outcome.facts
        print(json.dumps(record, default=lambda value: value.tolist()), flush=True)
    return outcome
