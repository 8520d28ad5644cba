"""The one way that files are downloaded: whole and checked, or not at all."""

import os
import re
import string
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import cache_folder
from spkframe._utils.partial_download import PartialDownload

if TYPE_CHECKING:
    from requests import PreparedRequest, RequestException, Response

ATTEMPTS = 4
FIRST_PAUSE_SECONDS = 0.5
CONNECT_SECONDS = 4.0
STALL_SECONDS = 15.0
LONGEST_WAIT_SECONDS = 60
"""A server whose `Retry-After` asks for more is not asked again."""
CHUNK_BYTES = 1 << 14
"""A stall loses up to this much."""

_HUB = "https://huggingface.co/"
_REFUSED = (401, 403, 407, 451)
_BUSY = (408, 425, 429)
_NO_SUCH_RANGE = (400, 416, 501)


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
    if address.startswith(_HUB):
        return _hub() + address.removeprefix(_HUB)
    return address


def _hub() -> str:
    """The hub's address. It ends in a slash, so no address at another host starts with it."""
    return (os.environ.get("HF_ENDPOINT") or _HUB).rstrip("/") + "/"


def download(
    address: str, name: str, sha256: str | None, *, md5: str | None = None, quiet: bool = False
) -> Path:
    """The file `name` among the downloads, which is fetched from `address` if it is not there.

    It appears whole and checked, or not at all. `md5` is for a publisher who gives no `sha256`.
    Processes that want it together fetch it once. After a busy server, a stall or a cut connection
    it goes on from where it stopped, and so does a later call.
    """
    file = downloads_folder() / name
    if file.is_file():
        return file
    address = hub_address(address)
    at_hub = address.startswith(_hub())
    if os.environ.get("SPKFRAME_OFFLINE", "0") not in ("", "0"):
        raise SpkframeError(f"SPKFRAME_OFFLINE is set, so {address} was not downloaded.")
    if at_hub and os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
        raise SpkframeError(f"HF_HUB_OFFLINE is set, so {address} was not downloaded.")
    from filelock import FileLock

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_name(f".{file.name}.lock")):
            if not file.is_file():
                partial = PartialDownload(file, "sha256" if sha256 else "md5", sha256 or md5)
                _Transfer(address, partial, at_hub=at_hub, quiet=quiet).run()
                partial.finish()
    except OSError as error:
        raise DownloadFailed(
            f"{address} could not be saved in {file.parent} ({_cause(error)})."
        ) from None
    except SpkframeError as error:
        kind = DownloadFailed if isinstance(error, DownloadFailed) else SpkframeError
        raise kind(f"{address} could not be downloaded ({error}).") from None
    return file


class _Transfer:
    """The attempts at one file."""

    def __init__(
        self, address: str, partial: PartialDownload, *, at_hub: bool, quiet: bool
    ) -> None:
        self.address = address
        self.partial = partial
        self.at_hub = at_hub
        self.quiet = quiet
        self._answered = False
        """Whether the server was ever reached. If not, there is no second attempt."""
        self._resumed = False
        """Whether the latest attempt went on from an earlier one's bytes."""
        self._furthest = 0
        """The most bytes that any attempt has left."""

    def run(self) -> None:
        """A large file may stall often, so a resumption that gets further starts a new count."""
        import tenacity

        def pause(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            usual = tenacity.wait_exponential(FIRST_PAUSE_SECONDS)(state)
            return max(usual, getattr(error, "retry_after", 0.0))

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Transient),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=pause,
            reraise=True,
        )
        while not retrying(self._advance):
            pass

    def _advance(self) -> bool:
        """One attempt: True if the file is whole, and False if a resumption got further.

        Any other stall raises `_Transient`, and so counts as one of the `ATTEMPTS`.
        """
        furthest = self._furthest
        try:
            self._attempt()
        except _Transient:
            self._furthest = max(furthest, self.partial.size)
            if not self._resumed or self._furthest == furthest:
                raise
            return False
        return True

    def _attempt(self) -> None:
        import requests

        self._resumed = False
        try:
            with self._response() as response:
                self._receive(response)
        except requests.RequestException as error:
            if not self._answered and _never_connected(error):
                raise SpkframeError(_cause(error)) from None
            self._answered = True
            raise _Transient(_cause(error)) from None

    def _response(self) -> "Response":
        if self.at_hub and os.environ.get("HF_TOKEN", "").strip():
            response = self._get(_with_token)
            if response.status_code != HTTPStatus.UNAUTHORIZED:
                return response
            response.close()  # The hub refuses an expired token even for a public file.
        return self._get(None)

    def _get(self, auth: "Callable[[PreparedRequest], PreparedRequest] | None") -> "Response":
        import requests

        headers = {"Accept-Encoding": "identity"}  # A range counts the bytes as they are sent.
        if self.partial.can_resume:
            headers["Range"] = f"bytes={self.partial.size}-"
        return requests.get(
            self.address,
            headers=headers,
            auth=auth,
            stream=True,
            timeout=(CONNECT_SECONDS, STALL_SECONDS),
            hooks={"response": self._note_answer},  # A redirection is an answer too.
        )

    def _note_answer(self, response: "Response", **_: object) -> None:
        self._answered = True

    def _receive(self, response: "Response") -> None:
        partial = self.partial
        if partial.can_resume and response.status_code in _NO_SUCH_RANGE:
            # Our part is the whole file or part of another, or the server takes no ranges.
            if partial.checksum and partial.matches():
                return
            partial.discard()
            raise _Transient("the server would not send the rest of the file")
        _check_status(response, at_hub=self.at_hub)
        if response.status_code == HTTPStatus.PARTIAL_CONTENT:
            self._receive_rest(response)
            worth_retrying = True  # The earlier part may be of another file.
        else:  # The whole file, also from a server that ignores `Range`.
            total = response.raw.length_remaining
            partial.start(_version(response))
            self._save(response, total)
            worth_retrying = total is None  # Only the checksum then shows a cut connection.
        if not partial.matches():
            partial.discard()
            kind = _Transient if worth_retrying else DownloadFailed
            raise kind("what came does not match its checksum, and was discarded")

    def _receive_rest(self, response: "Response") -> None:
        sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
        if not sent or not self.partial.continues_with(int(sent[1]), _version(response)):
            self.partial.discard()
            raise _Transient("the server sent a part that does not follow what had come")
        self._resumed = True
        total = int(sent[2])
        self._save(response, total)
        if self.partial.size < total:
            raise _Transient("the server sent only a part")

    def _save(self, response: "Response", total: int | None) -> None:
        from rich.progress import DownloadColumn, Progress

        from spkframe._utils.terminal import new_console

        progress = Progress(
            *Progress.get_default_columns(),
            DownloadColumn(),
            console=new_console(stderr=True, quiet=self.quiet),
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with progress, self.partial.path.open("ab") as file:
            label = f"Downloading {self.partial.destination.name}"
            task = progress.add_task(label, total=total, completed=self.partial.size)
            for chunk in response.iter_content(CHUNK_BYTES):
                progress.advance(task, file.write(chunk))


def _with_token(request: "PreparedRequest") -> "PreparedRequest":
    """requests drops this header when it is redirected to another host or port."""
    # A character that no header may hold would raise an error that shows the token.
    token = quote(os.fsencode(os.environ["HF_TOKEN"].strip()), safe=string.punctuation)
    request.headers["Authorization"] = f"Bearer {token}"
    return request


def _version(response: "Response") -> str:
    """What changes whenever the server's file does. It is empty if the server tells nothing."""
    return response.headers.get("ETag") or response.headers.get("Last-Modified", "")


def _check_status(response: "Response", *, at_hub: bool) -> None:
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    if response.ok:
        return
    code = response.status_code
    cause = f"the server answered {code} {response.reason}".rstrip()
    if at_hub and code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        cause += "; a private or gated repository needs a valid token in HF_TOKEN"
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
