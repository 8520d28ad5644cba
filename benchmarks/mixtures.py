"""Training and scoring GMMs through the product's own steps, against scikit-learn."""

import warnings
from functools import partial

import numpy as np
from harness import Bench, Row
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from spkframe.plugin import Arrays, Channels, Compare, Frames
from spkframe_gaussian import Gmm, Likelihood

MODELS, COMPONENTS, CHANNELS, ITERATIONS = 58, 64, 19, 20
TRAINING_FRAMES, TEST_FRAMES, FRAMES_PER_TEST, TESTS_PER_CALL = 10_000, 370_000, 250, 60
SPREAD = 4 / np.arange(1, CHANNELS + 1) ** 0.7
"""[channel] standard deviations that fall as those of real cepstra do."""


def voices(count: int, rng: np.random.Generator) -> np.ndarray:
    """[voice, sound, channel] the same sounds, a little different in each voice."""
    shared = 0.7 * rng.standard_normal((200, CHANNELS))
    return SPREAD * (shared + 0.3 * rng.standard_normal((count, *shared.shape)))


def speak(voice: np.ndarray, count: int, rng: np.random.Generator) -> Frames:
    values = rng.choice(voice, count) + 0.6 * SPREAD * rng.standard_normal((count, CHANNELS))
    times = 0.01 * np.arange(count)[:, None] + [0, 0.025]
    channels = Channels.spanning("cepstra", CHANNELS, 300, 3400)
    return Frames(values.astype(np.float32), channels, times, np.zeros(count))


def enroll(frames: Frames) -> Arrays:
    return Gmm(components=COMPONENTS, iterations=ITERATIONS).enroll(
        frames, np.random.default_rng(0)
    )


def as_peer(speaker: Arrays) -> GaussianMixture:
    peer = GaussianMixture(COMPONENTS, covariance_type="diag")
    peer.weights_ = speaker["weights"].astype(np.float32)
    peer.means_ = speaker["means"].astype(np.float32)
    peer.precisions_cholesky_ = (speaker["covariances"] ** -0.5).astype(np.float32)
    return peer


def measure_scoring(bench: Bench) -> Row:
    rng = np.random.default_rng(0)
    everyone = voices(MODELS, rng)
    speakers = bench.map(enroll, [speak(voice, TRAINING_FRAMES, rng) for voice in everyone])
    count = bench.scaled(TEST_FRAMES // FRAMES_PER_TEST)
    tests = [speak(everyone[index % MODELS], FRAMES_PER_TEST, rng) for index in range(count)]
    calls = [tests[start : start + TESTS_PER_CALL] for start in range(0, count, TESTS_PER_CALL)]
    values, peers = np.concatenate([test.values for test in tests]), list(map(as_peer, speakers))

    def means(score: Compare, call: list[Frames]) -> list[np.ndarray]:
        return [test.values.mean(axis=(1, 2)) for test in score(call)]

    against = partial(Likelihood().against, Gmm(), speakers)
    seconds, _ = bench.time(lambda: bench.map(partial(means, against()), calls), 3)
    blocks = map(against(), calls)
    peer_seconds, expected = bench.time(lambda: [peer.score_samples(values) for peer in peers])
    threaded, _ = bench.time(lambda: bench.map(lambda peer: peer.score(values), peers))
    scores = np.concatenate([test.values[:, 0] for call in blocks for test in call], axis=1)
    error = np.abs(scores - expected).max()
    if not error < 1e-3:
        raise AssertionError(f"frame scores differ from scikit-learn's by {error}")
    return Row(
        f"Score {len(values):,} frames of {CHANNELS} dimensions on {MODELS} GMMs of {COMPONENTS}",
        f"scikit-learn `score_samples`, float32 ({threaded:.2f} s with a model per core)",
        seconds,
        peer_seconds,
        agreement=f"every frame within {error:.0e}",
    )


def measure_training(bench: Bench) -> Row:
    rng = np.random.default_rng(0)
    everyone = voices(bench.scaled(MODELS, least=bench.cores), rng)
    enrolments = [speak(voice, TRAINING_FRAMES, rng) for voice in everyone]
    unseen = [speak(voice, 2000, rng).values for voice in everyone]

    def fit(frames: Frames) -> GaussianMixture:
        options = {"covariance_type": "diag", "max_iter": ITERATIONS, "tol": 0, "random_state": 0}
        return GaussianMixture(COMPONENTS, **options).fit(frames.values)

    seconds, speakers = bench.time(lambda: bench.map(enroll, enrolments), 3)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        peer_seconds, peers = bench.time(lambda: list(map(fit, enrolments)))
        threaded, _ = bench.time(lambda: bench.map(fit, enrolments))
    ours = np.mean([as_peer(model).score(x) for model, x in zip(speakers, unseen, strict=True)])
    theirs = np.mean([peer.score(x) for peer, x in zip(peers, unseen, strict=True)])
    if not ours > theirs - 0.1:
        raise AssertionError(f"unseen frames score {ours}, but {theirs} with scikit-learn")
    return Row(
        f"Train {len(speakers)} GMMs, {TRAINING_FRAMES:,} frames each, {ITERATIONS} iterations",
        f"scikit-learn `fit`, float32 ({threaded:.2f} s with a model per core)",
        seconds,
        peer_seconds,
        agreement=f"unseen frames score {ours:.2f} against {theirs:.2f}",
    )
