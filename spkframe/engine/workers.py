"""Where work runs: in this thread, on this machine's cores, or (see `cluster`) on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from spkframe.progress import Progress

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


@contextmanager
def local_workers(jobs: int | None = None, progress: Progress | None = None) -> Iterator[Workers]:
    jobs = jobs or core_count()
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise it hands
    # each temporary array back to the system, and takes a page fault for every page of the next.
    np.empty(30_000_000, np.uint8)
    # BLAS gets one thread: the cores are already busy, and its sums then ignore their number.
    with threadpool_limits(1), ThreadPoolExecutor(jobs, "spkframe") as pool:
        try:
            yield Workers(progress) if jobs == 1 else Threads(pool, jobs, progress)
        finally:
            pool.shutdown(cancel_futures=True)
