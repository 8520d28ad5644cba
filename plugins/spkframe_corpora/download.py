"""Downloads a LibriSpeech subset once. An interruption at any point leaves nothing half done."""

import os
import shutil
import tarfile
from pathlib import Path, PurePosixPath

from spkframe.plugin import SpkframeError, cache_folder, suggest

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
    archive, unpacked = scratch / "archive" / f"{subset}.tar.gz", scratch / "unpacked"
    # Of an interrupted attempt, only a complete archive is worth keeping.
    shutil.rmtree(unpacked if archive.exists() else scratch, ignore_errors=True)
    try:
        _download(url, MD5[subset], archive)
        _unpack(archive, unpacked)
    except ValueError:
        raise SpkframeError(
            f"{url}: the download does not match its checksum, and was discarded. Try again."
        ) from None
    except (OSError, tarfile.TarError) as error:
        raise SpkframeError(
            f"{url}: could not be fetched into {home.parent} ({error}). Try again, or unpack it "
            "yourself and give its folder to --corpus."
        ) from None
    unpacked.rename(home)
    shutil.rmtree(scratch)


def _download(url: str, md5: str, archive: Path) -> None:
    import pooch
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    console = Console(stderr=True)
    with Progress(*Progress.get_default_columns(), DownloadColumn(), console=console) as progress:
        task = progress.add_task(f"Downloading {archive.name}", total=None)

        class Bar:
            """The part of tqdm's interface that pooch calls."""

            total = 0

            def update(self, size: int) -> None:
                progress.update(task, advance=size, total=self.total or None)

            def reset(self) -> None:
                progress.reset(task)

            def close(self) -> None:
                progress.refresh()

        downloader = pooch.HTTPDownloader(progressbar=Bar(), chunk_size=1 << 18, timeout=60)
        pooch.retrieve(url, f"md5:{md5}", archive.name, archive.parent, downloader=downloader)


def _unpack(archive: Path, folder: Path) -> None:
    """Plain files only, and only below `folder`: no links, devices or permissions."""
    with tarfile.open(archive) as members:
        for member in members:
            name = PurePosixPath(member.name)
            if name.is_absolute() or ".." in name.parts:
                raise tarfile.TarError(f"it would write outside its folder: {member.name}")
            if member.isfile() and (source := members.extractfile(member)):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with source, (folder / name).open("wb") as target:
                    shutil.copyfileobj(source, target)
