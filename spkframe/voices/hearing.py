"""From a clip of one voice to its voiceprint."""

import math
from collections.abc import Container, Sequence
from dataclasses import replace

from spkframe._utils.errors import AudioError
from spkframe.data.frames import Quality, pooled_quality
from spkframe.data.intervals import Interval, thinned
from spkframe.data.recording import Recording
from spkframe.data.voiceprint import Purpose, Voiceprint
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.diarizer import Voice
from spkframe.engine.pipeline.takes import Take
from spkframe.plugin.registry import usual_detector
from spkframe.plugin.steps import SpeechDetector
from spkframe.plugin.system import Pipeline
from spkframe.voices.sources import on_channel
from spkframe.voices.system import VoiceSystem

MAX_CLIP_SECONDS, CLIP_PIECE_SECONDS = 600, 20
"""More of one voice improves no score, and would make time and memory follow the recording."""
NAMING_SECONDS, NAMING_PIECE_SECONDS = 60, math.nextafter(8, 0)
"""More of a conversation's voice would not change its name. The pieces are under 8 s."""


def hear(
    system: VoiceSystem, clip: Clip, purpose: Purpose, in_use: Container[str] | None = None
) -> Voiceprint:
    """Finds and measures the clip's speech, and makes its features as `system.voiceprint` does.

    Raises `AudioError`, naming the recording, if it holds no speech or the system refuses it.
    """
    try:
        quality = speech_quality(clip, system.detector)
        return replace(system.voiceprint(clip, purpose, in_use), quality=quality)
    except AudioError as error:
        raise clip.blamed(error) from None


def speech_quality(clip: Clip, detector: SpeechDetector | None) -> Quality:
    quality = pooled_quality([take.audio.quality for take in speech_takes(clip, detector)])
    return {name: float(value) for name, value in quality.items()}


def speech_takes(
    clip: Clip, detector: SpeechDetector | None, rate: int = Pipeline.sample_rate
) -> list[Take]:
    """The takes that hold speech, with that marked. Raises `AudioError` if there are none."""
    detector = detector or usual_detector()
    takes, cause = [], None
    for take in clip.takes(rate):
        try:
            takes.append(replace(take, audio=take.with_speech(detector)))
        except AudioError as error:
            cause = error.cause  # The error itself would tie the audio into a reference cycle.
    if not takes:
        raise clip.blamed(cause)
    return takes


def clip_of(
    recording: Recording, intervals: Sequence[Interval] | None = None, *, is_overlap: bool = False
) -> Clip:
    """These intervals, or all of it. Of too much, pieces are taken from all over it."""
    if intervals is None:
        intervals = [(0.0, recording.info.seconds)]
    pieces = thinned(intervals, MAX_CLIP_SECONDS, CLIP_PIECE_SECONDS, math.floor)
    return Clip(recording, pieces, is_overlap=is_overlap)


def clip_of_voice(recording: Recording, voice: Voice) -> Clip | None:
    """Enough of a conversation to name one of its voices. None if that never speaks alone."""
    if not voice.alone:
        return None
    side = recording if voice.channel is None else on_channel(recording, voice.channel)
    intervals = thinned(voice.alone, NAMING_SECONDS, NAMING_PIECE_SECONDS, math.ceil)
    return clip_of(side, intervals)
