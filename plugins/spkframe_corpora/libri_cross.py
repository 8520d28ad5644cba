"""libri-cross, the split of LibriSpeech on which spkframe's figures are measured."""

from collections.abc import Iterator
from pathlib import Path

from spkframe.audio import AudioFile
from spkframe.plugin import Corpus, CorpusFormat, Split, Trials, Utterance
from spkframe_corpora.librispeech import fetch_subsets
from spkframe_corpora.splits import ROLES

CHAPTERS = Path(__file__).with_name("libri_cross.txt")
SUBSETS = ("dev-clean", "dev-other", "train-clean-100")
FIRST_TEST_START, TEST_SECONDS = 0.5, 3.0


class LibriCross(CorpusFormat):
    """`libri-cross`, the split behind spkframe's figures. It downloads 7 GB of LibriSpeech once.

    A file or folder of that name is read instead, if there is one.
    """

    name = "libri_cross"
    priority = 10

    def recognises(self, location: str) -> bool:
        return location in ("libri-cross", self.name) and not Path(location).exists()

    def load(self, location: str) -> Corpus:
        utterances = tuple(_utterances(fetch_subsets(*SUBSETS)))
        enrolled = Split.by_speaker(spoken for spoken in utterances if spoken.role == "enroll")
        models = {name: tuple(spoken.name for spoken in enrolled[name]) for name in enrolled}
        tests = {spoken.name: spoken.speaker for spoken in utterances if spoken.role == "test"}
        trials = Trials.every_pair(list(models), list(tests), list(models), list(tests.values()))
        return Corpus("libri-cross", utterances, models=models, trials=trials)


def _utterances(folders: dict[str, Path]) -> Iterator[Utterance]:
    for line in CHAPTERS.read_text(encoding="utf-8").splitlines():
        if line.startswith("#"):
            continue
        role, subset, speaker, chapter, *numbers = line.split()
        # For tests, how many are cut from each sentence. Otherwise, how many sentences there are.
        counts = [int(count) for count in numbers]
        for number in range(len(counts) if role == "test" else counts[0]):
            name = f"{speaker}-{chapter}-{number:04}"
            audio = AudioFile(folders[subset] / speaker / chapter / f"{name}.flac")
            if role != "test":
                yield Utterance(name, speaker, audio, session=chapter, role=ROLES[role])
                continue
            for index in range(counts[number]):
                start = FIRST_TEST_START + index * TEST_SECONDS
                end = start + TEST_SECONDS
                test = f"{name}-{index}"
                yield Utterance(test, speaker, audio, start, end, session=chapter, role="test")
