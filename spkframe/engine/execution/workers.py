"""Where work runs: in this thread, on threads, in worker processes or on a Dask cluster."""

import gc
import multiprocessing
import operator
import os
import pickle
import secrets
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, lru_cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, Thread, current_thread
from typing import Any, TypeVar

import cloudpickle
import loky
from threadpoolctl import ThreadpoolController

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note, tell, tell_once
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
        self.local: Workers = self
        """Workers that share this process's memory."""
        self.for_reading: Workers = self
        """For work that mostly reads files, and so is not worth starting processes for."""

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
    if current_thread().name.startswith(THREAD_NAME):
        jobs = 1  # Work inside other work already has a core of its own.
    jobs = jobs or loky.cpu_count()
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
        progress = stack.enter_context(shown_progress())
        workers = stack.enter_context(local_workers(jobs, progress))
        if scheduler is not None:
            workers = _Cluster(stack.enter_context(_connect(scheduler)), workers)
        # A daemon, such as a worker of the user's own pool, may have no children.
        elif isinstance(workers, _Threads) and not multiprocessing.current_process().daemon:
            workers = stack.enter_context(closing(_Processes(workers)))
        yield workers


def _one_blas_thread() -> Any:
    """Every core is busy already, and BLAS rounds its sums differently on more threads."""
    return _thread_pools("scipy.linalg" in sys.modules).limit(limits=1)


@cache
def _thread_pools(with_scipy: bool) -> Any:
    """The loaded BLAS libraries, which take milliseconds to find. Importing scipy adds one."""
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
        return (future.result() for future in _in_order(futures, TASKS_AHEAD_PER_JOB * self.jobs))


class _Processes(Workers):
    """loky's worker processes, which start with the first work that needs them.

    The classical methods make many short calls to numpy, at which threads hold each other up.
    """

    def __init__(self, threads: _Threads) -> None:
        super().__init__(threads.progress)
        self.local = self.for_reading = threads
        self.jobs = threads.jobs
        self._pool: Any = None
        self._cleanup = ExitStack()
        self._starting = Lock()
        """A step may fit its parts on several threads, each of which has work to give."""

    def close(self) -> None:
        self._cleanup.close()
        self._pool = None

    def _map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        try:
            if len(items) < 2 or (job := self._sent(function, items[0])) is None:
                yield from self.local._map(function, items)
                return
            futures = (self._pool.submit(_run_from_file, job, _pickled(item)) for item in items)
            for future in _in_order(futures, TASKS_AHEAD_PER_JOB * self.jobs):
                yield pickle.loads(future.result())
            job.unlink()
        except BrokenExecutor:
            self.close()  # The run's other systems get new workers.
            raise SpkframeError(
                "A worker was killed, most likely for lack of memory. Use fewer --jobs."
            ) from None

    def _sent(self, function: Callable[[T], R], first_item: T) -> Path | None:
        """The function in a file, so that each worker reads its models only once.

        None if a worker cannot load it, or would run other code.
        """
        try:
            with self._starting:
                if self._pool is None:
                    self._start()
            job = self._folder / secrets.token_hex(8)
            job.write_bytes(_pickled(function))
            # A new process lacks readers that are not installed, and imports today's source.
            code = importable_source_keys(), readers_key()
            self._pool.submit(_check_job, job, _pickled(first_item), *code).result()
        except BrokenExecutor:
            raise
        except Exception as error:  # Pickling may raise anything.
            wording = "Note: some work stays in this process, where it is slower. {cause}"
            tell_once(Note("in_this_process", wording, cause=str(error)))
            return None
        return job

    def _start(self) -> None:
        self._folder = Path(self._cleanup.enter_context(TemporaryDirectory(prefix="spkframe-")))
        theirs, _ = map(self._cleanup.enter_context, multiprocessing.Pipe(duplex=False))
        with hangup_blocked():  # It would kill loky's clean-up process.
            self._pool = loky.ProcessPoolExecutor(
                self.jobs, initializer=_start_worker, initargs=(theirs,), env=WORKER_ENVIRONMENT
            )
            self._cleanup.callback(self._pool.shutdown, kill_workers=True)
            self._pool.submit(int)  # The first task starts the processes.


def _start_worker(parent: Connection) -> None:
    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent.recv_bytes()  # Nothing is sent. The pipe closes even if the parent is killed.
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent stops the workers.
    Thread(target=exit_with_parent, daemon=True).start()
    gc.set_threshold(200_000)  # Frequent collections would slow the imports.


def _check_code(source_keys: dict[str, str], readers: str | None = None) -> None:
    """Results are cached under the submitter's keys, so a worker must run the same code."""
    differing = sorted(
        name for name, key in source_keys.items() if package_key_if_found(name) not in (key, None)
    )
    if readers and readers != readers_key():
        differing.append("audio")
    if differing:
        raise SpkframeError(
            f"A worker runs other code for '{differing[0]}' than this machine. "
            "Install the same version everywhere, and restart the workers."
        )


def _check_job(job: Path, item: bytes, source_keys: dict[str, str], readers: str) -> None:
    _check_code(source_keys, readers)
    _load(job)
    pickle.loads(item)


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
        self._client, self.local = client, local

    def _map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        if not items:
            return
        client = self._client
        checked = partial(_run_on_cluster, function, importable_source_keys())
        # A worker receives it only once, with all that it holds, such as the models. It goes as
        # bytes, so that only workers need the plugins. It is submitted and not scattered, so that
        # the scheduler can make it again if its worker dies.
        job = client.submit(pickle.loads, _pickled(checked), pure=False)
        if error := job.exception():
            raise SpkframeError(
                f"A worker could not load the work ({error!r}). "
                "Install spkframe and the same plugins on every worker."
            )
        futures = (client.submit(operator.call, job, item, pure=False) for item in items)
        threads = sum(client.nthreads().values())
        for future in _in_order(futures, ahead=max(16, 4 * threads)):
            yield future.result()


def _run_on_cluster(function: Callable[[T], R], source_keys: dict[str, str], item: T) -> R:
    _check_code(source_keys)
    _one_blas_thread()  # For good, since the worker's other threads may be in mid-task.
    return function(item)


@contextmanager
def _connect(address: str) -> Iterator[Any]:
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
            tell(Note("no_workers", "Waiting for a worker to join {address}", address=address))
        yield client
