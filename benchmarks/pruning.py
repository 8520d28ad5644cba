"""24x20 pruning through the product's own steps, against the bare matrix product."""

import numpy as np
from harness import Bench, Row

from spkframe.plugin import Channels, Frames
from spkframe_gaussian import Likelihood, Mgm
from spkframe_pruning import BestOther, Prune
from spkframe_subbands import Subbands

CHANNELS, WIDTH, MODELS, FRAMES, KEPT = 24, 20, 250, 300, 4500
TERMS = 1 + CHANNELS + CHANNELS * (CHANNELS + 1) // 2


def voices(count: int, rng: np.random.Generator) -> np.ndarray:
    """[voice, 1 + channel, channel] a mean and a mixing matrix each, as alike as real voices."""
    lags = np.abs(np.subtract.outer(np.arange(CHANNELS), np.arange(CHANNELS)))
    shared = np.vstack([np.full(CHANNELS, -8.0), 2 * np.linalg.cholesky(0.85**lags).T])
    return shared + 0.04 * rng.standard_normal((count, *shared.shape))


def speak(voice: np.ndarray, frames: int, rng: np.random.Generator) -> Frames:
    values = voice[0] + rng.standard_normal((frames, CHANNELS)) @ voice[1:]
    edges = np.linspace(0, 8000, CHANNELS + 1)
    channels = Channels("filterbank", np.column_stack([edges[:-1], edges[1:]]))
    times = 0.01 * np.arange(frames)[:, None] + [0, 0.0315]
    return Frames(values.astype(np.float32), channels, times, np.zeros(frames))


def plain_pruning(enrolments: list[Frames], test: Frames) -> np.ndarray:
    """[model] equation 14 in float64."""
    scores = np.empty((len(enrolments), CHANNELS, len(test)))
    for model, enrolment in enumerate(enrolments):
        for band in range(CHANNELS):
            columns = (band + np.arange(WIDTH)) % CHANNELS
            values = enrolment.values[:, columns].astype(np.float64)
            covariance = np.cov(values.T, bias=True)
            offsets = test.values[:, columns] - values.mean(axis=0)
            distances = np.vecdot(offsets @ np.linalg.inv(covariance), offsets)
            scores[model, band] = -(distances + np.linalg.slogdet(covariance).logabsdet) / 2
    second, best = np.sort(scores, axis=0)[-2:]
    margins = (scores - np.where(scores == best, second, best)).reshape(len(scores), -1)
    return np.sort(margins)[:, -KEPT:].mean(axis=1)


def measure(bench: Bench) -> Row:
    rng = np.random.default_rng(0)
    speakers = voices(MODELS, rng)
    enrolments = [speak(voice, 600, rng) for voice in speakers]
    tests = [speak(speakers[index % MODELS], FRAMES, rng) for index in range(bench.scaled(1250))]

    model = Subbands(model=Mgm(), width=WIDTH, shift=1, wrap=True)
    models = [model.enroll(frames, rng) for frames in enrolments]
    best_other, prune = BestOther(), Prune(share=KEPT / (CHANNELS * FRAMES))

    def pruning() -> list[np.ndarray]:
        compare = model.compare(Likelihood(), models)
        return bench.map(lambda test: prune.reduce(best_other.apply(compare([test])[0])), tests)

    weights = rng.standard_normal((MODELS * CHANNELS, TERMS), np.float32)
    terms = rng.standard_normal((TERMS, 5 * FRAMES), np.float32)
    products = np.empty((bench.cores, len(weights), terms.shape[1]), np.float32)

    def multiply(core: int) -> None:
        for start in range(5 * core, len(tests), 5 * bench.cores):
            frames = slice(FRAMES * min(5, len(tests) - start))
            np.matmul(weights, terms[:, frames], out=products[core, :, frames])

    seconds, scores = bench.time(pruning)
    peer_seconds, _ = bench.time(lambda: bench.map(multiply, range(bench.cores)))
    error = np.abs(scores[0] - plain_pruning(enrolments, tests[0])).max()
    if error > 1e-3:
        raise AssertionError(f"pruned scores differ from plain float64 code by {error}")
    return Row(
        f"24x20 pruning, {MODELS} models, {len(tests):,} tests of {FRAMES} frames",
        f"a bare float32 product, {len(weights):,} x {TERMS} x {len(tests) * FRAMES:,}",
        seconds,
        peer_seconds,
        agreement=f"within {error:.0e} of plain float64 code",
    )
