"""Conversations that are harder than spliced readings, with their true turns.

They have overlaps, short answers, uneven shares, and people who change their level, their pitch
and their distance from the microphone. Each draws its own settings from its seed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import damage
import numpy as np
import soxr
from scipy.signal import oaconvolve
from spliced import LEVEL, RATE, sentences, sessions, spoken

from spkframe.lists import Turn
from spkframe.plugin import Floats, Rng

CORPORA = ("LibriSpeech/dev-other/*/", "speechocean762/*/", "LibriSpeech/train-clean-100/*/")
SETTINGS = ("studio", "room", "room", "call", "call", "remote")


@dataclass
class Person:
    name: str
    speech: Iterator[Floats]
    share: float
    gain_db: float
    pitch_deviation: float
    """Of the log of the speed at which a turn is played, which shifts pitch and formants."""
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
        return _faster(samples, rng.normal(0, self.pitch_deviation))

    def answer(self, rng: Rng) -> Floats | None:
        """One of their few short answers. Some come out far higher, as a laugh or a cry does."""
        if len(self.answers) < 2 or rng.random() < 0.4:
            if (samples := self.say(rng.uniform(0.35, 1.1), rng)) is None:
                return None
            self.answers.append(samples)
        change = rng.uniform(0.1, 0.35) if rng.random() < 0.25 else rng.normal(0, 0.04)
        return _faster(self.answers[rng.integers(len(self.answers))], change)


def hard_conversation(speech: Path, seed: int) -> tuple[Floats, list[Turn]]:
    rng = np.random.default_rng([20, seed])
    setting = SETTINGS[seed % len(SETTINGS)]
    count = rng.choice([1, 2, 2, 2, 2, 3] if setting == "call" else [1, 2, 2, 3, 3, 4, 4, 5, 6, 8])
    people = _cast(speech, CORPORA[rng.choice(3, p=[0.55, 0.35, 0.1])], count, setting, rng)
    seconds = np.exp(rng.uniform(np.log(20), np.log(300)))
    usual_turn, eagerness = rng.uniform(1.5, 6), rng.uniform(0, 1)
    tracks = {person.name: np.zeros(round((seconds + 40) * RATE), np.float32) for person in people}
    turns: list[Turn] = []
    busy_until = dict.fromkeys(tracks, 0.0)

    def speak(person: Person, start: float, samples: Floats | None) -> float | None:
        if samples is None:
            return None
        start = max(start, busy_until[person.name])
        for first, last in start + spoken(samples, LEVEL) / RATE:
            turns.append(Turn(first, last, person.name))
        heard = oaconvolve(samples, person.places[rng.integers(len(person.places))])
        heard *= 10 ** ((person.gain_db + rng.normal(0, 2.5)) / 20)
        tracks[person.name][round(start * RATE) :][: len(heard)] += heard
        busy_until[person.name] = start + len(samples) / RATE
        return busy_until[person.name]

    now, last, left = 0.5, None, list(people)
    while now < seconds and len(left) >= min(2, count):
        choices = [person for person in left if person is not last or rng.random() < 0.15] or left
        shares = np.array([person.share for person in choices])
        last = choices[rng.choice(len(choices), p=shares / shares.sum())]
        length = np.clip(rng.lognormal(np.log(usual_turn * last.share**0.5), 0.8), 0.5, 25)
        samples = last.answer(rng) if rng.random() < 0.2 else last.say(length, rng)
        if (end := speak(last, now, samples)) is None:
            left.remove(last)
            continue
        listeners = [person for person in left if person is not last]
        for _ in range(rng.poisson(eagerness * (end - now) / 6) if listeners else 0):
            listener = listeners[rng.integers(len(listeners))]
            speak(listener, rng.uniform(now, end), listener.answer(rng))
        interrupts = listeners and rng.random() < 0.4 * eagerness
        now = max(now + 0.3, end + (-rng.uniform(0.1, 1.5) if interrupts else rng.exponential(0.5)))

    length = round((max(busy_until.values()) + 1) * RATE)
    mix = sum(_line(track[:length], setting, rng) for track in tracks.values() if track.any())
    mix = damage.noise(mix, rng, *((10, 30) if setting == "room" else (25, 45)))
    if setting == "call":
        mix = damage.band(mix, rng)
    turns.sort(key=lambda turn: turn.start)
    return (mix / max(1, np.abs(mix).max())).astype(np.float32), turns


def _cast(speech: Path, corpus: str, count: int, setting: str, rng: Rng) -> list[Person]:
    readers = sorted(folder for folder in speech.glob(corpus) if folder.is_dir())
    reverberation = rng.uniform(0.2, 0.7) if setting == "room" else 0
    shares = rng.dirichlet(np.full(count, rng.choice([1, 4]))) * count + 0.05
    people = []
    for index, share in zip(rng.choice(len(readers), count, replace=False), shares, strict=True):
        # Some alternate between two chapters, as a voice changes with mood and subject.
        most_chapters = 2 if rng.random() < 0.2 else 1
        chapters = [sentences(session) for session in sessions(readers[index])[:most_chapters]]
        places = [_response(reverberation, rng) for _ in range(2)]
        gain_db, pitch = rng.normal(0, 4), rng.uniform(0, 0.03)
        people.append(
            Person(readers[index].name, _in_turn(chapters), share, gain_db, pitch, places)
        )
    return people


def _faster(samples: Floats, log_speed: float) -> Floats:
    return soxr.resample(samples, RATE * np.exp(log_speed), RATE)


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
    """What one person's own microphone and connection do. Some calls have the same on both."""
    if setting == "remote" or (setting == "call" and rng.random() < 0.5):
        changes = (
            [damage.call] if setting == "call" else [damage.microphone, damage.codec, damage.band]
        )
        changed = changes[rng.integers(len(changes))](track, rng)
        return np.resize(changed, len(track)) * track.std() / changed.std()
    return track
