"""Runs ONNX networks, and keeps the graphs that take time to prepare."""

import hashlib
import inspect
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import replacing
from spkframe.plugin.downloads import downloads_folder
from spkframe.plugin.pretrained import Network

GraphEdit: TypeAlias = Callable[[Any], None]

_PROCESSOR = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_DIRECTML = "DmlExecutionProvider"
_FATAL_ONLY = 4
_CHECKSUM_BYTES = 32
_LOADING: dict[Path, threading.Lock] = {}


def onnx_session(
    network: type[Network] | Path | bytes,
    edit: GraphEdit | None = None,
    *,
    provider: str = _PROCESSOR,
    keep: bool = False,
) -> Any:
    """An onnxruntime session for a registered network, which is fetched if need be, or for a file.

    It runs on one thread, sends no telemetry, and is shared by the threads of a process. Call this
    whenever you need it, and keep none on a step, which must pickle. A serialized graph gets a
    new session at each call.

    `edit` may change the `onnx.ModelProto` in place before it is loaded. With `keep`, the edited
    graph stays in the cache, so the edit must depend on nothing outside its own file. `provider`
    is one of onnxruntime's.
    """
    if isinstance(network, bytes):
        return _start(lambda: _edited(network, edit, keep), provider)
    file = network if isinstance(network, Path) else network.fetch()
    with _LOADING.setdefault(file, threading.Lock()):
        return _file_session(file, _version(file), edit, provider, keep)


class PreparedGraph:
    """A graph that one process prepares, and later ones find among the downloads.

    `depends_on` is all that shapes it, such as the network and the source that changes it. A graph
    that is missing or damaged reads as None, and a cache that cannot be written is no error.
    """

    def __init__(self, *depends_on: bytes) -> None:
        checksums = b"".join(_checksum(part) for part in depends_on)
        self._name = _checksum(checksums).hex()

    def prepare(self, serialized: Callable[[], bytes]) -> None:
        """Keeps what `serialized` gives, and calls it only if there is somewhere to keep that."""
        with suppress(OSError, SpkframeError):
            self._file().parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._file(), durable=False) as partial:
                graph = serialized()
                partial.write_bytes(_checksum(graph) + graph)

    def read(self) -> bytes | None:
        with suppress(OSError, SpkframeError):
            return _checked_graph(self._file())
        return None

    def session(self) -> Any:
        """As `onnx_session` gives it, on the processor, or else None."""
        with suppress(SpkframeError):
            return _prepared_session(self._file(), _version(self._file()))
        return None

    def _file(self) -> Path:
        """It holds the graph's checksum, and then the graph."""
        return downloads_folder() / "prepared" / self._name


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


def _checked_graph(file: Path) -> bytes:
    with file.open("rb", buffering=0) as stream:
        checksum = stream.read(_CHECKSUM_BYTES)
        graph = stream.readall()
    if _checksum(graph) != checksum:
        raise SpkframeError("it is damaged.", file)
    return graph


def _version(file: Path) -> tuple[int, int]:
    """Part of a shared session's key, so that a file that was replaced is loaded anew."""
    try:
        status = file.stat()
    except OSError as error:
        raise SpkframeError(f"{error.strerror}.", file) from None
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=8)
def _file_session(
    file: Path, version: object, edit: GraphEdit | None, provider: str, keep: bool
) -> Any:
    # From memory, so that no weights come from other files, which cache keys would miss.
    return _start(lambda: _edited(file.read_bytes(), edit, keep), provider, file)


@lru_cache(maxsize=4)
def _prepared_session(file: Path, version: object) -> Any:
    return _start(lambda: _checked_graph(file), _PROCESSOR, file)


def _edited(original: bytes, edit: GraphEdit | None, keep: bool) -> bytes:
    """Keeping the result spares each later process the import of `onnx`."""
    if edit is None:
        return original

    def serialized() -> bytes:
        import onnx

        model = onnx.load_model_from_string(original)
        edit(model)
        return bytes(model.SerializeToString())

    if not keep or not (source := Path(inspect.getfile(edit))).is_file():
        return serialized()
    prepared = PreparedGraph(original, source.read_bytes(), edit.__name__.encode())
    if kept := prepared.read():
        return kept
    graph = serialized()
    prepared.prepare(lambda: graph)
    return graph


def _start(serialized: Callable[[], bytes], provider: str, file: Path | None = None) -> Any:
    """A new session for the graph that `serialized` gives. Errors name the `file`."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # Windows ignores ORT_DISABLE_TELEMETRY.
    if provider not in (offered := onnxruntime.get_available_providers()):
        raise SpkframeError(
            f"This build of onnxruntime has no {provider}, only {', '.join(offered)}. Install one "
            "that has, such as onnxruntime-gpu in place of onnxruntime, or use the processor."
        )
    if provider == _CUDA and hasattr(onnxruntime, "preload_dlls"):  # It came in version 1.21.
        # It finds the CUDA that pip installed. What it prints must not get among our results.
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It keeps a plan for each length of input.
    options.log_severity_level = _FATAL_ONLY
    try:
        session = onnxruntime.InferenceSession(serialized(), options, [provider])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise SpkframeError(f"not an ONNX network in one file. {error}", file) from None
    if provider not in session.get_providers():  # onnxruntime falls back without an error.
        raise SpkframeError(f"onnxruntime could not start {provider}. Check its drivers.")
    return _OneRunAtATime(session) if provider == _DIRECTML else session


class _OneRunAtATime:
    """A session of DirectML, which allows only one thread in `run`."""

    _lock = threading.Lock()
    """One for all sessions, since two that run at once on a device can hang."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def run(self, *arguments: Any, **options: Any) -> Any:
        with self._lock:
            return self._session.run(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)
