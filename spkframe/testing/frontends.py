"""Checks of the steps in a system's `frontend`."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.arrays import Arrays, Floats, Rng
from spkframe.data.frames import Audio, Frames
from spkframe.plugin.steps import (
    Analyzer,
    AudioFilter,
    ChannelSelector,
    FrameSelector,
    FrameStep,
    FrontStep,
    SpeechDetector,
)
from spkframe.plugin.system import mixing_voices
from spkframe.testing.fixtures import RATE, ToyVoice
from spkframe.testing.rig import (
    Rig,
    hard_frames,
    locked,
    reloaded,
    require,
    require_array,
    require_equal,
    require_times,
    require_type,
    rule,
)

_MEASURES = ("seconds", "bandwidth", "snr", "clipping")


def check_frontend(step: FrontStep, rig: Rig) -> None:
    usual, other, hard = _inputs(step, rig)
    with rule("shapes, with the input left unchanged"):
        first = _apply(step, usual)
        require(len(first["values"]), "ordinary input gave no output")
    with rule("the same input and rng give the same output, whatever came between"):
        _apply(step, other)
        require_equal(_apply(step, usual), first)
    with rule("a stored and loaded state gives the same output"):
        again = replace(step, state=reloaded(step.state))
        require_equal(_apply(again, usual), first)
    for name, signal in hard.items():
        with rule(f"{name} gives finite values, no frames, or AudioError"), suppress(AudioError):
            _apply(step, signal)


def _inputs(step: FrontStep, rig: Rig) -> tuple[Any, Any, dict[str, Any]]:
    """Two ordinary inputs, and some hard ones by name."""
    if isinstance(step, FrameStep):
        usual, other, *_ = rig.frames(rig.split.enrolments)
        return usual, other, hard_frames(usual)
    voice, second = (ToyVoice(speaker, 0, 2.0).samples for speaker in range(2))
    samples = {"silence": np.zeros_like(voice), "10 ms": voice[: RATE // 100], "50 ms": voice[:800]}
    hard = {name: _audio(step, sound) for name, sound in samples.items()}
    return _audio(step, voice), _audio(step, second), hard


def _audio(step: FrontStep, samples: Floats) -> Any:
    def other_voice(seconds: float, rate: int, rng: Rng) -> Floats:
        return next(ToyVoice(2, 0, 2.0).read([(0, seconds)], rate))

    return locked(Audio(samples, RATE, other_voice=other_voice if mixing_voices([step]) else None))


def _apply(step: FrontStep, signal: Any) -> Arrays:
    rng = np.random.default_rng(0)
    if isinstance(step, AudioFilter):
        return _checked_audio(step, signal, step.apply(signal, rng))
    if isinstance(step, FrameSelector):
        keep = step.keep(signal, np.random.default_rng(0))
        require_array("keep()", keep, {"frame": len(signal)}, np.bool_)
    if isinstance(step, ChannelSelector):
        kept = np.asarray(step.keep(signal.channels))
        require_array("keep()", kept, {"kept": kept.size}, np.integer)
    assert isinstance(step, Analyzer | FrameStep)
    frames = step.apply(signal) if isinstance(step, Analyzer) else step.apply(signal, rng)
    require_type("apply()", frames, Frames)
    rows, columns = len(frames), len(frames.channels)
    edges = frames.channels.edges
    require_array("channels.edges (in Hz)", edges, {"channel": columns, "low and high": 2})
    require_array("values", frames.values, {"frame": rows, "channel": columns}, np.float32)
    require_times(frames.times, "frame", rows)
    require((frames.times[:, 0] < frames.times[:, 1]).all(), "a frame ends before it starts")
    require_array("energy (in dB)", frames.energy, {"frame": rows})
    kind, declared = frames.channels.kind, step.output_kinds()
    if not declared and isinstance(signal, Frames):
        declared = {signal.channels.kind}
    if declared:
        require(declared == {kind}, f'it gave {kind}, so set gives = "{kind}"')
    return {"values": frames.values, "times": frames.times}


def _checked_audio(step: AudioFilter, given: Audio, audio: Audio) -> Arrays:
    require_type("apply()", audio, Audio)
    require_array("samples", audio.samples, {"sample": len(audio.samples)}, np.float32)
    require(abs(audio.seconds - given.seconds) < 0.002, "the duration changed")
    if isinstance(step, SpeechDetector):
        require(np.array_equal(audio.samples, given.samples), "the samples changed")
        speech: Any = audio.speech
        require_array("speech", speech, {"segment": np.size(speech) // 2, "start and end": 2})
        require((np.diff(speech.ravel()) >= 0).all(), "the segments of speech are not in order")
        missing = [name for name in _MEASURES if name not in audio.quality]
        require(not missing, f"quality lacks {', '.join(missing)}")
    return {"values": audio.samples}
