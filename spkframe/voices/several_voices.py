"""Recordings in which several people may speak, in a library and in a run alike.

A grouping divides a recording among its voices. The usual one is cautious. A finer one is also
tried for a test, and the enrolled speakers show which of the two is right. A system that can pick a
speaker's windows out of a mixture also scores the time in which the voices overlap.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.arrays import Floats, Ints
from spkframe.data.decision import decide
from spkframe.data.recording import Recording
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.diarizer import Grouping
from spkframe.plugin.diarization import Clusterer
from spkframe.plugin.system import System, calibrator
from spkframe.voices.hearing import clip_of
from spkframe.voices.people import People
from spkframe.voices.system import VoiceSystem

T = TypeVar("T")

SHORTEST_SPLIT_SECONDS = 8.0
"""A shorter recording always counts as one voice."""


def clips_by_voice(people: People, recording: Recording, jobs: int | None) -> list[Clip]:
    """A test as the people's system takes it: whole, or a clip for each voice and their overlap."""
    system = people.system
    if system.definition.voices == "one":
        return [clip_of(recording)]
    with_finer = can_choose_grouping(system.definition, len(people.names))
    groupings = _groupings(
        system, recording, jobs, with_finer=with_finer, with_overlap=system.gives_windows
    )
    if len(groupings) == 1:
        return groupings[0]

    def test(clip: Clip) -> Voiceprint:
        try:
            return system.voiceprint(clip, "test", people.pipelines_in_use)
        except AudioError:
            return Voiceprint({}, purpose="test")  # Its scores will be NaN.

    scores = [people.compare(list(map(test, clips))).scores for clips in groupings]
    return groupings[chosen_grouping(system.definition, scores)]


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
    (clips,) = _groupings(system, recording, jobs, clusterer=clusterer)
    if len(clips) == 1:
        return clips[0], 1.0
    share = clips[0].seconds / sum(clip.seconds for clip in clips)
    if not system.enrolment_check.is_main_voice(share):
        raise clips[0].blamed(refusal.format(count=len(clips)))
    return clips[0], share


def for_each_voice(work: Callable[[Clip], T], clips: Sequence[Clip], jobs: int | None) -> list[T]:
    """A voice that `work` cannot use is left out, unless it is the first, who speaks most."""
    if len(clips) == 1:
        return [work(clips[0])]

    def attempt(clip: Clip) -> T | None:
        try:
            return work(clip)
        except AudioError:
            if clip is clips[0]:
                raise
            return None

    with local_workers(jobs) as workers:
        return [result for result in workers.map(attempt, clips, "") if result is not None]


def closest_voice(scores: Floats, counts: Sequence[int] | Ints) -> Floats:
    """[..., test] the highest of each test's scores [..., voice], given how many voices it has.

    A voice that could not be scored is left out, unless it is the test's first, who speaks most.
    """
    firsts = np.cumsum(counts) - counts
    highest = np.fmax.reduceat(scores, firsts, axis=-1)
    return np.where(np.isnan(scores[..., firsts]), np.float32(np.nan), highest)


def can_choose_grouping(system: System, speakers: int) -> bool:
    """Whether so many enrolled speakers can show that one voice is two people."""
    return speakers > 1 and calibrator(system) is not None


def chosen_grouping(system: System, scores: Sequence[Floats]) -> int:
    """Which grouping of a test counts, from each one's scores [speaker, voice].

    The cautious grouping joins voices that may be one person on several days. The finer one takes
    its place if it names several of the enrolled speakers, and more than the cautious one does.
    """
    rule = calibrator(system)
    # A test whose main voice has no scores has failed, and that must not depend on the grouping.
    has_failed = any(np.isnan(grouping[:, 0]).any() for grouping in scores)
    if rule is None or len(scores) == 1 or has_failed:
        return 0

    def people_named(ratios: Floats) -> int:
        decisions = [
            decide(voice, [rule] * len(voice)) for voice in ratios.T if np.isfinite(voice).all()
        ]
        return len({decision.row for decision in decisions if decision.accepted})

    cautious, finer = map(people_named, scores)
    return 1 if finer > max(cautious, 1) else 0


def _groupings(
    system: VoiceSystem,
    recording: Recording,
    jobs: int | None,
    *,
    clusterer: Clusterer | None = None,
    with_finer: bool = False,
    with_overlap: bool = False,
) -> list[list[Clip]]:
    """The cautious grouping, and perhaps a finer one. `clusterer` replaces the system's."""
    whole = clip_of(recording)
    if recording.info.seconds < SHORTEST_SPLIT_SECONDS:
        return [[whole]]
    splitter = replace(system.splitter, clusterer=clusterer) if clusterer else system.splitter
    with local_workers(jobs) as workers:
        groupings = splitter.groupings(
            whole, workers, with_finer=with_finer, with_overlap=with_overlap
        )
    return [_clips(whole, grouping) for grouping in groupings]


def _clips(whole: Clip, grouping: Grouping) -> list[Clip]:
    if len(grouping.voices) == 1:
        return [whole]
    clips = [clip_of(whole.recording, intervals) for intervals in grouping.voices]
    if grouping.overlap:
        clips.append(clip_of(whole.recording, grouping.overlap, is_overlap=True))
    return clips
