"""TIMIT and NTIMIT as distributed, with their phone labels."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

from spkframe.audio import AudioFile, children, walk
from spkframe.plugin import AudioError, Corpus, CorpusFormat, Phone, Utterance
from spkframe_corpora.files import SEXES, corpus_name, read_lines

LAYOUT = re.compile(r"(?:^|/)(dr[1-8])/([fm]\w+)/(s[aix]\d+)(?:\.\w+)+$")
DEEPEST_REGION = 4
LABEL_RATE = 16000
"""Labels count samples of the original, also beside a copy that was resampled."""
PHONE_CLASS = {
    phone: phone_class
    for phone_class, phones in {
        "silence": "h# pau epi",
        "vowel": "iy ih eh ae aa ah ao uh uw ux er ax ix axr ax-h",
        "diphthong": "ey ay oy aw ow",
        "approximant": "l r w y hh hv el",
        "nasal": "m n ng em en eng nx",
        "fricative": "s sh z zh f th v dh jh ch",
        "stop": "b d g p t k dx q bcl dcl gcl pcl tcl kcl",
    }.items()
    for phone in phones.split()
}


class LabelledFile(AudioFile):
    """A sentence with a `.PHN` file beside it."""

    @property
    def digest(self) -> str:
        if "_labelled_digest" not in vars(self):
            both = f"{super().digest} {self.phones()}"
            vars(self)["_labelled_digest"] = hashlib.sha256(both.encode()).hexdigest()
        return str(vars(self)["_labelled_digest"])

    def phones(self) -> Sequence[Phone]:
        stem = self.path.name.partition(".")[0]
        names = (f"{stem}.PHN", f"{stem}.phn", f"{stem.upper()}.PHN", f"{stem.lower()}.phn")
        labels = next(filter(Path.is_file, map(self.path.with_name, names)), None)
        return () if labels is None else _read_phones(labels)


class Timit(CorpusFormat):
    """TIMIT or NTIMIT as distributed. `sx` sentences enrol; `sa` and `si` test.

    Each speaker has one session, and the dialect region (`dr1` to `dr8`) is the group.
    """

    name = "timit"
    priority = 20

    def recognises(self, location: str) -> bool:
        return Path(location).is_dir() and _has_region(Path(location).absolute(), DEEPEST_REGION)

    def load(self, location: str) -> Corpus:
        sentences: dict[str, tuple[Path, Utterance]] = {}
        problems: list[str] = []
        listing = walk(location)
        # A file that cannot be read stands for its sentence only if no other does.
        for path in (*listing.audio, *listing.passed_over):
            # The discs also hold sample files and calibration tones.
            if match := LAYOUT.search(path.absolute().as_posix().lower()):
                region, speaker, sentence = match.groups()
                utterance = Utterance(
                    f"{speaker}_{sentence}",
                    speaker,
                    LabelledFile(path),
                    session="1",
                    sex=SEXES[speaker[0]],
                    custom_role="enroll" if sentence.startswith("sx") else "test",
                    group=region,
                )
                # A converted copy beside the original, such as SA1.WAV.wav, is the same sentence.
                first, _ = sentences.setdefault(utterance.name, (path, utterance))
                if first.parent != path.parent and not problems:
                    problems.append(
                        f"{location} holds two copies of the corpus, with {first} and {path}. "
                        "Give the folder of one."
                    )
        utterances = tuple(sentences[name][1] for name in sorted(sentences))
        return Corpus(corpus_name(location), utterances, problems=tuple(problems))


def _has_region(folder: Path, depth: int) -> bool:
    if re.fullmatch(r"dr[1-8]", folder.name.lower()):
        return any(LAYOUT.search(path.as_posix().lower()) for path in walk(folder).audio)
    return depth > 0 and any(
        _has_region(folder / entry.name, depth - 1)
        for entry in children(folder)
        if re.search(r"^dr[1-8]$|timit|train|test|data|raw", entry.name.lower()) and entry.is_dir()
    )


def _read_phones(path: Path) -> tuple[Phone, ...]:
    problems: list[str] = []
    phones = []
    for number, line in read_lines(path, problems):
        match = re.fullmatch(r"\s*(\d{1,12})\s+(\d{1,12})\s+(\S+)\s*", line.lower())
        if match is None or match[3] not in PHONE_CLASS:
            raise AudioError(
                f"{path}, line {number}: '{line.strip()[:100]}' is not a first sample, a last "
                "sample and one of TIMIT's phones. Copy the file again."
            )
        start, end = int(match[1]) / LABEL_RATE, int(match[2]) / LABEL_RATE
        phones.append(Phone(start, end, PHONE_CLASS[match[3]]))
    if problems:
        raise AudioError(problems[0])
    return tuple(sorted(phones, key=lambda phone: phone.start))
