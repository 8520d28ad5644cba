"""LibriSpeech, on disk or by name."""

import re
from pathlib import Path

from spkframe.audio import AudioFile, walk
from spkframe.plugin import Corpus, CorpusFormat, Utterance
from spkframe_corpora.download import fetch_subset
from spkframe_corpora.files import SEXES, Sex, child, corpus_name, note_left_out, regular_file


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
        root = fetch_subset(location.partition(":")[2]) if _is_name(location) else Path(location)
        sexes = _sexes(root.absolute())
        utterances, strays = [], []
        listing = walk(root)
        for path in listing.files:
            if not _follows_layout(path):
                if path in listing.passed_over:
                    note_left_out(listing.passed_over[path])
                else:
                    strays.append(path)
                continue
            speaker, chapter, _ = path.stem.split("-")
            utterances.append(
                Utterance(
                    path.stem,
                    speaker,
                    AudioFile(path),
                    session=chapter,
                    sex=sexes.get(speaker),
                    group=path.absolute().parents[2].name,
                )
            )
        name = location if _is_name(location) else corpus_name(location)
        problems = tuple(
            f"{path}: LibriSpeech's files are SPEAKER/CHAPTER/SPEAKER-CHAPTER-N. Move out those "
            f"that are not ({len(strays):,}), or give a sub-folder as the corpus."
            for path in strays[:1]
        )
        return Corpus(name, tuple(utterances), problems=problems)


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
