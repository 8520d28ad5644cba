"""Workers in forked processes, which no interpreter lock holds back.

Children stay from one `map` to the next, since a fork costs both sides tens of milliseconds. Work
that is large or does not pickle goes to new children instead, which have it from the start. This
process works too.
"""

import multiprocessing
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, TypeVar

from spkframe._utils.errors import SpkframeError
from spkframe._utils.signals import exiting_on
from spkframe.engine.execution.workers import Threads, Workers

T = TypeVar("T")
R = TypeVar("R")

MOST_SENT_BYTES = 32 << 20
"""For one map. Beyond this, forking is quicker."""
STOP_SECONDS = 2.0
"""How long a child gets to remove a file that it is writing, before it is killed."""
NOT_FORK_SAFE = ("torch", "jax", "tensorflow", "cupy")
"""They run threads or a GPU of their own, and free the lock anyway."""


class Processes(Workers):
    """Close it when the work is done."""

    def __init__(self, threads: Threads) -> None:
        super().__init__(threads.progress)
        self._threads = threads
        self._children: list[_Child] = []

    @property
    def local(self) -> Workers:
        return self._threads

    def close(self) -> None:
        while self._children:
            self._children.pop().stop()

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

        try:
            for child in self._children_for(function, items):
                idle.put(child)
            yield from self._threads.in_order(run, range(len(items)))
        except BaseException:
            self.close()  # One of them may be dead, or still at work.
            raise

    def _children_for(self, function: Callable[[T], R], items: Sequence[T]) -> list["_Child"]:
        count = min(self._threads.jobs, len(items)) - 1
        if self._children:
            job, item = _pickled(function), _pickled(items[0])
            if not (job and item) or len(job) * count + len(item) * len(items) > MOST_SENT_BYTES:
                self.close()
            for child in self._children:
                child.assign(function, items, job)
        while len(self._children) < count:
            self._children.append(_Child(function, items))
        return self._children[:count]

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


def _pickled(value: object) -> bytes:
    """Empty if it does not pickle."""
    try:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    except Exception:
        return b""


class _Child:
    """Call it with an item's index."""

    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> None:
        self.assign(function, items, b"")
        self._pipe, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("fork")
        self._process = context.Process(target=self._serve, args=(theirs,), daemon=True)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._process.start()  # The other threads are idle.
        theirs.close()

    def assign(self, function: Callable[[Any], Any], items: Sequence[Any], job: bytes) -> None:
        """`job` is the function, pickled, unless the child is forked with it."""
        self._function, self._items = function, items
        self._unsent, self._has_items = job, not job

    def __call__(self, index: int) -> Any:
        item = index if self._has_items else _pickled(self._items[index])
        try:
            self._pipe.send((self._unsent, item))
            self._unsent, answer = b"", self._pipe.recv_bytes()
        except (EOFError, OSError):
            raise SpkframeError(
                "A worker was killed, most likely for lack of memory. Use fewer --jobs."
            ) from None
        # Work that failed there is done again here, where an error keeps its traceback.
        return pickle.loads(answer) if answer else self._function(self._items[index])

    def stop(self) -> None:
        self._process.terminate()
        self._process.join(STOP_SECONDS)
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def _serve(self, pipe: Connection) -> None:
        self._pipe.close()  # So that the pipe ends when the parent does.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        function: Any = self._function
        with suppress(EOFError, OSError), exiting_on([signal.SIGTERM]):
            while True:
                job, item = pipe.recv()
                try:
                    if job:
                        function = None  # If the new one fails to load, the old one must not run.
                        function = pickle.loads(job)
                    given = self._items[item] if isinstance(item, int) else pickle.loads(item)
                    answer = _pickled(function(given))
                except Exception:
                    answer = b""
                sys.stdout.flush()
                pipe.send_bytes(answer)
