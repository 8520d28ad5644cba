"""The embeddings that `fit_campplus.py` learns from: each speaker, under each kind of damage."""

import pickle
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import damage
import numpy as np
from damage import RATE, Damage
from people import DOMAINS, TEST_SECONDS, background, people

from spkframe.engine.pipeline.chain import Chain
from spkframe.plugin import Audio, AudioError, Floats, Frames, FrontStep, Rng
from spkframe_onnx import KaldiFbank, Onnx
from spkframe_vad import Vad, Wideband

PARTS = ("wide", "narrow")
IN_BACKGROUND = {
    "wide": ("none", "noise", "room", "clipping", "none", "microphone", "music", "codec"),
    "narrow": ("none", "call", "noise", "call", "band", "room", "call", "clipping+call"),
}
IN_ENROLMENTS = ("none", "call", "noise", "room", "music")
IN_TESTS = ("none", "band", "call", "brief", "noise", "room", "clipping", "music", "codec")
HARSH = ("noise", "room", "clipping", "music", "codec")
"""To save time, these are done to only some of the recordings."""


@dataclass(frozen=True, eq=False)
class Heard:
    domain: str
    role: str
    damage: str
    speaker: str
    part: str
    frames: Frames


@cache
def frontend(part: str) -> tuple[FrontStep, ...]:
    vad, features = Vad(method="silero"), KaldiFbank(window="povey")
    network = Onnx(network="campplus", chunk_frames=500)
    if part == "wide":
        return vad, Wideband(least_hz=4500), features, network
    return vad, features, replace(network, low_hz=250.0, high_hz=3500.0)


def hear_all(speech: Path, kept: Path) -> list[Heard]:
    """`kept` is a folder for what has been computed; delete it when a frontend changes."""
    jobs: dict[str, Callable[[Rng], Iterator[Heard]]] = {}
    for domain in DOMAINS:
        jobs |= {f"{domain} enrol {d}": partial(_enrol, speech, domain, d) for d in IN_ENROLMENTS}
        jobs |= {f"{domain} test {d}": partial(_test, speech, domain, d) for d in IN_TESTS}
    for part in PARTS:
        jobs[f"background {part}"] = partial(_background, speech, part)
    kept.mkdir(parents=True, exist_ok=True)
    heard = []
    for name, job in jobs.items():
        if not (file := kept / f"{name}.pickle").exists():
            print("Embedding", name, flush=True)
            rng = np.random.default_rng(zlib.crc32(name.encode()))
            file.write_bytes(pickle.dumps(list(job(rng))))
        heard += pickle.loads(file.read_bytes())
    return heard


def _background(speech: Path, part: str, rng: Rng) -> Iterator[Heard]:
    length = TEST_SECONDS * RATE
    for speaker, (domain, samples) in enumerate(background(speech)):
        for index, name in enumerate(IN_BACKGROUND[part]):
            piece = _damaged(np.roll(samples, -index * length)[:length], name, rng)
            if frames := _embedded(piece, part):
                yield Heard(domain, "background", name, str(speaker), part, frames)


def _enrol(speech: Path, domain: str, name: str, rng: Rng) -> Iterator[Heard]:
    for index, person in enumerate(people(speech, domain)):
        is_skipped = name in HARSH and index % 3 != IN_ENROLMENTS.index(name) % 3
        if is_skipped or not len(person.enrolment):
            continue
        enrolment = person.enrolment if name == "none" else person.enrolment[: 15 * RATE]
        samples = _damaged(enrolment, name, rng)
        for part in PARTS if name in ("none", "call") else PARTS[:1]:
            if frames := _embedded(samples, part):
                yield Heard(domain, "enrol", name, person.name, part, frames)


def _test(speech: Path, domain: str, name: str, rng: Rng) -> Iterator[Heard]:
    for person in people(speech, domain):
        tests = person.tests
        if name in HARSH:
            tests = tests[HARSH.index(name) % 2 :: 2] if domain == "LibriSpeech" else tests[-1:]
        for samples in tests:
            damaged = _damaged(samples, name, rng)
            for part in PARTS:
                if frames := _embedded(damaged, part):
                    yield Heard(domain, "test", name, person.name, part, frames)
                    break


def _damaged(samples: Floats, names: str, rng: Rng) -> Floats:
    for name in names.split("+"):
        change: Damage = getattr(damage, name)
        samples = change(samples, rng)
    return (samples / max(1, np.abs(samples).max())).astype(np.float32)


def _embedded(samples: Floats, part: str) -> Frames | None:
    """None if the part refuses the audio."""
    chain = Chain(frontend(part), RATE, seed=0)
    audio, rng = Audio(samples, RATE), np.random.default_rng(0)
    try:
        for audio_filter in chain.steps[: chain.analyzed - 1]:
            audio = audio_filter.apply(audio, rng)
        frames = chain.analyzer.apply(audio)
        spoken = np.searchsorted(audio.speech.ravel(), frames.times.mean(axis=1), "right") % 2 == 1
        return chain.from_frames(replace(frames[spoken], quality=audio.quality), chain.analyzed)
    except AudioError:
        return None
