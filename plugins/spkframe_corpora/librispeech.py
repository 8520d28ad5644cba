"""LibriSpeech, on disk or downloaded by name."""

import os
import re
import shutil
import tarfile
from pathlib import Path

from spkframe.audio import AudioFile, walk
from spkframe.plugin import (
    Corpus,
    CorpusFormat,
    Note,
    SpkframeError,
    Utterance,
    cache_folder,
    download,
    suggest,
    tell,
)
from spkframe_corpora.files import SEXES, Sex, child, corpus_name, note_left_out, regular_file

PUBLISHER = "https://www.openslr.org/resources/12/"
MD5 = {
    "dev-clean": "42e2234ba48799c1f50f24a7926300a1",
    "dev-other": "c8d0bcc9cca99d4f8b62fcc847357931",
    "test-clean": "32fa31d27d2e1cad72775fee3f4849a9",
    "test-other": "fb5a50374b501bb3bac4815ee91d3135",
    "train-clean-100": "2a93770f6d5c6c964bc36631d331a522",
}
MEGABYTES = {
    "dev-clean": 338,
    "dev-other": 314,
    "test-clean": 347,
    "test-other": 329,
    "train-clean-100": 6387,
}


class LibriSpeech(CorpusFormat):
    """LibriSpeech's folders, or `librispeech:dev-clean` and the like, which download once.

    A chapter is a session.
    """

    name = "librispeech"
    priority = 10

    def recognises(self, location: str) -> bool:
        if _is_name(location):
            return True
        audio = walk(location).audio if Path(location).is_dir() else ()
        return bool(audio) and _follows_layout(audio[0])

    def load(self, location: str) -> Corpus:
        subset = location.partition(":")[2]
        root = fetch_subsets(subset)[subset] if _is_name(location) else Path(location)
        sexes = _sexes(root.absolute())
        utterances, misplaced = [], []
        listing = walk(root)
        for path in listing.files:
            if _follows_layout(path):
                speaker, chapter, _ = path.stem.split("-")
                sex, group = sexes.get(speaker), path.absolute().parents[2].name
                audio = AudioFile(path)
                utterances.append(
                    Utterance(path.stem, speaker, audio, session=chapter, sex=sex, group=group)
                )
            elif path in listing.passed_over:
                note_left_out(listing.passed_over[path])
            else:
                misplaced.append(path)
        problems = []
        if misplaced:
            problems.append(
                f"{misplaced[0]}: LibriSpeech's files are SPEAKER/CHAPTER/SPEAKER-CHAPTER-N. Move "
                f"out those that are not ({len(misplaced):,}), or give a sub-folder as the corpus."
            )
        name = location if _is_name(location) else corpus_name(location)
        return Corpus(name, tuple(utterances), problems=tuple(problems))


def _is_name(location: str) -> bool:
    return location.lower().partition(":")[0] == "librispeech" and not Path(location).exists()


def _follows_layout(path: Path) -> bool:
    match = re.fullmatch(r"(\d+)-(\d+)-\d+", path.stem)
    return match is not None and match.groups() == path.absolute().parts[-3:-1]


def _sexes(root: Path) -> dict[str, Sex]:
    for folder in (root, root.resolve().parent, root / "LibriSpeech"):
        if table := child(folder, "speakers.txt"):
            rows = re.findall(rb"(?m)^(\d+) *\| *([FM]) *\|", regular_file(table).read_bytes())
            return {speaker.decode(): SEXES[sex.decode().lower()] for speaker, sex in rows}
    return {}


def fetch_subsets(*subsets: str) -> dict[str, Path]:
    """Each subset's folder, downloaded once. An interruption leaves nothing half done."""
    from filelock import FileLock

    for subset in subsets:
        if subset not in MD5:
            raise SpkframeError(f"librispeech:{subset} is not a subset. {suggest(subset, MD5)}")
    data = cache_folder() / "downloads"
    homes = {subset: data / f"librispeech-{subset}" for subset in subsets}
    if missing := [subset for subset, home in homes.items() if not home.is_dir()]:
        megabytes = sum(MEGABYTES[subset] for subset in missing)
        size = f"{megabytes / 1000:.1f} GB" if megabytes >= 1000 else f"{megabytes} MB"
        wording = (
            "This needs a download of {size}, once: LibriSpeech's {subsets}. It is kept in "
            "{folder}, and takes twice that space while it is unpacked."
        )
        tell(Note("download", wording, size=size, subsets=", ".join(missing), folder=data))
    for subset in missing:
        home = homes[subset]
        data.mkdir(parents=True, exist_ok=True)
        with FileLock(data / f".{home.name}.lock"):
            if not home.is_dir():
                _install(subset, data / f".{home.name}.partial", home)
    return {subset: home / "LibriSpeech" / subset for subset, home in homes.items()}


def _install(subset: str, scratch: Path, home: Path) -> None:
    url = f"{os.environ.get('SPKFRAME_LIBRISPEECH_URL', PUBLISHER).rstrip('/')}/{subset}.tar.gz"
    remedy = (
        "Try again, or name a mirror in SPKFRAME_LIBRISPEECH_URL. For a subset alone, you can "
        "also unpack it yourself and give its folder to --corpus."
    )
    try:
        archive = download(url, f"librispeech-{subset}.tar.gz", sha256=None, md5=MD5[subset])
    except SpkframeError as error:
        raise SpkframeError(f"{error} {remedy}") from None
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
