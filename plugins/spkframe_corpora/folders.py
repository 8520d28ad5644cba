"""A folder for each speaker."""

import os
from pathlib import Path

from spkframe.audio import AudioFile, children, walk
from spkframe.lists import composed
from spkframe.plugin import Corpus, CorpusFormat, Utterance
from spkframe_corpora.files import corpus_name, note_left_out
from spkframe_corpora.levels import level_problems
from spkframe_corpora.patterns import NamePattern, example_pattern


class SpeakerFolders(CorpusFormat):
    """A sub-folder for each speaker. Deeper folders are recording sessions."""

    name = "folders"

    def recognises(self, location: str) -> bool:
        return Path(location).is_dir()

    def load(self, location: str) -> Corpus:
        root = Path(location)
        utterances = read_folders(root)
        problems = loose_files(root, utterances) or level_problems(root, utterances)
        if utterances and not any("/" in each.name for each in utterances):
            pattern = example_pattern(root, [each.name for each in utterances])
            problems[0] += (
                f" If the files' names say who speaks, give a pattern such as '{pattern}'."
            )
        speakers = {each.speaker for each in utterances}
        for entry in children(root) if utterances else ():
            if composed(entry.name) not in speakers and os.path.isdir(entry):  # noqa: PTH112
                note_left_out(f"{entry.path}: it holds no audio.")
        return Corpus(corpus_name(location), tuple(utterances), problems=tuple(problems))


FORMATS: list[type[CorpusFormat]] = [NamePattern, SpeakerFolders]


def read_folders(root: Path) -> list[Utterance]:
    """Named by their paths below `root`. A file outside any sub-folder is a speaker of its own.

    A file that might be audio and cannot be read is listed too, so that it fails with its cause.
    """
    listing, utterances = walk(root), []
    has_folders = any(path.parent != root for path in listing.audio)
    for path in listing.files:
        parts = [composed(part) for part in path.parts[len(root.parts) :]]
        if has_folders and len(parts) == 1 and path in listing.passed_over:
            # Such as the archive that the folders came from.
            note_left_out(listing.passed_over[path])
            continue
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
