"""Which windows of a recording are of one voice."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from spkframe.data.arrays import Floats, Ints
from spkframe.engine.windows import direction
from spkframe.library.diarization.clustering import Clusters, Points, seeds
from spkframe.library.diarization.passages import FINE_SECONDS, Window

Settle: TypeAlias = Callable[[Clusters, Sequence[Window]], Clusters]
"""Joins the clusters of these windows until each is a person."""

RELIABLE_SECONDS = 0.6
"""A shorter window gets a label, but has no say in who the speakers are."""
ALIKE = 0.2
"""Clusters that are less distinct are always one voice."""
CHANGE_COST, PAUSE_SECONDS, PAUSE_SHARE = 0.25, 0.3, 0.3
"""A change of speaker must explain so much; after a pause this long, only this share of it."""
LEANING = 0.2
CONTEXT = 0.5
"""How much a piece's label follows from the window around it."""
ROUNDS = 2


def voices_in(windows: Sequence[Window], settle: Settle, fewest: int = 1) -> Clusters | None:
    """Clusters of the windows that are long enough. None if there is only one such, or none."""
    reliable = [w for w in windows if w.embedding is not None and w.seconds >= RELIABLE_SECONDS]
    if len(reliable) < 2:
        return None
    clusters = seeds(_points(reliable), fewest).merged(ALIKE, fewest)
    for _ in range(ROUNDS):
        clusters = settle(clusters, reliable)
        moved = Clusters.of(
            clusters.points, _best_path(reliable, _costs(clusters, clusters.points))
        )
        clusters = moved if len(moved) >= fewest else clusters
    return settle(clusters, reliable)


def label(windows: Sequence[Window], clusters: Clusters | None) -> list[tuple[Window, int]]:
    """Each window, or each of its pieces, with its cluster."""
    if clusters is None or len(clusters) == 1:
        return [(window, 0) for window in windows]
    pieces: list[Window] = []
    costs = []
    for window in windows:
        whole = _cost(clusters, window) / window.seconds
        for piece in window.pieces or [window]:
            pieces.append(piece)
            own = _cost(clusters, piece) if window.pieces else whole * piece.seconds
            costs.append((own + CONTEXT * whole * piece.seconds) / (1 + CONTEXT))
    return list(zip(pieces, _best_path(pieces, np.array(costs)).tolist(), strict=True))


def straddling(windows: Sequence[Window]) -> list[int]:
    """The windows that border on another speaker's, and lean towards that voice."""
    clusters = voices_in(windows, lambda found, _: found.merged(1.25 * ALIKE))
    if clusters is None:
        return []
    labels, chosen = [own for _, own in label(windows, clusters)], []
    for index, (window, own) in enumerate(zip(windows, labels, strict=True)):
        others = {*labels[max(index - 1, 0) : index + 2]} - {own}
        if others and window.embedding is not None and window.seconds > FINE_SECONDS[1]:
            lines = clusters.means[[*others]] - clusters.means[own]
            along = lines @ (direction(window.embedding) - clusters.means[own])
            if (along > LEANING * np.square(lines).sum(axis=1)).any():
                chosen.append(index)
    return chosen


def _points(windows: Sequence[Window]) -> Points:
    vectors = [direction(window.embedding or ()) for window in windows]
    return Points(np.array(vectors), np.array([window.seconds for window in windows]))


def _cost(clusters: Clusters, window: Window) -> Floats:
    """[cluster]; all are alike for a window with no embedding."""
    if window.embedding is None:
        return np.zeros(len(clusters))
    cost: Floats = _costs(clusters, _points([window]))[0]
    return cost


def _costs(clusters: Clusters, points: Points) -> Floats:
    """[point, cluster] the weighted squared distance, in units of the spread."""
    lengths = np.linalg.norm(clusters.means, axis=1) + 1e-20
    cosines = points.vectors @ clusters.means.T / lengths
    costs: Floats = -2 * lengths.mean() * cosines * points.weights[:, None] / clusters.spread
    return costs


def _best_path(windows: Sequence[Window], costs: Floats) -> Ints:
    """[window] the labels of least cost, by Viterbi's algorithm."""
    pauses = [after.start - before.end for before, after in pairwise(windows)]
    changes = CHANGE_COST * np.interp([0, *pauses], [0, PAUSE_SECONDS], [1, PAUSE_SHARE])
    totals = costs.astype(np.float64)
    for index in range(1, len(totals)):
        totals[index] += np.minimum(totals[index - 1], totals[index - 1].min() + changes[index])
    labels: Ints = totals.argmin(axis=1)
    for index in range(len(totals) - 1, 0, -1):
        before = totals[index - 1]
        if before[labels[index]] <= before.min() + changes[index]:
            labels[index - 1] = labels[index]
    return labels
