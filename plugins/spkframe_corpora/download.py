"""Downloads a LibriSpeech subset once. An interruption at any point leaves nothing half done."""

import hashlib
import os
import shutil
import tarfile
from pathlib import Path

from spkframe.plugin import SpkframeError, cache_folder, download, suggest

PUBLISHER = "https://www.openslr.org/resources/12/"
MD5 = {
    "dev-clean": "42e2234ba48799c1f50f24a7926300a1",
    "dev-other": "c8d0bcc9cca99d4f8b62fcc847357931",
    "test-clean": "32fa31d27d2e1cad72775fee3f4849a9",
    "test-other": "fb5a50374b501bb3bac4815ee91d3135",
    "train-clean-100": "2a93770f6d5c6c964bc36631d331a522",
}


def fetch_subset(subset: str) -> Path:
    """The subset's folder."""
    from filelock import FileLock

    if subset not in MD5:
        raise SpkframeError(f"librispeech:{subset} is not a subset. {suggest(subset, MD5)}")
    data = cache_folder() / "downloads"
    home = data / f"librispeech-{subset}"
    if not home.is_dir():
        data.mkdir(parents=True, exist_ok=True)
        with FileLock(data / f".{home.name}.lock"):
            if not home.is_dir():
                _install(subset, data / f".{home.name}.partial", home)
    return home / "LibriSpeech" / subset


def _install(subset: str, scratch: Path, home: Path) -> None:
    url = f"{os.environ.get('SPKFRAME_LIBRISPEECH_URL', PUBLISHER).rstrip('/')}/{subset}.tar.gz"
    remedy = "Try again, or unpack it yourself and give its folder to --corpus."
    try:
        archive = download(url, f"librispeech-{subset}.tar.gz", sha256=None)
    except SpkframeError as error:
        raise SpkframeError(f"{error} {remedy}") from None
    with archive.open("rb") as file:
        checksum = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    if checksum.hexdigest() != MD5[subset]:
        archive.unlink()
        raise SpkframeError(f"{url} does not match its checksum, and was discarded. {remedy}")
    shutil.rmtree(scratch, ignore_errors=True)  # left by an attempt that was interrupted
    try:
        with tarfile.open(archive) as members:
            # Before Python 3.11.4 there is no filter, and the checksum alone vouches for it.
            members.extraction_filter = getattr(tarfile, "data_filter", None)
            members.extractall(scratch)
    except (OSError, tarfile.TarError) as error:
        raise SpkframeError(f"{archive}: could not be unpacked ({error}). {remedy}") from None
    scratch.rename(home)
    archive.unlink()
