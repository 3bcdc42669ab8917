"""Running a command's work on each input: checks before, cores or a cluster during, one line after."""

import json
import os
import queue
import time
from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from imgclust._threads import thread_count, work_alone
from imgclust.cli import console
from imgclust.cli.cluster import absolute, connect
from imgclust.cli.command import FAILED, UsageError, announce_compiling
from imgclust.cli.inputs import Source
from imgclust.cli.staging import STDIO, Guard, Staging, exists_message

_TICK = 0.25  # seconds
_COMPILE_SECONDS = 30


class Job(NamedTuple):
    source: Source
    outputs: tuple[Path, ...]  # those known before the work; with all of them there, the job counts as done
    tiled: bool = False  # it sends its own tiles to the cluster, so it runs here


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
        for index, outcome in console.progress(_run(work, waiting, args, guard), len(waiting)):
            outcomes[index] = _report(jobs[index], outcome, args)
    return [outcomes[index] for index in range(len(jobs))]


def _refuse_collisions(jobs: list[Job]) -> None:
    writers: dict[str, Job] = {}
    for job in jobs:
        for output in () if job.source.problem else job.outputs:
            other = writers.setdefault(os.path.realpath(output), job)
            if other is not job:
                raise ValueError(f"{other.source} and {job.source} would both write {output}; nothing was done")


def _settle_early(job: Job, args: Namespace, guard: Guard) -> Outcome | None:
    """The outcome of a job that need not or cannot start."""
    source = job.source
    files = [output for output in job.outputs if output != STDIO and not output.is_char_device()]
    there = [output for output in files if os.path.lexists(output)]
    try:
        if source.problem:
            raise ValueError(source.problem)
        if source.path != STDIO and not source.slices:
            source.path.stat()
        for output in there:
            guard.refuse(output)
        if args.skip_existing and there and there == files:
            return Outcome("skipped", f"{source}: skipped, its outputs exist", {"outputs": list(map(str, files))})
        if there and not (args.force or args.skip_existing):
            raise ValueError(exists_message(there[0]))
    except (OSError, ValueError) as error:
        return _failure(error, source)
    return None


def _attempt(work: Work, job: Job, args: Namespace, guard: Guard) -> Outcome:
    start = time.perf_counter()
    try:
        with Staging(args.force, guard) as staging:
            result = work(job, staging, args)
    except Exception as error:
        return _failure(error, job.source)
    facts = {"outputs": list(map(str, staging.drafts)), "seconds": round(time.perf_counter() - start, 4)}
    return Outcome("done", f"{job.source}: {result.summary}", result.facts | facts)


def _failure(error: BaseException, source: Source) -> Outcome:
    text = console.explain(error, source)
    return Outcome("failed", text, {"error": text})


def _run(work: Work, jobs: dict[int, Job], args: Namespace, guard: Guard) -> Iterator[tuple[int, Outcome]]:
    """Even one job gets a thread, which leaves this one free for Ctrl-C and the progress bar."""
    threads = min(args.jobs or thread_count(), len(jobs))
    pool = ThreadPoolExecutor(threads, initializer=work_alone if threads >= thread_count() else None)
    with ExitStack() as stack:
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        futures = {}
        if args.scheduler:
            if any(STDIO in (job.source.path, *job.outputs) for job in jobs.values()):
                raise UsageError("--scheduler needs files, not standard input or output")
            stack.callback(guard.sweep, {output.parent for job in jobs.values() for output in job.outputs})
            futures = _submit_to_cluster(stack.enter_context(connect(args.scheduler)), work, jobs, args, guard)
        here = sorted(set(jobs) - set(futures.values()))
        futures |= {pool.submit(_attempt, work, jobs[index], args, guard): index for index in here}
        for future in _as_finished(futures):
            index, error = futures[future], future.exception()
            yield index, _failure(error, jobs[index].source) if error else future.result()


def _submit_to_cluster(
    client: Any, work: Work, jobs: dict[int, Job], args: Namespace, guard: Guard
) -> dict[Future[Outcome], int]:
    executor = client.get_executor(pure=False)
    # Device numbers differ between machines, and the list of inputs would travel with every job.
    args, guard = absolute(Namespace(**vars(args) | {"inputs": []})), guard._replace(inputs=frozenset())
    futures: dict[Future[Outcome], int] = {}
    for index, job in jobs.items():
        if not job.tiled:
            futures[executor.submit(partial(_attempt, work, absolute(job), args, guard))] = index
            if len(futures) == 1:  # a head start, so that one worker compiles and the others load its work
                wait(futures, timeout=_COMPILE_SECONDS)
    return futures


def _as_finished(futures: Collection[Future[Outcome]]) -> Iterator[Future[Outcome]]:
    finished: queue.SimpleQueue[Future[Outcome]] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    left = len(futures)
    while left:
        try:
            yield finished.get(timeout=_TICK)
            left -= 1
        except queue.Empty:
            console.tick()


def _report(job: Job, outcome: Outcome, args: Namespace) -> Outcome:
    (console.error if outcome.status == "failed" else console.say)(outcome.text)
    if args.json:
        record = {"input": str(job.source), "status": outcome.status} | outcome.facts
        print(json.dumps(record, default=lambda value: value.tolist()), flush=True)
    return outcome
