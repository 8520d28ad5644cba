"""Workers on a Dask cluster that shares this machine's file system."""

import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

from threadpoolctl import threadpool_limits

from spkframe._utils.errors import SpkframeError
from spkframe.engine.execution.sources import package_key
from spkframe.engine.execution.workers import Workers, keep_freed_memory
from spkframe.plugin.registry import registry

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 10


@cache
def _installed() -> dict[str, str]:
    """A fingerprint of the core and of each installed plugin."""
    registry()
    plugins = {point.module.partition(".")[0] for point in entry_points(group="spkframe")}
    return {package: package_key(package) for package in {"spkframe", *plugins}}


class _Job(Generic[T, R]):
    """A function with all that it holds, such as the models, which a worker receives only once."""

    def __init__(self, function: Callable[[T], R]) -> None:
        self.function, self.expected = function, _installed()

    def run(self, item: T) -> R:
        # Results are cached under the submitter's keys, so the code has to be the same.
        for package, key in self.expected.items():
            if key and _installed().get(package, key) != key:
                raise SpkframeError(
                    f"A worker runs other code for '{package}' than this machine. "
                    "Install the same version everywhere, and restart the workers."
                )
        _prepare_worker("scipy.linalg" in sys.modules)
        return self.function(item)


@cache
def _prepare_worker(with_scipy: bool) -> None:
    """scipy brings a BLAS of its own, so this runs again once that has loaded."""
    threadpool_limits(1)
    keep_freed_memory()


class Cluster(Workers):
    def __init__(self, client: Any, local: Workers) -> None:
        super().__init__(local.progress)
        self._client, self._local = client, local

    @property
    def local(self) -> Workers:
        return self._local

    def _map(self, function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        import cloudpickle

        if not items:
            return
        client = self._client
        # As bytes, so that only workers need the plugins. It is submitted and not scattered, so
        # that the scheduler can make it again if its worker dies.
        job = client.submit(pickle.loads, cloudpickle.dumps(_Job(function)), pure=False)
        if error := job.exception():
            raise SpkframeError(
                f"A worker could not load the work ({error!r}). "
                "Install spkframe and the same plugins on every worker."
            )
        ahead = max(16, 4 * sum(client.nthreads().values()))
        running: deque[Any] = deque()
        for item in items:
            running.append(client.submit(_Job.run, job, item, pure=False))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def cluster_workers(address: str, local: Workers) -> Iterator[Workers]:
    try:
        import cloudpickle
        from distributed import Client
    except ImportError as error:
        raise SpkframeError(
            "--scheduler needs Dask. Install spkframe with its 'dask' extra."
        ) from error
    for entry in registry().entries.values():
        if entry.cls.__module__.startswith("spkframe_file_"):
            cloudpickle.register_pickle_by_value(sys.modules[entry.cls.__module__])
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise SpkframeError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error
    with client:
        if not client.nthreads():  # type: ignore[no-untyped-call]
            local.progress.say(f"Waiting for a worker to join {address}")
        yield Cluster(client, local)
