"""Where work runs: in this thread, on this machine's cores, or (see `cluster`) on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from spkframe._utils.progress import Progress

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """Runs everything in the calling thread. Subclasses run it elsewhere."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress or Progress()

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
        self._pool, self._ahead = pool, 3 * jobs

    def _map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        running: deque[Future[R]] = deque()
        try:
            for item in items:
                running.append(self._pool.submit(function, item))
                if len(running) >= self._ahead:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()


def core_count() -> int:
    """The cores that this process may use, which a batch system may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """Spare temporary arrays their page faults, which can take a sixth of a run's time.

    glibc keeps freed memory for reuse, up to twice the largest block that it has freed.
    """
    np.empty(30 << 20, np.uint8)


@contextmanager
def local_workers(jobs: int | None = None, progress: Progress | None = None) -> Iterator[Workers]:
    jobs = jobs or core_count()
    keep_freed_memory()
    # BLAS gets one thread: the cores are already busy, and its sums then ignore their number.
    with threadpool_limits(1), ThreadPoolExecutor(jobs, "spkframe") as pool:
        try:
            yield Workers(progress) if jobs == 1 else Threads(pool, jobs, progress)
        finally:
            pool.shutdown(cancel_futures=True)
