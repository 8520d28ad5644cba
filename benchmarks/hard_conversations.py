"""Conversations that are harder than spliced readings, with their true turns.

They have overlaps, short answers, laughter and uneven shares. People change their level, their
pitch, their manner and their distance from the microphone, and some change their line. They last
from 2 s to seven minutes. Each draws its own settings from its seed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import damage
import numpy as np
import soxr
from scipy import signal
from spliced import LEVEL, RATE, sentences, sessions, spoken

from spkframe.lists import Turn
from spkframe.plugin import Floats, Rng

FITTING_READERS = (
    *["LibriSpeech/dev-other/*/"] * 3,
    *["speechocean762/*/"] * 2,
    "LibriSpeech/train-clean-100/*/",
)
"""Each conversation takes its people from one of these."""
OTHER_READERS = ("LibriSpeech/dev-clean/*/",)


@dataclass(frozen=True)
class Kind:
    setting: str
    """`studio`, `room`, `call`, or `remote`, where each person has a connection of their own."""
    counts: Sequence[int]
    """Of people, one of which is drawn."""
    seconds: tuple[float, float]
    is_round: bool = False
    """Whether each person speaks once, for about `seconds`, as in a round of introductions."""


_ANY_COUNT, _CLIP_COUNT = (1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 8), (1, 1, 1, 2, 2, 3)
KINDS = {
    "Studio": Kind("studio", _ANY_COUNT, (15, 300)),
    "Room": Kind("room", _ANY_COUNT, (15, 300)),
    "Chat in a room": Kind("room", (1, 2, 2, 2, 3, 4), (30, 420)),
    "Remote": Kind("remote", _ANY_COUNT, (15, 300)),
    "Call": Kind("call", (1, 2, 2, 2, 3), (15, 300)),
    "One-minute call": Kind("call", (2,), (60, 60)),
    "Clip": Kind("studio", _CLIP_COUNT, (2, 15)),
    "Clip in a room": Kind("room", _CLIP_COUNT, (2, 15)),
    "Clip of a call": Kind("call", _CLIP_COUNT, (2, 15)),
    "Crowd": Kind("studio", (15, 20, 25), (300, 420)),
    "Introductions": Kind("studio", (3, 4, 5, 6, 7, 8), (2.5, 6), is_round=True),
    "Introductions in a room": Kind("room", (3, 4, 5, 6, 7, 8), (2.5, 6), is_round=True),
}


@dataclass
class Person:
    name: str
    speech: Iterator[Floats]
    share: float
    gain_db: float
    liveliness: float
    """From 0 to 1: how far their voice strays from turn to turn, and how often they laugh."""
    places: list[Floats]
    """The impulse responses from where they sit, or turn to."""
    waiting: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    answers: list[Floats] = field(default_factory=list)

    def say(self, seconds: float, rng: Rng) -> Floats | None:
        """Their next speech, which ends at a quiet moment. None once they have run out."""
        length = round(seconds * RATE)
        while len(self.waiting) < length and (more := next(self.speech, None)) is not None:
            self.waiting = np.concatenate([self.waiting, more])
        if len(self.waiting) < min(length, RATE):
            return None
        ends = np.linspace(0.7, 1, 12) * min(length, len(self.waiting))
        end = min(map(int, ends), key=lambda end: self.waiting[end - 320 : end].std())
        samples, self.waiting = self.waiting[:end], self.waiting[end:]
        samples = _faster(samples, rng.normal(0, 0.025 * self.liveliness))
        if rng.random() < 0.3 * self.liveliness:
            return _with_effort(samples, rng.choice([-0.5, 1, 1]) * rng.uniform(0.4, 1))
        return samples

    def answer(self, rng: Rng) -> Floats | None:
        """One of their few short answers, never twice alike, or a laugh."""
        if len(self.answers) < 2 or rng.random() < 0.4:
            if (samples := self.say(rng.uniform(0.35, 1.1), rng)) is None:
                return None
            self.answers.append(samples)
        samples = self.answers[rng.integers(len(self.answers))]
        if rng.random() < 0.4 * self.liveliness:
            return _laugh(samples, rng)
        return _with_effort(_faster(samples, rng.normal(0, 0.04)), rng.normal(0, 0.5))


def hard_conversation(
    speech: Path, kind: Kind, seed: int, corpora: Sequence[str] = FITTING_READERS
) -> tuple[Floats, list[Turn]]:
    rng = np.random.default_rng([30, seed])
    people = _cast(speech, rng.choice(corpora), rng.choice(kind.counts), kind.setting, rng)
    seconds = np.exp(rng.uniform(*np.log(kind.seconds)))
    tracks, turns = (_round if kind.is_round else _talk)(people, seconds, rng)
    mix = sum(_line(track, kind.setting, rng) for track in tracks if track.any())
    mix = damage.noise(mix, rng, *((10, 30) if kind.setting == "room" else (25, 45)))
    if kind.setting == "call":
        mix = damage.band(mix, rng)
    elif rng.random() < 0.5:  # One device records everyone, which makes them more alike.
        mix = _changed(mix, rng.choice([damage.microphone, damage.codec]), rng)
    return (mix / max(1, np.abs(mix).max())).astype(np.float32), turns


class _Floor:
    """What each person has said so far, and when."""

    def __init__(self, people: Sequence[Person], seconds: float, rng: Rng) -> None:
        length = round((seconds + 60) * RATE)
        self.tracks = {person.name: np.zeros(length, np.float32) for person in people}
        self.turns: list[Turn] = []
        self.busy_until = dict.fromkeys(self.tracks, 0.0)
        self.rng = rng

    def speak(self, person: Person, start: float, samples: Floats | None) -> float | None:
        """When they end. None if they have nothing to say."""
        if samples is None:
            return None
        start = max(start, self.busy_until[person.name])
        for first, last in start + spoken(samples, LEVEL) / RATE:
            self.turns.append(Turn(first, last, person.name))
        heard = signal.oaconvolve(samples, person.places[self.rng.integers(len(person.places))])
        heard *= 10 ** ((person.gain_db + self.rng.normal(0, 2.5)) / 20)
        self.tracks[person.name][round(start * RATE) :][: len(heard)] += heard
        self.busy_until[person.name] = start + len(samples) / RATE
        return self.busy_until[person.name]

    def recorded(self) -> tuple[list[Floats], list[Turn]]:
        """Each person's own track [sample], and the turns in order."""
        length = round((max(self.busy_until.values()) + 0.5) * RATE)
        turns = sorted(self.turns, key=lambda turn: turn.start)
        return [track[:length] for track in self.tracks.values()], turns


def _round(people: Sequence[Person], seconds: float, rng: Rng) -> tuple[list[Floats], list[Turn]]:
    floor, now = _Floor(people, 2 * seconds * len(people), rng), 0.3
    for person in people:
        end = floor.speak(person, now, person.say(seconds * rng.uniform(0.9, 1.5), rng))
        now = (end or now) + rng.exponential(0.5)
    return floor.recorded()


def _talk(people: Sequence[Person], seconds: float, rng: Rng) -> tuple[list[Floats], list[Turn]]:
    usual_turn, eagerness = rng.uniform(1.5, 6), rng.uniform(0, 1) * min(1, seconds / 15)
    floor = _Floor(people, seconds, rng)
    now, last, left = 0.3, None, list(people)
    while now < seconds and len(left) >= min(2, len(people)):
        choices = [person for person in left if person is not last or rng.random() < 0.15] or left
        shares = np.array([person.share for person in choices])
        last = choices[rng.choice(len(choices), p=shares / shares.sum())]
        length = rng.lognormal(np.log(usual_turn * last.share**0.5), 0.8)
        length = np.clip(length, 0.8, min(25, seconds / len(people) + 1))
        samples = last.answer(rng) if floor.turns and rng.random() < 0.2 else last.say(length, rng)
        if (end := floor.speak(last, now, samples)) is None:
            left.remove(last)
            continue
        listeners = [person for person in left if person is not last]
        for _ in range(rng.poisson(eagerness * (end - now) / 6) if listeners else 0):
            listener = listeners[rng.integers(len(listeners))]
            floor.speak(listener, rng.uniform(now, end), listener.answer(rng))
        interrupts = listeners and rng.random() < 0.4 * eagerness
        now = max(now + 0.3, end + (-rng.uniform(0.1, 1.5) if interrupts else rng.exponential(0.5)))
    return floor.recorded()


def _cast(speech: Path, corpus: str, count: int, setting: str, rng: Rng) -> list[Person]:
    readers = sorted(folder for folder in speech.glob(corpus) if folder.is_dir())
    reverberation = rng.uniform(0.2, 0.7) if setting == "room" else 0
    shares = rng.dirichlet(np.full(count, rng.choice([1, 4]))) * count + 0.05
    people = []
    for index, share in zip(rng.choice(len(readers), count, replace=False), shares, strict=True):
        # Some alternate between two chapters, as a voice changes with mood and subject.
        chapters = rng.permutation(sessions(readers[index]))[: 2 if rng.random() < 0.3 else 1]
        script = _in_turn([sentences(chapter) for chapter in chapters])
        places = [_response(reverberation, rng) for _ in range(2)]
        people.append(
            Person(readers[index].name, script, share, rng.normal(0, 4), rng.random(), places)
        )
    return people


def _faster(samples: Floats, log_speed: float) -> Floats:
    """It shifts the pitch and the formants alike."""
    return soxr.resample(samples, RATE * np.exp(log_speed), RATE)


def _with_effort(samples: Floats, effort: float) -> Floats:
    """Higher, faster and brighter, but with the same formants. At 1, the pitch is a third up."""
    log_pitch = 0.28 * effort
    faster = _faster(samples, log_pitch)
    hertz, _, spectra = signal.stft(faster, RATE, nperseg=512, noverlap=384)  # [bin, frame]
    cepstra = np.fft.irfft(np.log(np.abs(spectra) + 1e-6), axis=0)
    cepstra[30:-29] = 0
    envelopes = np.fft.rfft(cepstra, axis=0).real
    moved_to = np.minimum(np.round(np.arange(len(hertz)) * np.exp(log_pitch)), len(hertz) - 1)
    gains = np.clip(envelopes[moved_to.astype(int)] - envelopes, -3, 3)
    gains += 0.4 * effort * np.log(np.clip(hertz, 200, 3000) / 500)[:, None]
    changed = signal.istft(spectra * np.exp(gains), RATE, nperseg=512, noverlap=384)[1]
    return (changed * samples.std() / changed.std())[: len(faster)].astype(np.float32)


def _laugh(samples: Floats, rng: Rng) -> Floats:
    """The loudest vowel of some speech, in high and breathy bursts that fall in pitch."""
    size = round(0.2 * RATE)
    start = int(signal.oaconvolve(samples**2, np.ones(size), "valid").argmax())
    vowel, bursts = samples[start : start + size], []
    for effort in np.linspace(rng.uniform(1.2, 2.4), rng.uniform(0.5, 1.2), rng.integers(4, 12)):
        voiced = _with_effort(vowel, effort + rng.normal(0, 0.15))
        breath = signal.oaconvolve(rng.normal(size=len(voiced)), voiced[:40], "same")
        burst = voiced + breath * rng.uniform(0.2, 0.8) * voiced.std() / (breath.std() + 1e-9)
        bursts += [burst * signal.windows.tukey(len(burst), 0.7), np.zeros(rng.integers(1200))]
    laugh = np.concatenate(bursts)
    return (laugh * LEVEL / laugh.std()).astype(np.float32)


def _in_turn(chapters: list[Iterator[Floats]]) -> Iterator[Floats]:
    for chapter in cycle(chapters):
        if (sentence := next(chapter, None)) is None:
            break
        yield sentence
    for chapter in chapters:
        yield from chapter


def _response(reverberation: float, rng: Rng) -> Floats:
    """[sample] with this RT60 in seconds, and a direct sound 3 dB below to 10 dB above it."""
    if not reverberation:
        return np.ones(1, np.float32)
    length = round(reverberation * RATE)
    response = rng.normal(size=length) * 1000.0 ** -np.linspace(0, 1, length)
    response[0] = np.linalg.norm(response) * 10 ** (rng.uniform(-3, 10) / 20)
    return (response / np.linalg.norm(response)).astype(np.float32)


def _line(track: Floats, setting: str, rng: Rng) -> Floats:
    """What one person's own microphone and connection do, which may change on the way."""
    changes = [damage.none, damage.microphone, damage.codec]
    changes += {"call": [damage.call] * 3, "remote": [damage.band]}.get(setting, [])
    heard = _changed(track, rng.choice(changes), rng) if setting in ("call", "remote") else track
    if len(track) > 15 * RATE and rng.random() < 0.15:
        moment = round(rng.uniform(0.2, 0.8) * len(track))
        return np.concatenate([heard[:moment], _changed(track, rng.choice(changes), rng)[moment:]])
    return heard


def _changed(samples: Floats, change: damage.Damage, rng: Rng) -> Floats:
    """With the same length and level."""
    changed = np.resize(change(samples, rng), len(samples))
    return changed * samples.std() / changed.std()
