"""Where work runs: in this thread, on threads, in worker processes or on a Dask cluster."""

import multiprocessing
import os
import pickle
import secrets
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread, current_thread
from typing import Any, Generic, TypeVar

import cloudpickle
import loky
from threadpoolctl import ThreadpoolController

from spkframe._utils.errors import SpkframeError
from spkframe._utils.progress import Progress, shown_progress
from spkframe._utils.signals import hangup_blocked
from spkframe.engine.execution.keys import (
    forget_sources,
    importable_source_keys,
    is_plugin_file,
    package_key_if_found,
    readers_key,
)

T = TypeVar("T")
R = TypeVar("R")

THREAD_NAME = "spkframe"
TASKS_AHEAD_PER_JOB = 3
SECONDS_ON_THREADS = 10.0
"""A run starts processes only after so long, since each takes about a second to start."""
WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # loky would take a large model for a leak, and restart.
}
CONNECT_SECONDS = 10


class Workers:
    """Runs everything in the calling thread. Subclasses run it elsewhere."""

    jobs = 1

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


@contextmanager
def local_workers(jobs: int | None = None, progress: Progress | None = None) -> Iterator[Workers]:
    """Threads: by default one for each core that a container or a batch system allows."""
    if jobs is not None and jobs < 1:
        raise SpkframeError(f"jobs must be at least 1, not {jobs}. Leave it out to use every core.")
    # Work inside other work already has a core of its own.
    jobs = 1 if current_thread().name.startswith(THREAD_NAME) else jobs or loky.cpu_count()
    with _one_blas_thread(), ThreadPoolExecutor(jobs, THREAD_NAME) as pool:
        try:
            yield Workers(progress) if jobs == 1 else _Threads(pool, jobs, progress)
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def run_workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Workers]:
    """The workers of one run, with its progress shown: processes, or the cluster at `scheduler`."""
    forget_sources()
    with ExitStack() as stack:
        workers = stack.enter_context(local_workers(jobs, stack.enter_context(shown_progress())))
        if scheduler is not None:
            workers = _Cluster(stack.enter_context(_connect(scheduler, workers.progress)), workers)
        elif isinstance(workers, _Threads):
            workers = stack.enter_context(closing(_Processes(workers)))
        yield workers


def _one_blas_thread() -> Any:
    """Every core is busy already, and BLAS rounds its sums differently on more threads."""
    return _thread_pools("scipy.linalg" in sys.modules).limit(limits=1)


@cache
def _thread_pools(with_scipy: bool) -> Any:
    """Finding the libraries takes milliseconds. scipy brings a BLAS of its own."""
    return ThreadpoolController()


def _in_order(futures: Iterable[T], ahead: int) -> Iterator[T]:
    """Draws `futures`, and so submits their work, up to `ahead` before each is handed on."""
    running: deque[T] = deque()
    for future in futures:
        running.append(future)
        if len(running) >= ahead:
            yield running.popleft()
    while running:
        yield running.popleft()


class _Threads(Workers):
    """numpy, the decoders and networks release the interpreter's lock for most of their work."""

    def __init__(self, pool: ThreadPoolExecutor, jobs: int, progress: Progress | None) -> None:
        super().__init__(progress)
        self._pool, self.jobs = pool, jobs

    def _map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        if len(items) < 2:  # A lone item runs here, so that it may use the other cores itself.
            return map(function, items)
        futures = (self._pool.submit(function, item) for item in items)
        return (each.result() for each in _in_order(futures, TASKS_AHEAD_PER_JOB * self.jobs))


class _Processes(Workers):
    """Threads that hand their items to worker processes, which do not share an interpreter lock.

    A thread does the work itself while the run is short, or if it fails in a process. So work that
    does not pickle still runs, and a real error comes up again here with its traceback.
    """

    def __init__(self, threads: _Threads) -> None:
        super().__init__(threads.progress)
        self._threads, self.jobs = threads, threads.jobs
        self._began = time.monotonic(), time.process_time()
        self._usable = not multiprocessing.current_process().daemon  # A daemon has no children.
        self._pool: Any = None
        self._closed = False
        self._lock, self._cleanup = Lock(), ExitStack()

    @property
    def local(self) -> Workers:
        return self._threads

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._cleanup.close()

    def _map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        job: Path | None = None
        failed = False

        def in_process(item: T) -> R:
            nonlocal job
            with self._lock:
                if self._pool is None and self._usable and not self._closed:
                    self._start()
                if self._pool is None:
                    raise RuntimeError("There are no worker processes.")
                if job is None:  # In a file, so that each worker reads the models only once.
                    file = self._folder / secrets.token_hex(8)
                    file.write_bytes(_pickled(function))
                    job = file
                future = self._pool.submit(_run_from_file, job, _pickled(item))
            result: R = pickle.loads(future.result())
            return result

        def run(item: T) -> R:
            nonlocal failed
            if self._usable and not failed and self._seconds() > SECONDS_ON_THREADS:
                try:
                    return in_process(item)
                except Exception as error:
                    if self._closed or (self._usable and isinstance(error, BrokenExecutor)):
                        raise
                    failed = True
            return function(item)

        try:
            yield from self._threads._map(run if len(items) > 1 else function, items)
        except BrokenExecutor:
            with self._lock:
                self._pool = None  # The run's other systems get new workers.
            raise SpkframeError(
                "A worker was killed, most likely for lack of memory. Use fewer --jobs."
            ) from None
        if job is not None:
            job.unlink()

    def _seconds(self) -> float:
        """Waiting does not count, and threads that work side by side count once."""
        clock, processor = self._began
        return min(time.monotonic() - clock, time.process_time() - processor)

    def _start(self) -> None:
        """If the processes cannot start, or would run other code, threads do all the work."""
        try:
            folder = self._cleanup.enter_context(TemporaryDirectory(prefix="spkframe-"))
            theirs, _ours = map(self._cleanup.enter_context, multiprocessing.Pipe(duplex=False))
            with hangup_blocked():  # It would kill loky's clean-up process.
                pool = loky.ProcessPoolExecutor(
                    self.jobs, initializer=_start_worker, initargs=(theirs,), env=WORKER_ENVIRONMENT
                )
                self._cleanup.callback(pool.shutdown, kill_workers=True)
                # A new process lacks readers that are not installed, and imports today's source.
                pool.submit(_check_code, importable_source_keys(), readers_key()).result()
        except Exception:
            self._usable = False
            raise
        self._pool, self._folder = pool, Path(folder)


def _start_worker(parent: Connection) -> None:
    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent.recv_bytes()  # Nothing is sent. The pipe closes even if the parent is killed.
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent stops the workers.
    Thread(target=exit_with_parent, daemon=True).start()


def _check_code(source_keys: dict[str, str], readers: str | None = None) -> None:
    """Results are cached under the submitter's keys, so a worker must run the same code."""
    differing = [n for n, key in source_keys.items() if package_key_if_found(n) not in (key, None)]
    if differing or (readers and readers != readers_key()):
        raise SpkframeError(
            f"A worker runs other code for '{min(differing, default='audio')}' than this machine. "
            "Install the same version everywhere, and restart the workers."
        )


def _run_from_file(job: Path, item: bytes) -> bytes:
    function = _load(job)
    with _one_blas_thread():
        result = function(pickle.loads(item))
    sys.stdout.flush()
    return bytes(cloudpickle.dumps(result))


@lru_cache(maxsize=1)
def _load(job: Path) -> Any:
    return pickle.loads(job.read_bytes())


def _pickled(value: object) -> bytes:
    """With the code that another process cannot import: scripts, notebooks and plugin files."""
    for name, module in list(sys.modules.items()):
        if is_plugin_file(name):
            cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(value))


class _Cluster(Workers):
    """The workers of a Dask cluster that shares this machine's file system."""

    def __init__(self, client: Any, local: Workers) -> None:
        super().__init__(local.progress)
        self._client, self._local = client, local

    @property
    def local(self) -> Workers:
        return self._local

    def _map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        if not items:
            return
        client = self._client
        # As bytes, so that only workers need the plugins. It is submitted and not scattered, so
        # that the scheduler can make it again if its worker dies.
        job = client.submit(pickle.loads, _pickled(_ClusterJob(function)), pure=False)
        if error := job.exception():
            raise SpkframeError(
                f"A worker could not load the work ({error!r}). "
                "Install spkframe and the same plugins on every worker."
            )
        futures = (client.submit(_ClusterJob.run, job, item, pure=False) for item in items)
        for future in _in_order(futures, max(16, 4 * sum(client.nthreads().values()))):
            yield future.result()


class _ClusterJob(Generic[T, R]):
    """A function with all that it holds, such as the models, which a worker receives only once."""

    def __init__(self, function: Callable[[T], R]) -> None:
        self._function, self._source_keys = function, importable_source_keys()

    def run(self, item: T) -> R:
        _check_code(self._source_keys)
        _one_blas_thread()  # For good, since the worker's other threads may be in mid-task.
        return self._function(item)


@contextmanager
def _connect(address: str, progress: Progress) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise SpkframeError(
            "--scheduler needs Dask. Install spkframe with its 'dask' extra."
        ) from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise SpkframeError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error
    with client:
        if not client.nthreads():  # type: ignore[no-untyped-call]
            progress.say(f"Waiting for a worker to join {address}")
        yield client
