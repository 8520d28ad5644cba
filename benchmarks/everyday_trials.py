"""The speech on which the built-in system is calibrated: three corpora, as recorded and damaged."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from damage import RATE, Damage, none, through

from spkframe import AudioError
from spkframe.audio import AudioArray
from spkframe.corpora import load_corpus
from spkframe.data.corpus import Utterance
from spkframe.numerics import even_step
from spkframe.plugin import Floats, Rng, Voiceprint
from spkframe.voices.hearing import clip_of
from spkframe.voices.system import VoiceSystem
from spkframe_frontend import Clipping, Codec, Level, Microphone, Music, Noise, Reverb, Telephone

CORPORA = {
    "LibriSpeech": ("LibriSpeech/dev-clean", "LibriSpeech/dev-other"),
    "speechocean762": ("speechocean762",),
    "AN4": ("an4",),
}
DAMAGE = {
    "LibriSpeech": ("telephone", "music", "noise", "room", "clipped"),
    "speechocean762": ("telephone", "music"),
    "AN4": ("telephone", "music"),
}
MOST_SPEAKERS, DAMAGED_SPEAKERS = 73, 36
ENROLMENT_CUTS = (3, 10, 30)
"""Seconds. An enrolment is the first one, two or three of the pieces that end here."""
TEST_SECONDS = (3, 3, 1, 3, 8, 3, 1.7, 3, 3, 3)
DAMAGED_TESTS = 4

ByBand = dict[int, Voiceprint]
"""One recording on the wide band, which is 0, and on the narrow band."""


@dataclass(frozen=True, eq=False)
class Person:
    enrolment: list[Floats]
    """Empty for a reader with one chapter, who is only a stranger."""
    tests: list[Floats]


@dataclass(frozen=True, eq=False)
class Heard:
    """One corpus in one condition, by speaker."""

    enrolments: dict[str, list[ByBand]]
    tests: dict[str, list[list[ByBand]]]
    """Each test is one or more recordings."""


def people(speech: Path, corpus: str) -> Iterator[tuple[str, Person]]:
    """LibriSpeech's tests are from other chapters. The other corpora have one session."""
    sessions: dict[str, dict[object, list[Utterance]]] = defaultdict(lambda: defaultdict(list))
    for folder in CORPORA[corpus]:
        for utterance in load_corpus(speech / folder).utterances:
            sessions[utterance.speaker][utterance.session].append(utterance)
    for name in sorted(sessions)[-MOST_SPEAKERS:]:
        enrolled, *others = sorted(sessions[name].values(), key=len, reverse=True)
        tested = [utterance for session in others for utterance in session]
        if corpus != "LibriSpeech":
            files = [*enrolled, *tested]
            enrolled, tested = files[: len(files) * 3 // 5], files[len(files) * 3 // 5 :]
        elif not tested:
            enrolled, tested = [], enrolled
        tested = tested[:: even_step(len(tested), len(TEST_SECONDS))]
        tests = [
            _read([utterance], seconds, start=0.7 if corpus == "LibriSpeech" else 0.0)
            for utterance, seconds in zip(tested, TEST_SECONDS, strict=False)
        ]
        pieces = np.split(_read(enrolled, ENROLMENT_CUTS[-1]), RATE * np.array(ENROLMENT_CUTS))
        yield name, Person([piece for piece in pieces if len(piece) >= RATE], tests)


def _read(utterances: Sequence[Utterance], seconds: float, start: float = 0.0) -> Floats:
    """So many seconds of them, each from its second `start`, to skip a leading silence."""
    samples = np.empty(0, np.float32)
    for utterance in utterances:
        if (left := seconds - len(samples) / RATE) > 0.1:
            span = (start, min(start + left, utterance.stop))
            samples = np.r_[samples, next(utterance.recording.read([span], RATE))]
    return samples


def _line(samples: Floats, rng: Rng) -> Floats:
    """One telephone line for everybody."""
    line = Telephone(low_hz=280, downsample=True), Level(), Codec(format="g711")
    return through(samples, np.random.default_rng(1), Microphone(deviation_db=6), *line)


def _room(samples: Floats, rng: Rng) -> Floats:
    """One room and one microphone for everybody."""
    room = Reverb(rt60=(0.4,), direct_db=(2,))
    return through(samples, np.random.default_rng(2), Microphone(), room)


def _clipped(samples: Floats, rng: Rng) -> Floats:
    return through(samples, rng, Clipping(peak_db=(20 * np.log10(rng.uniform(3, 12)),)))


CONDITIONS: dict[str, Damage] = {
    "clean": none,
    "telephone": _line,
    "music": lambda samples, rng: through(samples, rng, Music(snr_db=(5, 20))),
    "noise": lambda samples, rng: through(samples, rng, Noise(snr_db=(5, 20), color="pink")),
    "room": _room,
    "clipped": _clipped,
}


def hear(bands: Sequence[VoiceSystem], persons: dict[str, Person], condition: str) -> Heard:
    """Only clean enrolments are heard on both bands. The rest get the first that suits them."""
    rng, is_clean = np.random.default_rng(0), condition == "clean"

    def recordings(pieces: Sequence[Floats], *, both: bool = False) -> Iterator[ByBand]:
        for samples in pieces:
            damaged = CONDITIONS[condition](samples, rng).astype(np.float32)
            clip = clip_of(AudioArray(damaged, RATE))
            by_band: ByBand = {}
            for band, system in enumerate(bands):
                with suppress(AudioError):
                    if both or not by_band:
                        by_band[band] = system.with_all_features(system.voiceprint(clip, "enroll"))
            if by_band:
                yield by_band

    names = list(persons)
    if condition not in ("clean", "telephone"):
        names = [name for name in names if persons[name].enrolment][:DAMAGED_SPEAKERS]
    most_tests = None if is_clean else DAMAGED_TESTS
    return Heard(
        {name: list(recordings(persons[name].enrolment, both=is_clean)) for name in names},
        {name: [[test] for test in recordings(persons[name].tests[:most_tests])] for name in names},
    )
