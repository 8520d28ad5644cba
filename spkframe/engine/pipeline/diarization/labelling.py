"""Which windows of a recording are of one voice."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from spkframe.data.arrays import Floats, Ints
from spkframe.engine.pipeline.diarization.clustering import Clusters, Points, seeds
from spkframe.engine.pipeline.diarization.passages import FINE_SECONDS, Window

Settle: TypeAlias = Callable[[Clusters, int], Clusters]
"""Joins clusters until each is a person, or there are only so many."""

RELIABLE_SECONDS = 0.6
"""A shorter window gets a label, but has no say in who the speakers are."""
BATCH_WINDOWS = 300
"""About as many are clustered together, so that time and memory follow the recording's length."""
CHANGE_COST, PAUSE_SECONDS, PAUSE_SHARE = 0.25, 0.3, 0.3
"""A change of speaker must explain so much; after a pause this long, only this share of it."""
ALIKE, CLOSE, APART = 0.15, 0.21, 0.36
"""How distinct two clusters are at least: if two voices at all, if two similar voices, and if
neither is a blend of others."""
LEANING = 0.06
"""How far a window must lie from its own voice towards its neighbour's, to be cut finer."""
BLEND_SECONDS = 8.0
"""A larger cluster is taken to be a voice."""
CONTEXT = 0.5
"""How much a piece's label follows from the window around it."""
ROUNDS = 2


def voices_in(
    windows: Sequence[Window], settle: Settle, count: int | None = None
) -> Clusters | None:
    """None if under two windows are long enough to tell."""
    # A window that straddles a change blends two voices, and a few such would pass for a third.
    whole = [each for each in windows if not each.pieces]
    reliable = [each for each in whole if each.embedding and each.seconds >= RELIABLE_SECONDS]
    if len(reliable) < 2:
        return None
    cuts = np.linspace(
        0, len(reliable), max(1, round(len(reliable) / BATCH_WINDOWS)) + 1, dtype=int
    )
    found: Clusters | None = None
    for first, last in pairwise(cuts.tolist()):
        batch = _clustered(reliable[first:last], settle, count or 1)
        found = batch if found is None else settle(found + batch, count or 1)
    assert found is not None
    return found.merged(np.inf, count) if count else found


def _clustered(windows: Sequence[Window], settle: Settle, fewest: int) -> Clusters:
    """Joining and relabelling take turns. A true voice holds the floor, and survives that."""
    points = _points(windows)
    clusters = seeds(points, fewest).merged(ALIKE, fewest)
    for _ in range(ROUNDS):
        moved = Clusters.of(points, _best_path(windows, clusters.costs(points)))
        clusters = settle(moved if len(moved) >= fewest else clusters, fewest)
    return clusters


def label(
    windows: Sequence[Window], clusters: Clusters | None, count: int | None = None
) -> list[tuple[Window, int]]:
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
    labels = _best_path(pieces, np.array(costs))
    # A number of speakers that the user has fixed may include one whom the best path leaves out.
    for missing in np.setdiff1d(range(len(clusters)), labels) if count else ():
        regrets = [each[missing] - each[own] for each, own in zip(costs, labels, strict=True)]
        labels[np.where(np.bincount(labels)[labels] > 1, regrets, np.inf).argmin()] = missing
    return list(zip(pieces, labels.tolist(), strict=True))


def straddling(windows: Sequence[Window]) -> list[int]:
    """The windows within which the speaker may change."""
    close = voices_in(windows, lambda found, _: found.merged(CLOSE))
    if close is None:
        return []
    chosen: set[int] = set()
    for clusters in (close, close.merged(APART)):
        own = [each for _, each in label(windows, clusters)]
        around = zip(windows, [own[0], *own], own, [*own[1:], own[-1]], strict=False)
        chosen |= {index for index, each in enumerate(around) if _straddles(clusters, *each)}
    return sorted(chosen)


def _straddles(clusters: Clusters, window: Window, before: int, own: int, after: int) -> bool:
    """Whether it leans towards a neighbour's voice, or is a blend with a cluster to itself."""
    if window.embedding is None or window.seconds <= FINE_SECONDS[1]:
        return False
    vector, means = window.embedding.direction, clusters.means
    if len({before, own, after}) == 3 and clusters.seconds[own] < BLEND_SECONDS:
        noise = clusters.spread / _points([window]).weights[0]
        from_middle = np.square(vector - (means[before] + means[after]) / 2).sum() - noise
        # A third voice, as far from both as they are from each other, would be at 3/4.
        if from_middle < np.square(means[before] - means[after]).sum() / 2:
            return True
    lines = means[[before, after]] - means[own]
    return bool((lines @ (vector - means[own]) > LEANING * np.square(lines).sum(axis=1)).any())


def _points(windows: Sequence[Window]) -> Points:
    vectors = [each.embedding.direction for each in windows if each.embedding]
    return Points(np.array(vectors, np.float32), np.array([each.seconds for each in windows]))


def _cost(clusters: Clusters, window: Window) -> Floats:
    """[cluster]; all are alike for a window with no embedding."""
    cost: Floats = (
        clusters.costs(_points([window]))[0] if window.embedding else 0 * clusters.weights
    )
    return cost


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
