"""Conversations spliced from real readers, with the true turns. No speech is used twice."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

from spkframe.audio import AudioFile
from spkframe.data.arrays import Floats, Rng
from spkframe.data.recording import Turn

RATE, FRAME = 16_000, 160
LEVEL = 0.05
CORPORA = {
    "LibriSpeech": "LibriSpeech/dev-*/*/",
    "speechocean762": "speechocean762/*/",
    "AN4": "an4/*/",
}


def in_a_room(samples: Floats, rng: Rng) -> Floats:
    """Reverberation of 0.4 to 0.6 s, as loud as the direct sound or louder, and noise at 10 dB."""
    length = round(rng.uniform(0.4, 0.6) * RATE)
    response = rng.standard_normal(length) * 10 ** (-3 * np.arange(length) / length)
    response *= rng.uniform(1, 1.6) / np.linalg.norm(response)
    response[0] = 1
    return with_noise(signal.oaconvolve(samples, response)[: len(samples)], 10, rng)


def on_a_line(samples: Floats, rng: Rng) -> Floats:
    return signal.sosfilt(signal.butter(12, (300, 3400), "band", fs=RATE, output="sos"), samples)


def with_noise(samples: Floats, snr_db: float, rng: Rng) -> Floats:
    noise = signal.lfilter([1, -0.5], [1, -0.95], rng.standard_normal(len(samples)))
    return samples + noise * samples.std() / noise.std() * 10 ** (-snr_db / 20)


@dataclass(frozen=True)
class Kind:
    longest_turns: tuple[float, ...]
    """Seconds, for each speaker."""
    seconds: float
    """It ends sooner if the readers run out of speech, as those of AN4 do after about 10 s each."""
    channel: Callable[[Floats, Rng], Floats] = lambda samples, rng: samples


KINDS = {
    "One voice": Kind((12,), 90),
    "Interview": Kind((14, 3), 120),
    "Quick turns": Kind((3,) * 3, 90),
    "Panel of seven": Kind((8,) * 7, 200),
    "In a room": Kind((8,) * 4, 140, in_a_room),
    "Call": Kind((6,) * 2, 90, on_a_line),
}


def readers(speech: Path, corpus: str) -> list[Path]:
    return sorted(folder for folder in speech.glob(CORPORA[corpus]) if folder.is_dir())


def sessions(reader: Path) -> list[Path]:
    return sorted(folder for folder in reader.iterdir() if folder.is_dir()) or [reader]


def sentences(session: Path) -> Iterator[Floats]:
    """Each at the same level, without the silence at its ends."""
    for file in sorted(file for file in session.iterdir() if file.suffix != ".txt"):
        audio = AudioFile(file)
        samples = next(audio.read([(0, audio.info.seconds)], RATE))
        samples = samples - samples.mean()
        stretches = spoken(samples, max(samples.std(), 1e-6))
        if len(stretches):
            samples = samples[max(stretches[0, 0] - 800, 0) : stretches[-1, 1] + 800]
            yield samples * LEVEL / samples.std()


def conversation(people: list[Path], kind: Kind, rng: Rng) -> tuple[Floats, list[Turn]]:
    """Turns start from 0.2 s before the last one ends to 0.7 s after."""
    cast = [people[i] for i in rng.choice(len(people), len(kind.longest_turns), replace=False)]
    scripts = [
        _script(sessions(reader)[0], longest, rng)
        for reader, longest in zip(cast, kind.longest_turns, strict=True)
    ]
    mix, turns = np.zeros(round((kind.seconds + 20) * RATE)), []
    now, last, left = RATE // 2, None, list(range(len(cast)))
    while left and now < kind.seconds * RATE:
        last = rng.choice([speaker for speaker in left if speaker != last] or left)
        if (samples := next(scripts[last], None)) is None:
            left.remove(last)
            continue
        mix[now : now + len(samples)] += samples
        times = (now + spoken(samples, LEVEL)) / RATE
        turns += [Turn(start, end, cast[last].name) for start, end in times.tolist()]
        now += len(samples) + round(rng.uniform(-0.2, 0.7) * RATE)
    mix = kind.channel(with_noise(mix[: now + RATE], 35, rng), rng)
    return (mix / max(1, np.abs(mix).max())).astype(np.float32), turns


def _script(session: Path, longest: float, rng: Rng) -> Iterator[Floats]:
    """One reader's speech, cut into turns of 1 s or more wherever they fall."""
    source, waiting = sentences(session), np.empty(0, np.float32)
    while True:
        length = round(rng.uniform(1, longest) * RATE)
        while len(waiting) < length and (more := next(source, None)) is not None:
            waiting = np.concatenate([waiting, more])
        if len(waiting) < RATE:
            return
        yield waiting[:length]
        waiting = waiting[length:]


def spoken(samples: Floats, level: float) -> Floats:
    """[stretch, 2] samples that are within 18 dB of `level`, with pauses under 0.4 s bridged."""
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    loud = np.pad(frames.std(axis=1) > level / 8, 50)
    loud = ndimage.binary_closing(ndimage.binary_opening(loud, np.ones(4)), np.ones(40))
    return (np.flatnonzero(np.diff(loud)).reshape(-1, 2) - 49) * FRAME
