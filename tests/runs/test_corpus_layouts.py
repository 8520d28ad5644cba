"""Users' files, all the way through a run."""

import numpy as np
import pytest
import soundfile
import soxr

from spkframe import run_recipe
from spkframe.corpora import load_corpus
from spkframe.lists import read_scores, read_trials

RECIPE = """
[systems.gmm]
frontend = ["telephone", "mfcc", "speech"]
model = "gmm"
gmm.components = 4
"""
COPIES = {
    "8 bit.wav": (16000, "PCM_U8", lambda samples: samples),
    "ulaw.wav": (8000, "ULAW", lambda samples: samples),
    "gsm.wav": (8000, "GSM610", lambda samples: samples),
    "quiet.wav": (96000, "FLOAT", lambda samples: samples / 100),
    "offset.flac": (44100, "PCM_24", lambda samples: samples / 2 + 0.3),
    "inverted.aiff": (22050, "PCM_16", lambda samples: np.outer(samples, [1, -1])),
    "one side.ogg": (32000, "VORBIS", lambda samples: np.outer(samples, [0, 1])),
    "lossy.mp3": (44100, None, lambda samples: samples),
}


@pytest.fixture(scope="module")
def voices():
    """Two speakers' 8 s to enrol and 3 s to test, at 16 kHz."""
    corpus = load_corpus("synthetic:speakers=2,sessions=1,seconds=6")
    recordings = {each.speaker: each.recording for each in corpus.utterances}.values()
    parts = [list(recording.read([(0, 8), (8, 11)], 16000)) for recording in recordings]
    return [[0.9 * part / np.abs(part).max() for part in pair] for pair in parts]


def run(root, put, corpus):
    run_recipe(put("recipe.toml", RECIPE), str(corpus), out=root / "out", jobs=1)
    trials = read_trials(root / "out/trials/default.txt")
    return trials, read_scores(root / "out/scores/default/gmm.txt", trials)


def test_the_same_speech_gets_the_same_decision_in_any_format(voices, tmp_path, put):
    for speaker, (enrolment, test) in zip(("al b", "é=1"), voices, strict=True):
        soundfile.write(put(f"c/enroll/{speaker}/1.wav", b""), enrolment, 16000)
        for name, (rate, subtype, change) in COPIES.items():
            samples = change(soxr.resample(test, 16000, rate))
            soundfile.write(put(f"c/test/{speaker}/{name}", b""), samples, rate, subtype)
    put("c/test/al b/broken.m4a", "not audio")
    trials, scores = run(tmp_path, put, tmp_path / "c")
    broken = np.array([name.endswith("broken.m4a") for name in trials.tests])
    assert (len(broken), broken.sum()) == (17, 1)
    assert (scores[:, broken] == -np.inf).all()
    assert np.array_equal(scores[:, ~broken].argmax(0), trials.target[:, ~broken].argmax(0))


def test_nist_lists_run_on_the_sides_of_calls(voices, tmp_path, put):
    for name, sides in zip(("taa.sph", "tbb.sph"), zip(*voices, strict=True), strict=True):
        call = soxr.resample(np.stack(sides, axis=1), 16000, 8000)
        soundfile.write(tmp_path / name, call, 8000, "ULAW", format="NIST")
    put("core.trn", "1 f taa.sph:A\n2 m taa.sph:B\n")
    key = put("core.key", "1,tbb,a,target\n2,tbb,a,nontarget\n2,tbb,b,target\n")
    run(tmp_path, put, tmp_path)
    scores = read_scores(tmp_path / "out/scores/default/gmm.txt", read_trials(key))
    assert scores[0] > scores[1]


def test_a_voxceleb_list_runs_and_evaluates_against_itself(voices, tmp_path, put):
    for speaker, parts in zip("ab", voices, strict=True):
        for video, samples in zip("xy", parts, strict=True):
            soundfile.write(put(f"wav/{speaker}/{video}/1.wav", b""), samples, 16000)
    key = put("list.txt", "1 a/x/1.wav a/y/1.wav\n0 b/x/1.wav a/y/1.wav\n0 a/y/1.wav b/y/1.wav\n")
    run(tmp_path, put, key)
    scores = read_scores(tmp_path / "out/scores/default/gmm.txt", read_trials(key))
    assert scores[0] > scores[1]
