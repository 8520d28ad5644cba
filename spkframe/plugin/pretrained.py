"""What comes already trained: networks, which are fetched and run here, and fitted systems."""

import hashlib
import inspect
import os
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, NewType, TypeAlias

from spkframe._utils.errors import NotOffered, SpkframeError, suggest
from spkframe._utils.files import replacing
from spkframe.plugin.downloads import DownloadFailed, download, downloads_folder, hub_address
from spkframe.plugin.registry import registry

NetworkName = NewType("NetworkName", str)
"""The type of an option that names a registered network. A library with one needs no trust."""

GraphEdit: TypeAlias = Callable[[Any], None]

_PROCESSOR = "CPUExecutionProvider"
_CUDA, _DIRECTML = "CUDAExecutionProvider", "DmlExecutionProvider"
_FATAL_ONLY = 4
_LOADING: dict[Path, threading.Lock] = {}


class Network:
    """A pretrained network that `spkframe models` lists and fetches. It is data.

    Required: `name`, `address`, `sha256`, `size` and `licence`. The docstring's first line
    describes it.
    """

    kind: ClassVar[str] = "network"
    name: ClassVar[str]
    address: ClassVar[str]
    """Of the published file, which keeps its name here."""
    sha256: ClassVar[str]
    """Checked when it is downloaded. A user's own copy may be another export, with other bytes."""
    size: ClassVar[int]
    """Bytes."""
    licence: ClassVar[str]

    @classmethod
    def file_name(cls) -> str:
        return cls.address.rpartition("/")[2]

    @classmethod
    def find(cls) -> Path | None:
        """Its file in `$SPKFRAME_MODELS`, or else among the downloads."""
        own = os.environ.get("SPKFRAME_MODELS")
        if own and (file := Path(own, cls.file_name()).expanduser().absolute()).is_file():
            return file
        return file if (file := downloads_folder() / cls.file_name()).is_file() else None

    @classmethod
    def fetch(cls) -> Path:
        """Its file, which is downloaded if it is not on this machine."""
        for other in registry().subclasses(Network).values():
            if other.file_name() == cls.file_name() and other.sha256 != cls.sha256:
                raise SpkframeError(
                    f"The networks '{cls.name}' and '{other.name}' are both kept as "
                    f"{cls.file_name()}. Give one of them a `file_name` of its own."
                )
        try:
            return cls.find() or download(cls.address, cls.file_name(), cls.sha256)
        except DownloadFailed as error:
            raise DownloadFailed(
                f"The network '{cls.name}' did not arrive. {error} Try again later, or put that "
                "file in the folder $SPKFRAME_MODELS."
            ) from None
        except SpkframeError as error:
            raise NotOffered(
                f"The network '{cls.name}' is not on this machine. {error} Run `spkframe models "
                f"--get {cls.name}` when online, or put that file in the folder $SPKFRAME_MODELS."
            ) from None

    @staticmethod
    def named(name: str) -> "type[Network]":
        """The one that a plugin has registered under this name."""
        networks = registry().subclasses(Network)
        if name not in networks:
            raise SpkframeError(f"There is no network '{name}'. {suggest(name, networks)}")
        return networks[name]


@dataclass(frozen=True)
class NetworkInfo:
    """One row of `spkframe models`."""

    name: str
    description: str
    bytes: int
    licence: str
    address: str
    path: Path | None
    """None if it is not on this machine."""


def list_networks() -> list[NetworkInfo]:
    """The pretrained networks that installed plugins know, and where each is on this machine."""
    return [
        NetworkInfo(
            name,
            (network.__doc__ or "").partition("\n")[0],
            network.size,
            network.licence,
            hub_address(network.address),
            network.find(),
        )
        for name, network in sorted(registry().subclasses(Network).items())
    ]


def fetch_network(name: str) -> Path:
    """The file of one of `list_networks()`, which is downloaded if it is not on this machine."""
    return Network.named(name).fetch()


def onnx_session(
    network: type[Network] | Path,
    edit: GraphEdit | None = None,
    *,
    provider: str = _PROCESSOR,
    keep: bool = False,
) -> Any:
    """An onnxruntime session for a registered network, which is fetched if need be, or for a file.

    It runs on one thread, sends no telemetry, and is shared by the threads of a process. Call this
    whenever you need it, and keep none on a step, which must pickle. `edit` may change the
    `onnx.ModelProto` in place before it is loaded. `provider` is one of onnxruntime's. With `keep`,
    the edited graph stays in the cache, so the edit must depend on nothing outside its own file.
    """
    file = network if isinstance(network, Path) else network.fetch()
    try:
        status = file.stat()
    except OSError as error:
        raise SpkframeError(f"{error.strerror}.", file) from None
    with _LOADING.setdefault(file, threading.Lock()):
        return _load(file, status.st_mtime_ns, status.st_size, edit, provider, keep)


@lru_cache(maxsize=8)
def _load(
    file: Path, modified: int, size: int, edit: GraphEdit | None, provider: str, keep: bool
) -> Any:
    """`modified` and `size` are part of the cache's key, so that a replaced file is loaded anew."""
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
        # From memory, so that no weights come from other files, which cache keys would miss.
        serialized = file.read_bytes() if edit is None else _edited(file, edit, keep)
        session = onnxruntime.InferenceSession(serialized, options, [provider])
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


def _edited(file: Path, edit: GraphEdit, keep: bool) -> bytes:
    """Keeping it spares each later process the import of `onnx`."""
    original, kept = file.read_bytes(), None
    with suppress(OSError):
        if keep:
            key = hashlib.sha256(original + Path(inspect.getfile(edit)).read_bytes())
            kept = downloads_folder() / "prepared" / f"{edit.__name__}-{key.hexdigest()[:32]}"
            checksum, serialized = (content := kept.read_bytes())[:32], content[32:]
            if hashlib.sha256(serialized).digest() == checksum:
                return serialized
    import onnx

    edit(model := onnx.load_model_from_string(original))
    serialized = model.SerializeToString()
    with suppress(OSError):
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            with replacing(kept, durable=False) as partial:
                partial.write_bytes(hashlib.sha256(serialized).digest() + serialized)
    return bytes(serialized)


class ReadySystem:
    """A fitted system that needs no background speech. It is data, and implements nothing.

    Required: `name`, and `file`. Optional: `priority`.
    A recipe names it in `ready`. A new library takes the highest whose steps can run here.
    """

    kind: ClassVar[str] = "system"
    name: ClassVar[str]
    file: ClassVar[Path]
    """As `spkframe.recipe.save_system` writes it."""
    priority: ClassVar[int] = 0
