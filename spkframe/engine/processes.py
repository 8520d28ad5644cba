"""Workers in forked processes, which no interpreter lock holds back.

Each `map` forks afresh, so the children already have the function, its items and every plugin, and
only results are pickled. This process works too, and so keeps what it imports and prepares for the
next children.
"""

import multiprocessing
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Generic, TypeVar

from spkframe._utils.errors import SpkframeError
from spkframe.engine.workers import Threads, Workers

T = TypeVar("T")
R = TypeVar("R")

NOT_FORK_SAFE = ("torch", "jax", "tensorflow", "cupy")
"""They run threads or a GPU of their own, and free the lock anyway."""


class Processes(Workers):
    def __init__(self, threads: Threads) -> None:
        super().__init__(threads.progress)
        self._threads = threads

    @property
    def local(self) -> Workers:
        return self._threads

    def _map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        if len(items) < 2 or not self._can_fork():
            yield from self._threads.in_order(function, items)
            return
        idle: SimpleQueue[Callable[[int], R]] = SimpleQueue()
        idle.put(lambda index: function(items[index]))

        def run(index: int) -> R:
            worker = idle.get()
            try:
                return worker(index)
            finally:
                idle.put(worker)

        with ExitStack() as children:
            for _ in range(min(self._threads.jobs, len(items)) - 1):
                idle.put(child := _Child(function, items))
                children.callback(child.stop)
            yield from self._threads.in_order(run, range(len(items)))

    def _can_fork(self) -> bool:
        """A child would inherit for good any lock that another working thread holds."""
        alone = threading.current_thread() is threading.main_thread() and not self._threads.busy
        safe = not any(name in sys.modules for name in NOT_FORK_SAFE)
        return (
            sys.platform == "linux"
            and alone
            and safe
            and not multiprocessing.current_process().daemon
        )


class _Child(Generic[T, R]):
    def __init__(self, function: Callable[[T], R], items: Sequence[T]) -> None:
        self._function, self._items = function, items
        self._pipe, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork")
        self._process = context.Process(target=self._serve, args=(theirs,), daemon=True)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._process.start()  # The other threads are idle.
        theirs.close()

    def __call__(self, index: int) -> R:
        try:
            self._pipe.send(index)
            answer = self._pipe.recv_bytes()
        except (EOFError, OSError):
            raise SpkframeError(
                "A worker was killed, most likely for lack of memory. Use fewer --jobs."
            ) from None
        # Work that failed there is done again here, where an error keeps its traceback.
        result: R = pickle.loads(answer) if answer else self._function(self._items[index])
        return result

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _serve(self, pipe: Connection) -> None:
        self._pipe.close()  # So that the pipe ends when the parent does.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        with suppress(EOFError, OSError):
            while True:
                item = self._items[pipe.recv()]
                try:
                    answer = pickle.dumps(self._function(item), pickle.HIGHEST_PROTOCOL)
                except Exception:
                    answer = b""
                sys.stdout.flush()
                pipe.send_bytes(answer)
