"""Sorting clips by voice."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.progress import shown_progress
from spkframe.data.arrays import Floats, Ints
from spkframe.engine.enrolled import Features
from spkframe.engine.gallery import TooFewModels
from spkframe.engine.workers import local_workers
from spkframe.library.diarization.pairs import pair_scores
from spkframe.library.recognizer import Recognizer
from spkframe.library.screening import screen
from spkframe.library.sound import Sound, as_recording, clip_of, files_in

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

    def as_dict(self) -> dict[str, str | int | None]:
        outcome = {"error": self.error} if self.group is None else {"group": self.group}
        return {"file": self.file, **outcome}


def group(
    clips: Iterable[Sound],
    *,
    speakers: int | None = None,
    recognizer: Recognizer | None = None,
    jobs: int | None = None,
) -> list[Member]:
    """Sort clips of one voice each by who speaks, and find how many people they are.

    A folder stands for its files. `speakers` fixes the number of groups.
    """
    given = [clips] if isinstance(clips, str | os.PathLike) else clips
    sounds = [
        sound
        for clip in given
        for sound in (files_in(clip) if isinstance(clip, str | os.PathLike) else [clip])
    ]
    if len(sounds) > MOST_CLIPS:
        raise SpkframeError(
            f"{len(sounds):,} clips are more than the limit of {MOST_CLIPS:,}. Sort them in parts."
        )
    if speakers is not None and not 0 < speakers <= len(sounds):
        raise SpkframeError(f"The number of speakers must be from 1 to {len(sounds)}, the clips'.")
    recognizer = recognizer or Recognizer()
    contents = recognizer.contents

    def hear(item: tuple[Sound, Features | str]) -> tuple[str, Features | str]:
        sound, known = item
        name = os.fspath(sound) if isinstance(sound, str | os.PathLike) else ""
        try:
            recording = as_recording(sound)
            name, clip = str(recording), clip_of(recording)
            if isinstance(known, str):
                return name, known
            screen(contents.system, clip)
            return name, contents.enrolled.features(clip.frames, sparing=not known, known=known)
        except AudioError as error:
            return name, str(error).removeprefix(f"{name}: ").rstrip(".")

    def scores_of(heard: Sequence[tuple[str, Features | str]]) -> Floats:
        return pair_scores(contents.enrolled, [f for _, f in heard if not isinstance(f, str)])

    with shown_progress() as progress, local_workers(jobs, progress) as workers:
        heard = list(workers.map(hear, [(sound, ()) for sound in sounds], "Listening"))
        scores = None
        with suppress(TooFewModels):
            scores = scores_of(heard)
        # What the system falls back on, such as a narrower band, is computed only if it is needed.
        if scores is None or np.isnan(scores).any():
            again = [(sound, known) for sound, (_, known) in zip(sounds, heard, strict=True)]
            heard = list(workers.map(hear, again, "Listening again"))
            scores = scores_of(heard)
    usable = [index for index, (_, each) in enumerate(heard) if not isinstance(each, str)]
    scored = np.flatnonzero(~np.isnan(scores.diagonal()))
    labels = _labels(scores[np.ix_(scored, scored)], recognizer.threshold, speakers).tolist()
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels), 1)}
    groups = {usable[row]: numbers[label] for row, label in zip(scored, labels, strict=True)}
    return [
        Member(name, groups[index])
        if index in groups
        else Member(name, None, cause if isinstance(cause, str) else "the system cannot score it")
        for index, (name, cause) in enumerate(heard)
    ]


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
