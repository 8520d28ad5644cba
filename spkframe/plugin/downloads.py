"""The one way that files are downloaded: whole and checked, or not at all."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import cache_folder, replacing

if TYPE_CHECKING:
    from requests import RequestException, Response

ATTEMPTS = 4
CONNECT_SECONDS = 4.0
STALL_SECONDS = 15.0
LONGEST_WAIT_SECONDS = 60
"""A server whose `Retry-After` asks for more is not asked again."""

_REFUSED = (401, 403, 407, 451)
_BUSY = (408, 425, 429)


class DownloadFailed(SpkframeError):
    """The file did not come, though there is a network and access was not refused."""


class _Transient(DownloadFailed):
    """Another attempt may succeed."""

    def __init__(self, cause: str, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


def downloads_folder() -> Path:
    return cache_folder() / "downloads"


def hub_address(address: str) -> str:
    """The same address, but at the mirror `$HF_ENDPOINT` if it is one of Hugging Face's."""
    hub, mirror = "https://huggingface.co/", os.environ.get("HF_ENDPOINT")
    if mirror and address.startswith(hub):
        return f"{mirror.rstrip('/')}/{address.removeprefix(hub)}"
    return address


def download(address: str, name: str, sha256: str | None, *, quiet: bool = False) -> Path:
    """The file `name` among the downloads, which is fetched from `address` if it is not there.

    It appears whole and checked, or not at all. Processes that want it together fetch it once.
    A busy server, a stall or a cut connection is tried again.
    """
    file, address = downloads_folder() / name, hub_address(address)
    if file.is_file():
        return file
    if os.environ.get("SPKFRAME_OFFLINE", "0") not in ("", "0"):
        raise SpkframeError(f"SPKFRAME_OFFLINE is set, so {address} was not downloaded.")
    from filelock import FileLock

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_name(f".{file.name}.lock")):
            if not file.is_file():
                unfinished = file.with_name(f".{file.name}.partial")
                unfinished.unlink(missing_ok=True)  # left by a process that was killed
                with replacing(file, partial=unfinished):
                    _Transfer(address, unfinished, sha256, None if quiet else file.name).run()
    except OSError as error:
        raise DownloadFailed(
            f"{address} could not be saved in {file.parent} ({_cause(error)})."
        ) from None
    except SpkframeError as error:
        kind = DownloadFailed if isinstance(error, DownloadFailed) else SpkframeError
        raise kind(f"{address} could not be downloaded ({error}).") from None
    return file


class _Transfer:
    """The attempts at one file. `label` names it beside a progress bar."""

    def __init__(self, address: str, file: Path, sha256: str | None, label: str | None) -> None:
        self.address, self.file, self.sha256, self.label = address, file, sha256, label
        self._answered = False

    def run(self) -> None:
        import tenacity

        def pause(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            return max(tenacity.wait_exponential(0.5)(state), getattr(error, "retry_after", 0.0))

        tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Transient),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=pause,
            reraise=True,
        )(self._attempt)

    def _attempt(self) -> None:
        import requests

        try:
            with requests.get(
                self.address,
                stream=True,
                timeout=(CONNECT_SECONDS, STALL_SECONDS),
                hooks={"response": self._note_answer},  # A redirection is an answer too.
            ) as response:
                _check_status(response)
                self._save(response)
        except requests.RequestException as error:
            if not self._answered and _never_connected(error):
                raise SpkframeError(_cause(error)) from None
            self._answered = True
            raise _Transient(_cause(error)) from None

    def _note_answer(self, response: "Response", **_: object) -> None:
        self._answered = True

    def _save(self, response: "Response") -> None:
        from rich.console import Console
        from rich.progress import DownloadColumn, Progress

        size, digest = response.raw.length_remaining, hashlib.sha256()
        progress = Progress(
            *Progress.get_default_columns(),
            DownloadColumn(),
            console=Console(stderr=True, quiet=self.label is None),
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with progress, self.file.open("wb") as file:
            task = progress.add_task(f"Downloading {self.label}", total=size)
            for chunk in response.iter_content(1 << 16):
                digest.update(chunk)
                progress.advance(task, file.write(chunk))
        if self.sha256 and digest.hexdigest() != self.sha256.lower():
            # Where no size was announced, only the checksum shows a cut connection.
            kind = _Transient if size is None else DownloadFailed
            raise kind("what came does not match its checksum, and was discarded")


def _check_status(response: "Response") -> None:
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    if response.ok:
        return
    code = response.status_code
    cause = f"the server answered {code} {response.reason}".rstrip()
    if code in _REFUSED:
        raise SpkframeError(cause)
    if code < 500 and code not in _BUSY:
        raise DownloadFailed(cause)
    try:
        seconds = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        seconds = 0
    if seconds > LONGEST_WAIT_SECONDS:
        raise DownloadFailed(f"{cause}, and asks for a wait of {seconds:.0f} s")
    raise _Transient(cause, seconds)


def _never_connected(error: "RequestException") -> bool:
    """Whether the name was not found, the host was not reached, or a proxy refused."""
    from urllib3.exceptions import ConnectTimeoutError, ProxyError

    # urllib3 counts every failure to connect as a ConnectTimeoutError.
    return isinstance(getattr(error.__context__, "reason", None), ConnectTimeoutError | ProxyError)


def _cause(error: BaseException) -> str:
    """The innermost error, since requests wraps it in several lines of others."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error)
