"""Sorting clips by voice."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.progress import shown_progress
from spkframe.data.arrays import Floats, Ints
from spkframe.data.corpus import Span
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.diarization.diarizer import SpeakerCount, clustered
from spkframe.engine.pipeline.diarization.embeddings import (
    SpanEmbedder,
    gives_embeddings,
    joined_direction,
)
from spkframe.engine.pipeline.enrolled import FramesByPipeline
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.engine.pipeline.speech import Clip
from spkframe.library.contents import Contents
from spkframe.library.decisions import clips_by_voice, speech_quality
from spkframe.library.enrolling import MAIN_VOICE_SHARE
from spkframe.library.inputs import AudioInput, as_recording, expand_folders
from spkframe.library.recognizer import Recognizer
from spkframe.library.results import NOT_SCORED
from spkframe.plugin.diarization import EmbeddedSpeech
from spkframe.plugin.registry import usual_clusterer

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
        outcome = {"error": self.error} if self.group is None else {"group": self.group}
        return {"file": self.file, **outcome, **({"note": self.note} if self.note else {})}


@dataclass(frozen=True, eq=False)
class _Extracted:
    member: Member
    """With no group yet."""
    spans: Sequence[Span] = ()
    """Of its main voice."""
    features: FramesByPipeline = ()
    seconds: float = 0.0
    """Of speech."""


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
    contents = recognizer.contents
    clusterer = contents.system.clusterer or usual_clusterer("clips")
    if clusterer.default_for != "clips" and not gives_embeddings(contents.system):
        raise SpkframeError(
            f"The system '{contents.name}' has no embeddings, which '{clusterer.name}' needs. "
            "Leave out the clusterer."
        )
    jobs = recognizer.jobs if jobs is None else jobs

    def scores_of(found: Sequence[_Extracted]) -> Floats:
        return contents.enrolled.pair_scores([[e.features] for e in found if not e.member.error])

    with shown_progress() as progress, local_workers(jobs, progress) as workers:
        found = list(workers.map(lambda each: _extract(contents, each), sounds, "Listening"))
        scores = None
        with suppress(TooFewModels):
            scores = scores_of(found)
        # What the system falls back on, such as a narrower band, is computed only if it is needed.
        if scores is None or np.isnan(scores).any():
            found = list(workers.map(lambda e: _completed(contents, e), found, "Listening again"))
            scores = scores_of(found)
    members = [each.member for each in found]
    usable = [index for index, member in enumerate(members) if not member.error]
    scored = np.flatnonzero(~np.isnan(scores.diagonal()))
    kept = [found[usable[row]] for row in scored]
    speech = _as_speech(recognizer, kept, scores[np.ix_(scored, scored)])
    labels = clustered(clusterer, speech, count).tolist()
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels), 1)}
    groups = {usable[row]: numbers[label] for row, label in zip(scored, labels, strict=True)}
    return [
        replace(member, group=groups[index])
        if index in groups
        else Member(member.file, None, member.error or NOT_SCORED)
        for index, member in enumerate(members)
    ]


def _extract(contents: Contents, sound: AudioInput) -> _Extracted:
    """The main voice's features, without those that the system only falls back on."""
    name = os.fspath(sound) if isinstance(sound, str | os.PathLike) else ""
    try:
        recording = as_recording(sound)
        name = str(recording)
        # A clusterer that is chosen for sorting clips may be far too eager to split one of them.
        main, *others = clips_by_voice(contents, recording, 1, usual_clusterer("recordings"))
        share = main.seconds / sum(each.seconds for each in (main, *others)) if others else 1
        if share < MAIN_VOICE_SHARE:
            raise AudioError(
                f"{len(others) + 1} people speak in it, so it has no group. "
                "`spkframe diarize` finds their turns"
            )
        seconds = speech_quality(contents.system, main)["seconds"]
        features = contents.enrolled.features(main.frames, first_alternative=True)
    except AudioError as error:
        return _refused(name, error)
    note = f"sorted by its main voice, which has {share:.0%} of the speech" if others else None
    return _Extracted(Member(name, None, note=note), main.excerpt.spans, features, seconds)


def _completed(contents: Contents, found: _Extracted) -> _Extracted:
    """With the features that `_extract` left out."""
    if found.member.error:
        return found
    try:
        features = contents.enrolled.features(Clip(found.spans).frames, known=found.features)
    except AudioError as error:
        return _refused(found.member.file, error)
    return replace(found, features=features)


def _refused(name: str, error: AudioError) -> _Extracted:
    return _Extracted(Member(name, None, error.cause.rstrip(".")))


def _as_speech(
    recognizer: Recognizer, clips: Sequence[_Extracted], scores: Floats
) -> EmbeddedSpeech:
    """`scores` are [clip, clip]. Two groups of clips get the mean of their pairs' scores."""

    def mean_scores(groups: Sequence[Ints]) -> Floats:
        sizes, order = np.array([*map(len, groups)]), np.concatenate(groups)
        firsts = np.cumsum(sizes) - sizes
        sums = np.add.reduceat(
            np.add.reduceat(scores[np.ix_(order, order)], firsts), firsts, axis=1
        )
        means: Floats = sums / np.outer(sizes, sizes).astype(np.float32)
        return means

    enrolled, vectors = recognizer.contents.enrolled, np.empty((len(clips), 0), np.float32)
    for embedder in SpanEmbedder.all_of(enrolled):
        with suppress(AudioError):  # All must come from one alternative, so that they compare.
            frames = [[*map(enrolled.joined([each.features]), embedder.numbers)] for each in clips]
            vectors = np.array(
                [joined_direction([f.values.mean(0) for f in own]) for own in frames]
            )
            break
    seconds = np.array([each.seconds for each in clips])
    return EmbeddedSpeech(vectors, seconds, scores=mean_scores, threshold=recognizer.threshold)
