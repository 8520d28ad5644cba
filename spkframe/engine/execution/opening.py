"""An engine with its cache and workers, for the length of one job."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe._utils.progress import shown_progress
from spkframe.engine.execution.cache import run_store
from spkframe.engine.execution.cluster import cluster_workers
from spkframe.engine.execution.processes import Processes
from spkframe.engine.execution.sources import forget_sources
from spkframe.engine.execution.workers import Threads, local_workers
from spkframe.engine.pipeline.evaluation import Engine


@contextmanager
def open_engine(
    seed: int, cache: str | Path | None, jobs: int | None, scheduler: str | None = None
) -> Iterator[Engine]:
    if jobs is not None and jobs < 1:
        raise SpkframeError(f"jobs must be at least 1, not {jobs}.")
    forget_sources()
    with ExitStack() as stack:
        store = stack.enter_context(run_store(cache))  # Cleaned last, when no worker writes to it.
        workers = stack.enter_context(local_workers(jobs, stack.enter_context(shown_progress())))
        if scheduler is not None:
            workers = stack.enter_context(cluster_workers(scheduler, workers))
        elif isinstance(workers, Threads):
            workers = stack.enter_context(closing(Processes(workers)))
        yield Engine(store, workers, seed)
