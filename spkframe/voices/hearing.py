"""From a recording to a clip of each voice in it, and from a clip to a voiceprint."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from spkframe._utils.errors import AudioError
from spkframe.data.frames import Quality, pooled_quality
from spkframe.data.intervals import Interval, thinned
from spkframe.data.recording import Recording
from spkframe.data.voiceprint import Purpose, Voiceprint
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.diarizer import SHORTEST_SPLIT_SECONDS, Voice
from spkframe.engine.pipeline.takes import Take
from spkframe.plugin.diarization import Clusterer
from spkframe.plugin.registry import usual_detector
from spkframe.plugin.steps import SpeechDetector
from spkframe.plugin.system import Pipeline
from spkframe.voices.sources import on_channel
from spkframe.voices.system import VoiceSystem

T = TypeVar("T")

MAX_CLIP_SECONDS, CLIP_PIECE_SECONDS = 600, 20
"""More of one voice improves no score, and would make time and memory follow the recording."""
NAMING_SECONDS, NAMING_PIECE_SECONDS = 60, math.nextafter(8, 0)
"""More of a conversation's voice would not change its name. The pieces are under 8 s."""


def hear(system: VoiceSystem, clip: Clip, purpose: Purpose) -> Voiceprint:
    """The voiceprint of a clip of one voice. Raises `AudioError` if it holds no speech."""
    quality = speech_quality(clip, system.detector)
    return replace(system.voiceprint(clip, purpose), quality=quality)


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
            cause = error
    if not takes:
        raise clip.blamed(cause)
    return takes


def clip_of(recording: Recording, intervals: Sequence[Interval] | None = None) -> Clip:
    """These intervals, or all of it. Of too much, pieces are taken from all over it."""
    if intervals is None:
        intervals = [(0.0, recording.info.seconds)]
    return Clip(recording, thinned(intervals, MAX_CLIP_SECONDS, CLIP_PIECE_SECONDS, math.floor))


def clip_of_voice(recording: Recording, voice: Voice) -> Clip | None:
    """Enough of a conversation to name one of its voices. None if that never speaks alone."""
    if not voice.alone:
        return None
    side = recording if voice.channel is None else on_channel(recording, voice.channel)
    intervals = thinned(voice.alone, NAMING_SECONDS, NAMING_PIECE_SECONDS, math.ceil)
    return clip_of(side, intervals)


def groupings(
    system: VoiceSystem,
    recording: Recording,
    jobs: int | None,
    *,
    clusterer: Clusterer | None = None,
    with_finer: bool = False,
) -> list[list[Clip]]:
    """As `Diarizer.distinct_voices`, but with clips. `clusterer` replaces the system's."""
    whole = clip_of(recording)
    if (
        recording.info.seconds < SHORTEST_SPLIT_SECONDS
    ):  # The splitter's network is not even loaded.
        return [[whole]]
    splitter = replace(system.splitter, clusterer=clusterer) if clusterer else system.splitter
    with local_workers(jobs) as workers:
        divisions = splitter.distinct_voices(whole, workers, with_finer=with_finer)
    return [
        [whole] if len(voices) == 1 else [clip_of(recording, intervals) for intervals in voices]
        for voices in divisions
    ]


def main_voice(
    system: VoiceSystem,
    recording: Recording,
    jobs: int | None,
    refusal: str,
    clusterer: Clusterer | None = None,
) -> tuple[Clip, float]:
    """The clip of whoever speaks most, and their share of the speech.

    Raises `AudioError` if no voice stands out. Its cause is `refusal`, with a `{count}` of people.
    """
    (clips,) = groupings(system, recording, jobs, clusterer=clusterer)
    if len(clips) == 1:
        return clips[0], 1.0
    share = clips[0].seconds / sum(clip.seconds for clip in clips)
    if not system.enrolment_check.is_main_voice(share):
        raise clips[0].blamed(refusal.format(count=len(clips)))
    return clips[0], share


def for_each_voice(work: Callable[[Clip], T], clips: Sequence[Clip], jobs: int | None) -> list[T]:
    """A voice that `work` cannot use is left out, unless it is the first, who speaks most."""

    def attempt(clip: Clip) -> T | None:
        try:
            return work(clip)
        except AudioError as error:
            if clip is clips[0]:
                raise clip.blamed(error) from None
            return None

    with local_workers(jobs) as workers:
        return [result for result in workers.map(attempt, clips, "") if result is not None]
