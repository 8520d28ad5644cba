"""Checks of models and scorers, which only work together."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.arrays import Arrays
from spkframe.data.frames import Frames
from spkframe.data.scores import Blocks
from spkframe.plugin.steps import Model, Scorer
from spkframe.testing.rig import (
    Rig,
    hard_frames,
    reloaded,
    require,
    require_array,
    require_close,
    require_equal,
    require_times,
    require_type,
    rule,
)


def enrol_all(model: Model, enrolments: Sequence[Frames]) -> Sequence[Arrays]:
    rng = np.random.default_rng(0)
    speakers = [model.enroll(frames, rng) for frames in enrolments]
    require_type("enroll()", speakers[0], Mapping)
    return model.refine(speakers, enrolments, rng) if model.is_joint() else speakers


def require_blocks(blocks: Blocks, models: int, bands: int) -> None:
    segments = max(np.size(blocks.times) // 2, 1)
    require_times(blocks.times, "segment", segments)
    require_array("bands (in Hz)", blocks.bands, {"band": bands, "low and high": 2})
    axes = {"model": models, "band": bands, "segment": segments}
    require_array("block scores", blocks.values, axes)


def compare(
    model: Model, scorer: Scorer, speakers: Sequence[Arrays], tests: Sequence[Frames]
) -> Sequence[Blocks]:
    batch = model.compare(scorer, speakers)(tests)
    require(len(batch) == len(tests), "there must be one Blocks for each test")
    for test, blocks in zip(tests, batch, strict=True):
        require_type("for each test, the scorer", blocks, Blocks)
        require_blocks(blocks, len(speakers), len(model.bands(test.channels)))
    return batch


def check_model_and_scorer(rig: Rig) -> None:
    model, scorer = rig.system.model, rig.system.scorer
    enrolments, tests = rig.frames(rig.split.enrolments), rig.frames(rig.split.tests)
    with rule("shapes, with the input left unchanged"):
        speakers = enrol_all(model, enrolments)
        batch = compare(model, scorer, speakers, tests)
    with rule("the same frames and rng give the same model"):
        for again, speaker in zip(enrol_all(model, enrolments), speakers, strict=True):
            require_equal(again, speaker)
    with rule("stored and loaded models give the same scores"):
        loaded = [reloaded(speaker) for speaker in speakers]
        fresh_model = replace(model, state=reloaded(model.state))
        fresh_scorer = replace(scorer, state=reloaded(scorer.state))
        require_close(compare(fresh_model, fresh_scorer, loaded, tests)[0].values, batch[0].values)
    with rule("a test scores the same alone as in a batch"):
        for test, blocks in zip(tests, batch, strict=True):
            require_close(compare(model, scorer, speakers, [test])[0].values, blocks.values)
    with rule("a model scores the same alone as among others"):
        for row, speaker in enumerate(speakers):
            alone = compare(model, scorer, [speaker], tests[:1])[0]
            require_close(alone.values[0], batch[0].values[row])
    with rule("higher is better"):
        scores = np.stack([blocks.values.mean(axis=(1, 2)) for blocks in batch], axis=1)
        target = rig.split.trials.target
        require(scores[target].mean() > scores[~target].mean(), "the right speakers score lower")
    for name, frames in hard_frames(tests[0]).items():
        with rule(f"a test of {name} gives finite scores or AudioError"), suppress(AudioError):
            compare(model, scorer, speakers, [frames])
        with rule(f"an enrolment of {name} gives finite scores or AudioError"):
            try:
                poor = enrol_all(model, [frames, *enrolments[1:]])
            except AudioError:
                continue
            compare(model, scorer, poor, tests[:1])
