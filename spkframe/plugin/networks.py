"""Pretrained networks: where they are on this machine, how they are fetched, and how they run."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from spkframe._utils.errors import NotOffered, SpkframeError, suggest
from spkframe._utils.files import cache_folder, replacing
from spkframe.plugin.registry import registry

ANSWER_SECONDS = 4.0
"""Until the first bytes. It is short because a caller may have another way to go."""
STALL_SECONDS = 20.0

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
        return file if (file := _downloads() / cls.file_name()).is_file() else None

    @classmethod
    def fetch(cls) -> Path:
        """Its file, which is downloaded if it is not on this machine."""
        try:
            return cls.find() or download(cls.address, cls.file_name(), cls.sha256)
        except SpkframeError as error:
            raise NotOffered(
                f"The network '{cls.name}' is not on this machine. {error} Run `spkframe models "
                f"--get {cls.name}` when online, or put that file in the folder $SPKFRAME_MODELS."
            ) from None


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
    networks = registry().subclasses(Network)
    if name not in networks:
        raise SpkframeError(f"There is no network '{name}'. {suggest(name, networks)}")
    return networks[name].fetch()


def hub_address(address: str) -> str:
    """The same address, but at the mirror `$HF_ENDPOINT` if it is one of Hugging Face's."""
    hub, mirror = "https://huggingface.co/", os.environ.get("HF_ENDPOINT")
    if mirror and address.startswith(hub):
        return f"{mirror.rstrip('/')}/{address.removeprefix(hub)}"
    return address


def download(address: str, name: str, sha256: str | None, *, quiet: bool = False) -> Path:
    """The file `name` among the downloads, which is fetched from `address` if it is not there.

    It appears whole and checked, or not at all. Processes that want it together fetch it once.
    """
    file, address = _downloads() / name, hub_address(address)
    if file.is_file():
        return file
    if os.environ.get("SPKFRAME_OFFLINE", "0") not in ("", "0"):
        raise SpkframeError(f"SPKFRAME_OFFLINE is set, so {address} was not downloaded.")
    from filelock import FileLock
    from pooch.hashes import hash_matches

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_name(f".{file.name}.lock")):
            if not file.is_file():
                unfinished = file.with_name(f".{file.name}.partial")
                unfinished.unlink(missing_ok=True)  # left by a process that was killed
                with replacing(file, partial=unfinished):
                    _transfer(address, unfinished, None if quiet else file.name)
                    if not hash_matches(str(unfinished), sha256):
                        raise SpkframeError(
                            f"What came from {address} does not match its checksum, and was "
                            "discarded."
                        )
    except OSError as error:  # which includes every error of requests
        raise SpkframeError(f"{address} could not be downloaded ({_cause(error)}).") from None
    return file


def _downloads() -> Path:
    return cache_folder() / "downloads"


def _transfer(address: str, file: Path, label: str | None) -> None:
    import pooch

    bar, errors = _Bar(label), []

    def fetch() -> None:
        try:
            downloader = pooch.HTTPDownloader(bar, chunk_size=1 << 14, timeout=STALL_SECONDS)
            downloader(address, str(file), None)
        except Exception as error:
            errors.append(error)
        bar.answered.set()

    # A socket's timeout covers neither the name's lookup nor the sum of a host's many addresses.
    thread = threading.Thread(target=fetch, daemon=True)
    thread.start()
    try:
        if not bar.answered.wait(ANSWER_SECONDS):
            raise TimeoutError(f"no answer in {ANSWER_SECONDS:g} s")
        thread.join()
    finally:
        bar.abandon()
    if errors:
        raise errors[0]


class _Bar:
    """The part of tqdm's interface that pooch calls. It shows once bytes arrive."""

    def __init__(self, label: str | None) -> None:
        from rich.console import Console
        from rich.progress import DownloadColumn, Progress

        self.total, self.answered = 0, threading.Event()
        self._shown, self._abandoned = label is not None, False
        columns = (*Progress.get_default_columns(), DownloadColumn())
        self._progress = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
        self._task = self._progress.add_task(f"Downloading {label}", total=None)

    def update(self, size: int) -> None:
        if self._abandoned:
            raise InterruptedError
        self.answered.set()
        if self._shown:
            self._progress.start()
        self._progress.update(self._task, advance=size, total=self.total or None)

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        pass

    def abandon(self) -> None:
        self._abandoned = True
        if self._progress.live.is_started:
            self._progress.stop()


def _cause(error: BaseException) -> str:
    """The innermost error, since requests wraps it in several lines of others."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error).partition(" for url")[0]


def onnx_session(file: Path, mend: Callable[[bytes], bytes] = bytes) -> Any:
    """An onnxruntime session on one thread, which the threads of a process share.

    Call it whenever it is needed, and keep none on a step, which must pickle. `mend` may change
    the file's bytes before they are loaded.
    """
    try:
        status = file.stat()
    except OSError as error:
        raise SpkframeError(f"{file}: {error.strerror}.") from None
    with _LOADING.setdefault(file, threading.Lock()):
        return _load(file, status.st_mtime_ns, status.st_size, mend)


@lru_cache(maxsize=4)
def _load(file: Path, modified: int, size: int, mend: Callable[[bytes], bytes]) -> Any:
    """`modified` and `size` notice a new file."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    try:
        # From bytes, so that no weights come from other files, which cache keys would miss.
        model = mend(file.read_bytes())
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise SpkframeError(f"{file}: not an ONNX network in one file. {error}") from None
