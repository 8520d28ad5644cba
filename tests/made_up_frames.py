"""Gaussian speakers on a small filterbank, and Besacier et al.'s equations as plain loops."""

import numpy as np

from spkframe.plugin import Channels, Frames


def frames_of(values, **extra):
    values = np.asarray(values, np.float32)
    edges = np.linspace(0, 8000, values.shape[1] + 1)
    channels = Channels("filterbank", np.column_stack([edges[:-1], edges[1:]]))
    times = 0.01 * np.arange(len(values))[:, None] + [0, 0.03]
    return Frames(values, channels, times, np.zeros(len(values)), **extra)


def speakers_and_tests(seed, speakers=5, tests=10, channels=6, spread=0.2, offset=0.0):
    """Enrolments and tests of unequal lengths, and [enrolment, test] who matches whom."""
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(channels, channels)) + 5 * np.eye(channels)
    mixes = shared + spread * rng.normal(size=(speakers, channels, channels))
    means = offset + spread * rng.normal(size=(speakers, channels))

    def speak(who, count):
        return frames_of(means[who] + rng.normal(size=(count, channels)) @ mixes[who])

    owners = np.arange(tests) % speakers
    return (
        [speak(who, 80 + 7 * who) for who in range(speakers)],
        [speak(who, 30 + index) for index, who in enumerate(owners)],
        np.arange(speakers)[:, None] == owners,
    )


def gaussian(values):
    values = values.astype(np.float64)
    return values.mean(axis=0), np.atleast_2d(np.cov(values.T, bias=True))


def plain_mu(model_values, test_values):
    (x_mean, x), (y_mean, y) = gaussian(model_values), gaussian(test_values)
    inverse, d = np.linalg.inv(x), y_mean - x_mean
    ratio = np.linalg.det(y) / np.linalg.det(x)
    return (np.trace(y @ inverse) - np.log(ratio) + d @ inverse @ d) / len(x) - 1


def plain_symmetric(x, y):
    return (len(x) * plain_mu(x, y) + len(y) * plain_mu(y, x)) / (len(x) + len(y))


def enrolled(model, enrolments):
    rng = np.random.default_rng(0)
    speakers = [model.enroll(frames, rng) for frames in enrolments]
    return model.refine(speakers, enrolments, rng) if model.is_joint() else speakers


def block_scores(model, scorer, enrolments, tests):
    return model.compare(scorer, enrolled(model, enrolments))(tests)


def score_matrix(model, scorer, enrolments, tests):
    blocks = block_scores(model, scorer, enrolments, tests)
    return np.array([each.values.mean(axis=(1, 2)) for each in blocks]).T
