"""Work in this thread, or on a thread for each core. See also `processes` and `cluster`."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from threading import current_thread
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from spkframe._utils.errors import SpkframeError
from spkframe._utils.progress import Progress

T = TypeVar("T")
R = TypeVar("R")

THREAD_NAME = "spkframe"
SLOW_SECONDS = 0.1
"""Items that take this long keep the workers busy during a chore."""


class Workers:
    """Runs everything in the calling thread. Subclasses run it elsewhere."""

    jobs = 1

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()
        self.chores: list[Callable[[], object]] = []
        """Work that can wait, for the calling thread to do while it waits for results."""

    @property
    def local(self) -> "Workers":
        """Workers that share this process's memory."""
        return self

    def map(self, function: Callable[[T], R], items: Sequence[T], label: str) -> Iterator[R]:
        """Results in order. Only a few are computed ahead, so memory stays flat."""
        return self.progress.track(self._map(function, items), len(items), label)

    def _map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        return map(function, items)


class Threads(Workers):
    """One thread for each core. numpy and the decoders release the interpreter's lock."""

    def __init__(self, pool: ThreadPoolExecutor, jobs: int, progress: Progress | None) -> None:
        super().__init__(progress)
        self._pool, self.jobs = pool, jobs
        self.busy = 0
        """How many maps are under way."""

    def _map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        # A lone item runs here, so that it may use the other cores itself.
        return self.in_order(function, items) if len(items) > 1 else map(function, items)

    def in_order(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        running: deque[Future[R]] = deque()
        self.busy += 1
        try:
            for item in items:
                running.append(self._pool.submit(function, item))
                if len(running) >= 3 * self.jobs:
                    yield self._result(running.popleft())
            while running:
                yield self._result(running.popleft())
        finally:
            wait([future for future in running if not future.cancel()])
            self.busy -= 1

    def _result(self, future: Future[R]) -> R:
        while self.chores and wait([future], SLOW_SECONDS).not_done:
            self.chores.pop()()
        return future.result()


@contextmanager
def meanwhile(task: Callable[[], object]) -> Iterator[None]:
    """Runs a task that only saves time beside the block. Its errors are ignored."""
    with ThreadPoolExecutor(1, THREAD_NAME) as pool:
        pool.submit(task)
        yield


def core_count() -> int:
    """The cores that this process may use, which a batch system may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Spare temporary arrays their page faults, which can take a sixth of a run's time.

    glibc keeps freed memory for reuse, up to twice the largest block that it has freed.
    """
    np.empty(30 << 20, np.uint8)


@cache
def _blas(with_scipy: bool) -> Any:
    """Finding the libraries takes milliseconds. scipy brings a BLAS of its own."""
    return ThreadpoolController()


@contextmanager
def local_workers(jobs: int | None = None, progress: Progress | None = None) -> Iterator[Workers]:
    if jobs is not None and jobs < 1:
        raise SpkframeError(f"jobs must be 1 or more, not {jobs}. Leave it out to use every core.")
    # Work inside other work already has a core of its own.
    jobs = 1 if current_thread().name.startswith(THREAD_NAME) else jobs or core_count()
    keep_freed_memory()
    # BLAS gets one thread: the cores are already busy, and its sums then ignore their number.
    with (
        _blas("scipy.linalg" in sys.modules).limit(limits=1),
        ThreadPoolExecutor(jobs, THREAD_NAME) as pool,
    ):
        try:
            yield Workers(progress) if jobs == 1 else Threads(pool, jobs, progress)
        finally:
            pool.shutdown(cancel_futures=True)
