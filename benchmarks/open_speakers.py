"""The speakers on whom a library's decision is fitted, and those on whom it is measured.

Every other speaker of dev-clean, dev-other and speechocean762 is in the `fitted` half, and the rest
are `unseen`. LibriSpeech enrols from a speaker's longest chapter and tests on the others.
speechocean762 has one session, so it enrols from the first sentences and tests on the rest.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spkframe.corpora import load_corpus
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Utterance

RATE = 16_000
ENROL_SECONDS = 30
CORPORA = {
    "LibriSpeech": ("LibriSpeech/dev-clean", "LibriSpeech/dev-other"),
    "speechocean762": ("speechocean762",),
}
HALVES = ("fitted", "unseen")


@dataclass(frozen=True, eq=False)
class Person:
    name: str
    enrolment: list[Floats]
    """About 30 s, file by file. Empty for a reader with one chapter, who is only a stranger."""
    rest: list[Floats]
    """Each session that is left to test on."""

    def tests(self, seconds: float, most: int) -> list[Floats]:
        """Spread evenly, and cut with no regard to pauses."""
        size = round(seconds * RATE)
        cuts = [x[at : at + size] for x in self.rest for at in range(0, len(x) - size + 1, size)]
        return [cuts[i] for i in np.linspace(0, len(cuts) - 1, min(most, len(cuts))).astype(int)]


def people(speech: Path, corpus: str, half: str) -> Iterator[Person]:
    for folder in CORPORA[corpus]:
        sessions: dict[str, dict[object, list[Utterance]]] = defaultdict(lambda: defaultdict(list))
        for each in load_corpus(speech / folder).utterances:
            sessions[each.speaker][each.session].append(each)
        for name in sorted(sessions)[HALVES.index(half) :: 2]:
            read = [[_samples(each) for each in session] for session in sessions[name].values()]
            longest, *others = sorted(read, key=lambda files: -sum(map(len, files)))
            if corpus == "speechocean762":
                enrolment = first_seconds(longest[:-3], ENROL_SECONDS)
                others = [longest[len(enrolment) :]]
            elif others:
                enrolment = first_seconds(longest, ENROL_SECONDS)
            else:
                enrolment, others = [], [longest]
            yield Person(name, enrolment, [np.concatenate(files) for files in others])


def first_seconds(files: Sequence[Floats], seconds: float) -> list[Floats]:
    """The first files, with the last cut short. A scrap of under a second is dropped."""
    left = round(seconds * RATE) - np.cumsum([0, *map(len, files)])
    return [file[:room] for file, room in zip(files, left, strict=False) if room >= RATE]


def _samples(utterance: Utterance) -> Floats:
    return next(utterance.recording.read([(0, utterance.stop)], RATE))


def telephoned(samples: Floats, rng: np.random.Generator) -> Floats:
    """Through a simulated line of about 300-3,400 Hz with 8-bit mu-law, and back up to 16 kHz."""
    from scipy import signal

    edges = rng.uniform(200, 350), rng.uniform(3200, 3600)
    line = signal.sosfilt(
        signal.butter(4, edges, "bandpass", fs=8000, output="sos"),
        signal.resample_poly(samples, 1, 2),
    )
    line *= 0.5 / np.abs(line).max()
    coded = np.round(127 * np.log1p(255 * np.abs(line)) / np.log(256)) / 127
    decoded = np.sign(line) * (256**coded - 1) / 255
    return signal.resample_poly(decoded, 2, 1).astype(np.float32)
