"""Every built-in step keeps the contract, and the suite catches steps that do not."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from spkframe.plugin import (
    BlockSelector,
    Clusterer,
    Cohort,
    FrameFilter,
    Routing,
    ScoreNormalizer,
    Segmenter,
    Step,
    Stretches,
    TwoChannelRule,
)
from spkframe.plugin.registry import registry
from spkframe.recipe.builder import Builder
from spkframe.recipe.layers import Setting, flatten
from spkframe.testing import ConformanceError, check_step
from spkframe.testing.fixtures import PlainBands, PlainModel

# Small sizes, and the options that have no default.
OPTIONS = {
    "gmm": {"components": 4},
    "gmm_ubm": {"components": 8},
    "supervector": {"components": 8},
    "ivector": {"components": 8, "dimensions": 10},
    "vqgmm": {"cells": 2, "components": 2},
    "subbands": {"model": "gmm", "width": 8},
    "pruned_training": {"model": "mgm"},
    "ascendant": {"most": 3},
}
NEIGHBOURS = {
    "cosine": {"model": "centroid"},
    "cohort_cosine": {"model": "centroid"},
    "cautious_cosine": {"model": "centroid"},
    "plda": {"model": "centroid"},
    "symmetric": {"model": "mgm"},
    "asymmetric": {"model": "mgm"},
}
# These need a network, real speech, stored embeddings or a folder, and have tests of their own.
ELSEWHERE = {"vad", "wideband", "quality_only", "vectors", "onnx", "pyannote"}
ELSEWHERE |= {"recorded_noise", "recorded_room"}


def build(name):
    if isinstance(name, list):
        return [build(part) for part in name]
    settings = dict(flatten((), Setting(OPTIONS, "test", Path())))
    return Builder(settings).step(Setting(name, "test", Path()), Step)


@pytest.mark.parametrize("name", sorted(set(registry().subclasses(Step)) - ELSEWHERE))
def test_built_in_steps_conform(name):
    check_step(
        build(name), **{key: build(other) for key, other in NEIGHBOURS.get(name, {}).items()}
    )


def test_the_segmentation_network_conforms(networks):
    check_step(build("pyannote"))


def faulty(base, **methods):
    members = {"name": "faulty", "__doc__": "A step with a fault.", **methods}
    return dataclass(frozen=True)(type("Faulty", (base,), members))()


def in_place(self, frames, rng):
    frames.values[:] *= 2
    return frames


def unseeded(self, frames, rng):
    return frames.with_values(frames.values + np.random.default_rng().random())


def divides_by_spread(self, frames, rng):
    with np.errstate(all="ignore"):
        return frames.with_values(frames.values / frames.values.std(axis=0))


def distance(self, speaker, values):
    return np.linalg.norm(values - speaker["mean"], axis=1)


def relative_to_batch(self, speakers):
    def score(values):
        scores = -np.stack([distance(self, speaker, values) for speaker in speakers])
        return scores - scores.mean(axis=0)

    return score


def analyzer(change):
    return faulty(PlainBands, apply=lambda self, audio: change(PlainBands().apply(audio)))


def segmenter(segment, **methods):
    return faulty(Segmenter, segment=lambda self, audio: segment(audio.speech), **methods)


def clusterer(cluster):
    return faulty(Clusterer, cluster=lambda self, speech, fewest, most: cluster(speech, fewest))


def two_channel_rule(routing=None, amounts=None):
    return faulty(TwoChannelRule, route=lambda *_: routing, speech_amounts=lambda *_: amounts)


def halved(channel, times):
    return np.full(len(times), 0.5)


def by_direction(speech, fewest):
    return speech.vectors.argmax(axis=1)


@pytest.mark.parametrize(
    ("step", "rule"),
    [
        (analyzer(lambda f: replace(f, times=f.times[:, 0])), r"\[frame, start and end\]"),
        (faulty(ScoreNormalizer, apply=lambda self, s: s.cohorts[Cohort.ENROLLED_MODELS]), "ask"),
        (faulty(FrameFilter, apply=in_place), "input left unchanged"),
        (faulty(FrameFilter, apply=unseeded), "same input and rng"),
        (faulty(FrameFilter, apply=divides_by_spread), "silence gives finite"),
        (faulty(PlainModel, log_likelihood=distance), "higher is better"),
        (faulty(PlainModel, log_likelihood=lambda self, speaker, values: values), "shapes"),
        (faulty(PlainModel, log_likelihoods=relative_to_batch), "alone as among others"),
        (faulty(BlockSelector, keep=lambda self, blocks: blocks.values < 0), "equal scores"),
        (faulty(ScoreNormalizer, apply=lambda self, s: s.values - s.values.mean()), "in a batch"),
        (segmenter(lambda speech: Stretches(speech * 16_000)), "must be seconds"),
        (segmenter(lambda speech: Stretches(speech[[0, 1]])), "very little speech"),
        (segmenter(lambda speech: Stretches(speech, np.tri(len(speech)))), "symmetric"),
        (segmenter(Stretches, learns_from=lambda self: {"background"}), "never fitted"),
        (clusterer(lambda speech, fewest: np.arange(len(speech)) % fewest), "voices apart"),
        (two_channel_rule(routing="apart"), "must give Routing"),
        (two_channel_rule(Routing(lambda channel, times: times[:5])), r"gains.. must be .sample"),
        (two_channel_rule(Routing(halved, False, lambda _: np.tri(2, dtype=bool))), "symmetric"),
        (two_channel_rule(amounts=np.array([0.0, 1.0])), "the side that speaks"),
        (clusterer(by_direction), "fewest=1 and most=1"),
        (clusterer(lambda s, fewest: by_direction(s, fewest)[s.times[:, 0].argsort()]), "clips"),
    ],
)
def test_faults_are_caught(step, rule):
    with pytest.raises(ConformanceError, match=rule):
        check_step(step)
