"""Checks of the steps in a system's `frontend`."""

from dataclasses import replace
from typing import Any

import numpy as np

from spkframe.data.arrays import Arrays
from spkframe.data.frames import Audio, Frames
from spkframe.plugin.steps import Analyzer, AudioFilter, FrameSelector, FrameStep, FrontStep
from spkframe.testing.fixtures import RATE, ToyVoice
from spkframe.testing.rig import (
    Rig,
    hard_frames,
    locked,
    reloaded,
    require,
    require_equal,
    require_shape,
    rule,
    unless_refused,
)


def check_frontend(step: FrontStep, rig: Rig) -> None:
    usual, other, hard = _inputs(step, rig)
    with rule("shapes, with the input left unchanged"):
        first = _apply(step, usual)
        require(len(_arrays(first)["values"]), "ordinary input gave no output")
    with rule("the same input and rng give the same output, whatever came between"):
        _apply(step, other)
        require_equal(_arrays(_apply(step, usual)), _arrays(first))
    with rule("a stored and loaded state gives the same output"):
        again = replace(step, state=reloaded(step.state))
        require_equal(_arrays(_apply(again, usual)), _arrays(first))
    for name, signal in hard.items():
        with rule(f"{name} gives finite values, no frames, or AudioError"):
            unless_refused(_apply, step, signal)


def _inputs(step: FrontStep, rig: Rig) -> tuple[Any, Any, dict[str, Any]]:
    if isinstance(step, FrameStep):
        usual, other, *_ = rig.frames(rig.material.enrolments)
        return usual, other, hard_frames(usual)
    voice, second = (ToyVoice(speaker, 0, 2.0).samples for speaker in range(2))
    samples = {"silence": np.zeros_like(voice), "10 ms": voice[: RATE // 100], "50 ms": voice[:800]}
    hard = {name: locked(Audio(each, RATE)) for name, each in samples.items()}
    return locked(Audio(voice, RATE)), locked(Audio(second, RATE)), hard


def _apply(step: FrontStep, signal: Any) -> Audio | Frames:
    rng = np.random.default_rng(0)
    if isinstance(step, AudioFilter):
        audio = step.apply(signal, rng)
        require_shape("samples", audio.samples, (len(audio.samples),))
        require(audio.samples.dtype == np.float32, "samples must be float32")
        require(abs(audio.seconds - signal.seconds) < 0.002, "the duration changed")
        return audio
    if isinstance(step, FrameSelector):
        keep = step.keep(signal, np.random.default_rng(0))
        require(
            keep.dtype == bool and keep.shape == (len(signal),), "keep() must give [frame] bool"
        )
    assert isinstance(step, Analyzer | FrameStep)
    frames = step.apply(signal) if isinstance(step, Analyzer) else step.apply(signal, rng)
    require_shape("values", frames.values, (len(frames), len(frames.channels)))
    require_shape("times", frames.times, (len(frames), 2))
    require_shape("energy", frames.energy, (len(frames),))
    require_shape("channels.edges", frames.channels.edges, (len(frames.channels), 2))
    require(frames.values.dtype == np.float32, "values must be float32")
    require((frames.times[:, 0] < frames.times[:, 1]).all(), "a frame ends before it starts")
    declared = (
        step.gives or (signal.channels if isinstance(signal, Frames) else frames.channels).kind
    )
    require(frames.channels.kind == declared, f"it gave {frames.channels.kind}, so set `gives`")
    return frames


def _arrays(signal: Audio | Frames) -> Arrays:
    if isinstance(signal, Audio):
        return {"values": signal.samples}
    return {"values": signal.values, "times": signal.times}
