"""Times `gmm_ubm` beside bob.learn.em on a given split, and prints both sides' error rates.

Both get the same frames, 256 Gaussians and the same cores. bob.learn.em needs older libraries,
so it runs in an environment of its own:

    python3.11 -m venv bob
    bob/bin/pip install bob.learn.em==3.3.1 'scikit-learn<1.6' 'setuptools<80'
    python benchmarks/gmm_ubm.py $SPEECH/libri-cross --bob bob/bin/python
"""

import argparse
import subprocess
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from loky import cpu_count
from threadpoolctl import threadpool_limits

from spkframe import metrics
from spkframe.corpora import load_corpus
from spkframe.plugin import Audio, Example, Frames, Scores, Utterance
from spkframe_frontend import Deltas, Mfcc, Speech
from spkframe_gaussian import Likelihood
from spkframe_normalization import TopN
from spkframe_ubm import GmmUbm

RATE, BATCH = 16_000, 16
MFCC = Mfcc(coefficients=29, filters=60, low_hz=20, high_hz=7800)
Excerpts = list[Example]


def extract(utterances: list[Utterance]) -> Example:
    """With the frontend of the recipe `baselines`."""
    rng, parts = np.random.default_rng(0), []
    for utterance in utterances:
        (samples,) = utterance.recording.read([(utterance.start, utterance.stop)], RATE)
        parts.append(Deltas().apply(MFCC.apply(Audio(samples, RATE)), rng))
    return Example(Speech().apply(Frames.join(parts), rng), utterances[0].speaker, "")


def excerpts(corpus: str, scale: float, pool: ThreadPoolExecutor) -> dict[str, Excerpts]:
    """By role: each test alone, and each other speaker whole."""
    groups: dict[str, dict[str, list[Utterance]]] = defaultdict(lambda: defaultdict(list))
    for utterance in load_corpus(corpus).utterances:
        key = utterance.name if utterance.role == "test" else utterance.speaker
        groups[str(utterance.role)][key].append(utterance)
    return {
        role: list(pool.map(extract, list(groups[role].values())[:: round(1 / scale)]))
        for role in ("background", "enroll", "test")
    }


def batches(items: list) -> list[list]:
    return [items[start : start + BATCH] for start in range(0, len(items), BATCH)]


def ours(speech: dict[str, Excerpts], pool: ThreadPoolExecutor) -> tuple[float, np.ndarray]:
    """Seconds to train, enrol and score; and the scores [model, test]."""
    started, rng = time.perf_counter(), np.random.default_rng(0)
    background = SimpleNamespace(map=lambda work: pool.map(work, batches(speech["background"])))
    training = SimpleNamespace(background=background, map=pool.map, rng=rng)
    model = replace(GmmUbm(), state=GmmUbm().fit(training))
    speakers = list(pool.map(lambda speaker: model.enroll(speaker.frames, rng), speech["enroll"]))
    tests = batches([test.frames for test in speech["test"]])
    blocks = pool.map(Likelihood().against(model, speakers), tests)
    scores = np.stack([test.values.mean(axis=(1, 2)) for batch in blocks for test in batch], 1)
    return time.perf_counter() - started, scores


def theirs(speech: dict[str, Excerpts], python: str, cores: int) -> tuple[float, np.ndarray]:
    arrays = {}
    for role, examples in speech.items():
        arrays[role] = np.concatenate([example.frames.values for example in examples])
        arrays[f"{role}_ends"] = np.cumsum([len(example.frames) for example in examples])
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "frames.npz"), **arrays)
        script = Path(__file__).with_name("gmm_ubm_peer.py")
        subprocess.run([python, script, folder, str(cores)], check=True)
        with np.load(Path(folder, "result.npz")) as result:
            return float(result["seconds"]), result["scores"]


def error_rates(scores: np.ndarray, speech: dict[str, Excerpts]) -> str:
    """After each score has lost the mean of the top 5 others."""
    models = np.array([example.speaker for example in speech["enroll"]])
    tests = np.array([example.speaker for example in speech["test"]])
    rows, target = np.arange(len(models)), models[:, None] == tests
    values = TopN(n=5).apply(Scores(scores, rows[:, None], np.arange(len(tests))[None], rows))
    wrong = (models[values.argmax(axis=0)] != tests)[target.any(axis=0)].mean()
    return f"{100 * wrong:.1f} | {100 * metrics.eer(values.ravel(), target.ravel()):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", help="a split with background, enrolment and test speech")
    parser.add_argument("--bob", required=True, help="a Python that imports bob.learn.em")
    parser.add_argument("--cores", type=int, default=cpu_count(), help="for both sides")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the excerpts")
    options = parser.parse_args()
    with ThreadPoolExecutor(options.cores) as pool, threadpool_limits(1):
        speech = excerpts(options.corpus, options.scale, pool)
        sides = {"spkframe": ours(speech, pool)}
    sides["bob.learn.em"] = theirs(speech, options.bob, options.cores)
    print("| Toolkit | Train, enrol and score, s | ID error, % | EER, % |\n" + "| --- " * 4 + "|")
    for name, (seconds, scores) in sides.items():
        print(f"| {name} | {seconds:.1f} | {error_rates(scores, speech)} |")
    print(f"\nspkframe is {sides['bob.learn.em'][0] / sides['spkframe'][0]:.1f} times as fast.")


if __name__ == "__main__":
    main()
