"""Synthetic voices as arrays and files, and quick recipes, for the tests of libraries."""

from functools import cache

import soundfile

from spkframe import AudioArray, Corpus, Utterance
from spkframe.corpora import load_corpus

RATE = 16_000
QUICK = """
[systems.quick]
frontend = ["mfcc", "speech"]
model = "mgm"
mfcc = { coefficients = 12, low_hz = 200, high_hz = 3600 }
"""


@cache
def _session(speaker):
    corpus = load_corpus("synthetic:speakers=8,sessions=1,seconds=10")
    recording = list(dict.fromkeys(each.recording for each in corpus.utterances))[speaker]
    return next(recording.read([(0, 20)], RATE))


def voice(speaker, start=0.0, seconds=4.0):
    """`(samples, rate)` from the 20 s that each of eight speakers has."""
    return _session(speaker)[round(start * RATE) : round((start + seconds) * RATE)], RATE


def enrolments(speakers, seconds=8.0):
    return Corpus(
        "voices",
        tuple(Utterance(str(n), f"s{n}", AudioArray(*voice(n, 0, seconds))) for n in speakers),
    )


def write(path, sound, *options, **named):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, *sound, *options, **named)
    return path


def recipe(folder, text=QUICK):
    (folder / "recipe.toml").write_text(text, encoding="utf-8")
    return folder / "recipe.toml"
