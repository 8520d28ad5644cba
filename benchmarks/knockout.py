"""A full knock-out with the symmetric measure, against inverting afresh for each subset."""

from types import SimpleNamespace

import numpy as np
from harness import Bench, Row
from pruning import CHANNELS, speak, voices

from spkframe.plugin import Frames, Pipeline, TuningFrames
from spkframe_gaussian import Mgm, Symmetric
from spkframe_selection import KnockOut

TRAINING_FRAMES, TEST_FRAMES = 600, 300


def gaussians(excerpts: list[Frames]) -> tuple[np.ndarray, np.ndarray]:
    means = np.array([frames.values.mean(axis=0, dtype=np.float64) for frames in excerpts])
    return means, np.array([np.cov(frames.values.T, bias=True) for frames in excerpts])


def inverted(means: np.ndarray, covariances: np.ndarray, columns: list[int]) -> tuple:
    """On those columns: the inverse and the moments as rows, and the log-determinant."""
    means, covariances = means[:, columns], covariances[:, columns][:, :, columns]
    precisions = np.linalg.inv(covariances)
    pulls = np.einsum("gij,gj->gi", precisions, means)
    squares = covariances + means[:, :, None] * means[:, None, :]
    count = len(means)
    forms = np.column_stack([precisions.reshape(count, -1), -2 * pulls, np.vecdot(means, pulls)])
    moments = np.column_stack([squares.reshape(count, -1), means, np.ones(count)])
    return forms, moments, np.linalg.slogdet(covariances).logabsdet


def plain_knockout(tuning: TuningFrames) -> list[int]:
    """The channels from best to worst: batched float64 numpy, with every subset inverted."""
    models, tests = gaussians(tuning.enrolments), gaussians(tuning.tests)
    true = (tuning.targets.argmax(axis=0), np.arange(len(tuning.tests)))
    weight = TRAINING_FRAMES / (TRAINING_FRAMES + TEST_FRAMES)

    def merit(columns: list[int]) -> tuple[float, float]:
        x_forms, x_moments, x_logs = inverted(*models, columns)
        y_forms, y_moments, y_logs = inverted(*tests, columns)
        ratios = x_logs[:, None] - y_logs
        forward, backward = x_forms @ y_moments.T + ratios, x_moments @ y_forms.T - ratios
        distances = (weight * forward + (1 - weight) * backward) / len(columns)
        to_true = distances[true]
        distances[true] = np.inf
        margins = distances.min(axis=0) - to_true
        return np.mean(margins > 0), margins.mean()

    left, dropped = list(range(CHANNELS)), []
    while len(left) > 1:
        merits = [merit([other for other in left if other != channel]) for channel in left]
        dropped.append(left.pop(merits.index(max(merits))))
    return left + dropped[::-1]


def measure(bench: Bench) -> Row:
    rng = np.random.default_rng(0)
    speakers = voices(bench.scaled(630, least=2), rng)
    owners = np.arange(bench.scaled(2925, least=2)) % len(speakers)
    tuning = TuningFrames(
        [speak(voice, TRAINING_FRAMES, rng) for voice in speakers],
        [speak(speakers[owner], TEST_FRAMES, rng) for owner in owners],
        np.arange(len(speakers))[:, None] == owners,
    )
    step = KnockOut()
    training = SimpleNamespace(
        rest=Pipeline((step,), Mgm(), Symmetric()), tuning_frames=lambda: tuning
    )
    seconds, state = bench.time(lambda: step.fit(training))
    peer_seconds, ranking = bench.time(lambda: plain_knockout(tuning))
    if state["ranking"].tolist() != ranking:
        raise AssertionError(f"the two knock-outs differ: {state['ranking']} and {ranking}")
    return Row(
        f"Full knock-out, {len(speakers)} models, {len(owners):,} tests",
        "batched float64 numpy, inverting afresh for each subset",
        seconds,
        peer_seconds,
        agreement=f"the same order of all {CHANNELS} channels",
    )
