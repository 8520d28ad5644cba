"""What the kernel benchmarks share: equal cores for both sides, timing, and the table."""

import platform
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from spkframe._utils.text import counted
from spkframe.engine.execution.workers import local_workers

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Row:
    work: str
    peer: str
    seconds: float
    peer_seconds: float
    agreement: str
    """How closely the two sides' results agree. A benchmark raises if they do not."""


@dataclass(frozen=True)
class Bench:
    cores: int
    scale: float = 1.0
    """The share of the full size to run."""

    def scaled(self, count: int, least: int = 1) -> int:
        return max(least, round(count * self.scale))

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """A thread for each core, and BLAS at one thread."""
        with local_workers(self.cores) as workers:
            return list(workers.map(function, list(items), ""))

    def time(self, work: Callable[[], R], repeats: int = 1) -> tuple[float, R]:
        """The least wall time of `work`, whose BLAS may use all the cores, and its result."""
        seconds = []
        with threadpool_limits(self.cores):
            for _ in range(repeats):
                start = time.perf_counter()
                result = work()
                seconds.append(time.perf_counter() - start)
        return min(seconds), result


def hardware(cores: int) -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    blas = [
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'generic')} kernels)"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    ]
    return ", ".join(
        [
            names[0] if names else platform.processor() or platform.machine(),
            counted(cores, "core"),
            f"Python {platform.python_version()}",
            f"numpy {np.__version__}",
            *blas[:1],
        ]
    )


def ratio_in_words(ratio: float) -> str:
    return f"{ratio:.3g} times faster" if ratio > 1 else f"{1 / ratio:.3g} times slower"


HEADER = (
    "| Work | Against | spkframe, s | Peer, s | Result | Agreement |\n"
    "| --- | --- | --- | --- | --- | --- |"
)


def markdown(row: Row) -> str:
    ratio = row.peer_seconds / row.seconds
    cells = (
        row.work,
        row.peer,
        f"{row.seconds:.2f}",
        f"{row.peer_seconds:.2f}",
        ratio_in_words(ratio),
        row.agreement,
    )
    return f"| {' | '.join(cells)} |"
