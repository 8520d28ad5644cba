"""A folder for each speaker."""

from pathlib import Path

from spkframe.audio import AudioFile, walk
from spkframe.lists import composed
from spkframe.plugin import Corpus, CorpusFormat, Utterance
from spkframe_corpora.files import corpus_name

SUBSET_NAMES = frozenset({"train", "training", "test", "testing", "dev", "eval", "val", "valid"})


class SpeakerFolders(CorpusFormat):
    """A sub-folder for each speaker. Deeper folders are recording sessions."""

    name = "folders"

    def recognises(self, location: str) -> bool:
        return Path(location).is_dir()

    def load(self, location: str) -> Corpus:
        utterances = read_folders(Path(location))
        problems = loose_files(Path(location), utterances)
        speakers = {each.speaker for each in utterances}
        if len(speakers) > 1 and {speaker.lower() for speaker in speakers} <= SUBSET_NAMES:
            problems.append(
                f"{location}: its folders ({', '.join(sorted(speakers))}) are subsets, not "
                "speakers. Give one of them, or name them enroll/ and test/ to use them as a split."
            )
        return Corpus(corpus_name(location), tuple(utterances), problems=tuple(problems))


FORMATS: list[type[CorpusFormat]] = [SpeakerFolders]


def read_folders(root: Path) -> list[Utterance]:
    """Named by their paths below `root`. A file outside any sub-folder is a speaker of its own."""
    utterances = []
    for path in walk(root).files:
        parts = [composed(part) for part in path.parts[len(root.parts) :]]
        speaker = parts[0] if len(parts) > 1 else composed(path.stem)
        session = "/".join(parts[1:-1]) or None
        utterances.append(Utterance("/".join(parts), speaker, AudioFile(path), session=session))
    return utterances


def loose_files(root: Path, utterances: list[Utterance]) -> list[str]:
    loose = [each.name for each in utterances if "/" not in each.name]
    if not loose:
        return []
    others = f" or {len(loose) - 1:,} other files" if len(loose) > 1 else ""
    return [
        f"{root}: no speaker is known for '{loose[0]}'{others}. "
        "Move each file into a sub-folder named after its speaker."
    ]
