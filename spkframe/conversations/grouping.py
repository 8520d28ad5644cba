"""Sorting clips by voice."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.progress import shown_progress
from spkframe.data.arrays import Floats, Ints
from spkframe.data.corpus import Span
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.enrolled import FramesByPipeline
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.engine.pipeline.speech import Clip
from spkframe.library.contents import Contents
from spkframe.library.decisions import clips_by_voice, speech_quality
from spkframe.library.enrolling import MAIN_VOICE_SHARE
from spkframe.library.inputs import AudioInput, as_recording, expand_folders
from spkframe.library.recognizer import Recognizer

MOST_CLIPS = 5000
"""Every pair is scored."""
MARGIN, BOUNDS = -1.0, (-4.0, 2.0)
"""Groups join at a mean score this far from the threshold for two clips, or within these bounds.

A mean over many pairs is surer than one pair's score, so it need not be as high.
"""
MANY_CLIPS = 20
"""So many show for themselves where, within the bounds, their groups stand apart best."""
CUTS = 40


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


def group(
    clips: Iterable[AudioInput],
    *,
    speakers: int | None = None,
    recognizer: Recognizer | None = None,
    jobs: int | None = None,
) -> list[Member]:
    """Sort clips of one voice each by who speaks, and find how many people they are.

    A folder stands for its files. `speakers` fixes the number of groups. A clip of several voices
    is sorted by its main voice, and gets no group if none has most of the speech.
    """
    sounds = expand_folders([clips] if isinstance(clips, str | os.PathLike) else clips)
    if len(sounds) > MOST_CLIPS:
        raise SpkframeError(
            f"{len(sounds):,} clips are more than the limit of {MOST_CLIPS:,}. Sort them in parts."
        )
    if speakers is not None and not (
        isinstance(speakers, Integral) and 0 < speakers <= len(sounds)
    ):
        raise SpkframeError(f"The number of speakers must be from 1 to {len(sounds)}, the clips'.")
    recognizer = recognizer or Recognizer()
    contents = recognizer.contents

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
    labels = _labels(scores[np.ix_(scored, scored)], recognizer.threshold, speakers).tolist()
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels), 1)}
    groups = {usable[row]: numbers[label] for row, label in zip(scored, labels, strict=True)}
    return [
        replace(member, group=groups[index])
        if index in groups
        else Member(member.file, None, member.error or "the system cannot score it")
        for index, member in enumerate(members)
    ]


def _extract(contents: Contents, sound: AudioInput) -> _Extracted:
    """The main voice's features, without those that the system only falls back on."""
    name = os.fspath(sound) if isinstance(sound, str | os.PathLike) else ""
    try:
        recording = as_recording(sound)
        name = str(recording)
        main, *others = clips_by_voice(contents, recording, 1)
        share = main.seconds / sum(each.seconds for each in (main, *others)) if others else 1
        if share < MAIN_VOICE_SHARE:
            raise AudioError(
                f"{len(others) + 1} people speak in it, so it has no group. "
                "`spkframe diarize` finds their turns"
            )
        speech_quality(contents.system, main)
        features = contents.enrolled.features(main.frames, first_alternative=True)
    except AudioError as error:
        return _refused(name, error)
    note = f"sorted by its main voice, which has {share:.0%} of the speech" if others else None
    return _Extracted(Member(name, None, note=note), main.excerpt.spans, features)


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


def _labels(scores: Floats, threshold: float | None, count: int | None) -> Ints:
    """[clip] by average linkage."""
    from scipy.cluster.hierarchy import cut_tree, fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(scores) < 2:
        return np.zeros(len(scores), int)
    top = np.nanmax(scores)
    distances = top - np.nan_to_num(scores, nan=float(np.nanmin(scores)))
    np.fill_diagonal(distances, 0)
    tree = linkage(squareform(distances), "average")
    if count is not None:
        return np.asarray(cut_tree(tree, [min(count, len(scores))])[:, 0])
    heights = np.quantile(tree[:, 2], np.linspace(0, 1, CUTS, endpoint=False), method="lower")
    if threshold is not None:
        usual = fcluster(tree, top - threshold - MARGIN, "distance")
        if len(scores) < MANY_CLIPS or usual.max() == 1:
            return usual
        heights = top - threshold - np.linspace(*BOUNDS, CUTS)
    cuts = [fcluster(tree, height, "distance") for height in np.unique(heights)]
    return max(cuts, key=lambda labels: _silhouette(distances, labels - 1))


def _silhouette(distances: Floats, labels: Ints) -> float:
    """How much nearer a clip is to its own group than to the next, from -1 to 1, on average."""
    sizes, rows = np.bincount(labels), np.arange(len(labels))
    if len(sizes) == 1:
        return -1.0
    sums = np.add.reduceat(distances[:, np.argsort(labels)], np.cumsum(sizes) - sizes, axis=1)
    own = sums[rows, labels] / np.maximum(sizes[labels] - 1, 1)
    sums[rows, labels] = np.inf
    other = (sums / sizes).min(axis=1)
    return float(np.mean((sizes[labels] > 1) * (other - own) / (np.maximum(own, other) + 1e-20)))
