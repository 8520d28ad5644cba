"""Sorting clips by voice."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.progress import shown_progress
from spkframe.data.arrays import Floats, Ints
from spkframe.data.intervals import Interval
from spkframe.data.recording import Recording
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.execution.workers import Workers, local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.clustering import SpeakerCount, clustered
from spkframe.engine.pipeline.diarization.embeddings import directions, gives_embeddings
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.library.inputs import AudioInput, as_recording, expand_folders
from spkframe.library.recognizer import Recognizer
from spkframe.plugin.diarization import EmbeddedSpeech
from spkframe.plugin.registry import usual_clusterer
from spkframe.voices.hearing import hear
from spkframe.voices.judging import NOT_SCORED
from spkframe.voices.several_voices import main_voice
from spkframe.voices.system import VoiceSystem

SEVERAL_PEOPLE = (
    "{count} people speak in it, so it has no group. `spkframe diarize` finds their turns"
)
MOST_CLIPS = 5000
"""Every pair is scored."""


@dataclass(frozen=True)
class Member:
    """A clip, with its group or with the reason why it has none."""

    file: str
    group: int | None
    """From 1, in the order of each group's first clip."""
    error: str | None = None
    note: str | None = None
    """Says so if the group is only that of the clip's main voice."""

    def as_dict(self) -> dict[str, str | int | None]:
        row: dict[str, str | int | None] = {"file": self.file}
        if self.group is None:
            row["error"] = self.error
        else:
            row["group"] = self.group
        if self.note:
            row["note"] = self.note
        return row


@dataclass(frozen=True, eq=False)
class _MainVoice:
    """That of one clip. Its audio is not held, since there may be thousands."""

    recording: Recording
    intervals: Sequence[Interval]
    share: float
    voiceprint: Voiceprint


def group(
    clips: Iterable[AudioInput],
    *,
    speakers: int | tuple[int, int] | None = None,
    recognizer: Recognizer | None = None,
    jobs: int | None = None,
) -> list[Member]:
    """Sort clips of one voice each by who speaks, and find how many people they are.

    A folder stands for its files. `speakers` is the number of groups, or the fewest and the most.
    A clip of several voices is sorted by its main voice, and gets no group if none has most of the
    speech.
    """
    sounds = expand_folders([clips] if isinstance(clips, str | os.PathLike) else clips)
    if len(sounds) > MOST_CLIPS:
        raise SpkframeError(
            f"{len(sounds):,} clips are more than the limit of {MOST_CLIPS:,}. Sort them in parts."
        )
    count = SpeakerCount.of(speakers)
    if speakers is not None and count.fewest > len(sounds):
        raise SpkframeError(f"The number of speakers must be from 1 to {len(sounds)}, the clips'.")
    recognizer = recognizer or Recognizer()
    system = recognizer.people.system
    clusterer = system.definition.clusterer or usual_clusterer("clips")
    if clusterer.default_for != "clips" and not gives_embeddings(system.definition):
        raise SpkframeError(
            f"The system '{system.about.name}' has no embeddings, which '{clusterer.name}' needs. "
            "Leave out the clusterer."
        )
    jobs = recognizer.jobs if jobs is None else jobs

    with shown_progress() as progress, local_workers(jobs, progress) as workers:
        heard = list(workers.map(partial(_main_voice, system), sounds, "Listening"))
        voices = [voice for voice in heard if isinstance(voice, _MainVoice)]
        voiceprints, scores = _pair_scores(system, voices, workers)
    scored = np.flatnonzero(~np.isnan(scores.diagonal()))
    speech = _as_speech(
        system, [voiceprints[row] for row in scored], scores[np.ix_(scored, scored)]
    )
    labels = clustered(clusterer, speech, count).tolist()
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels), 1)}
    groups = {voices[row]: numbers[label] for row, label in zip(scored, labels, strict=True)}
    return [
        _member(voice, groups.get(voice)) if isinstance(voice, _MainVoice) else voice
        for voice in heard
    ]


def _main_voice(system: VoiceSystem, sound: AudioInput) -> _MainVoice | Member:
    """With only the features that it is sure to need, or else a member with the error."""
    name = os.fspath(sound) if isinstance(sound, str | os.PathLike) else ""
    try:
        recording = as_recording(sound)
        name = str(recording)
        # A clusterer that is chosen for sorting clips may be far too eager to split one of them.
        clip, share = main_voice(
            system, recording, 1, SEVERAL_PEOPLE, usual_clusterer("recordings")
        )
        voiceprint = replace(hear(system, clip, "enroll"), extract=None)
    except AudioError as error:
        return Member(name, None, error.cause.rstrip("."))
    return _MainVoice(recording, clip.intervals, share, voiceprint)


def _pair_scores(
    system: VoiceSystem, voices: Sequence[_MainVoice], workers: Workers
) -> tuple[list[Voiceprint], Floats]:
    """The voiceprints, and their scores [voice, voice].

    If some pair cannot be compared, such as a call and a studio recording, every clip is read again
    for the rest of its features.
    """
    voiceprints = [voice.voiceprint for voice in voices]
    with suppress(TooFewModels):
        scores = system.compare_pairs(voiceprints).scores
        if not np.isnan(scores).any():
            return voiceprints, scores

    def completed(voice: _MainVoice) -> Voiceprint:
        # No pipeline is in use, so that the features which it already has are not made again.
        with_audio = system.voiceprint(Clip(voice.recording, voice.intervals), "enroll", in_use=())
        return system.with_all_features(replace(voice.voiceprint, extract=with_audio.extract))

    voiceprints = list(workers.map(completed, voices, "Listening again"))
    return voiceprints, system.compare_pairs(voiceprints).scores


def _as_speech(system: VoiceSystem, clips: Sequence[Voiceprint], scores: Floats) -> EmbeddedSpeech:
    """`scores` are [clip, clip]. Two groups of clips get the mean of their pairs' scores."""

    def mean_scores(groups: Sequence[Ints]) -> Floats:
        sizes, order = np.array([len(members) for members in groups]), np.concatenate(groups)
        firsts = np.cumsum(sizes) - sizes
        by_group = np.add.reduceat(scores[np.ix_(order, order)], firsts)  # [group, clip]
        sums = np.add.reduceat(by_group, firsts, axis=1)
        means: Floats = sums / np.outer(sizes, sizes).astype(np.float32)
        return means

    seconds, threshold = np.array([clip.seconds for clip in clips]), system.usual_threshold(1)
    return EmbeddedSpeech(
        directions(system, clips), seconds, scores=mean_scores, threshold=threshold
    )


def _member(voice: _MainVoice, group: int | None) -> Member:
    file = str(voice.recording)
    if group is None:
        return Member(file, None, str(NOT_SCORED))
    if voice.share == 1:
        return Member(file, group)
    note = f"sorted by its main voice, which has {voice.share:.0%} of the speech"
    return Member(file, group, note=note)
