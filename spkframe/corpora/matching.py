"""Finds the recordings that are copies of each other, without comparing every pair.

Sorting all the frames' codes brings equal ones together. Each such meeting votes for two
recordings at one offset, and only those are compared, frame by frame.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from spkframe.corpora.fingerprints import BITS, FRAME_SECONDS, Fingerprint
from spkframe.data.arrays import Bools, Ints

NEIGHBOURS = 4
"""A frame meets this many others with its code. That bounds the work, and still links them all."""
NEARBY_FRAMES = (-15, -10, -5, 5, 10, 15)
MOST_NEARBY_ERRORS = 0.33
MOST_ERRORS = 0.25
"""The share of bits that may differ over `WINDOW_FRAMES` distinctive frames. A word that is said
twice comes nearer than a sentence does, so fewer frames are allowed a smaller share."""
LEAST_FRAMES, WINDOW_FRAMES = 6, 40
MOST_OFFSETS = 500
MARGIN_FRAMES = 600
"""How far beyond its first and last votes a match is followed."""
NEARLY_ALL = 0.8
LEAST_OVERLAP_SECONDS = 3.0
UNRELATED_ERRORS = 0.43
"""Different sounds differ in more of their bits than this, and a noisy copy in fewer."""
OWN_FRAMES, OWN_SHARE = 50, 0.02
"""So many distinctive frames in a row that do not match, and such a share of a recording's, are
other sound and no mere damage."""


@dataclass(frozen=True)
class SharedStretch:
    """`start` to `stop` seconds of the first recording are in the second, `offset` s later."""

    first: int
    second: int
    start: float
    stop: float
    offset: float


@dataclass(frozen=True)
class _Alignment:
    offset: int
    frames: Ints
    """Those distinctive frames of the first recording that the second has too."""
    overlap: tuple[int, int] | None
    """All the frames that the two have side by side, if nearly all of them agree."""
    diverges: bool = False
    """Whether the two have different sound just before or after these frames."""


@dataclass(frozen=True)
class _Comparison:
    """Of two recordings. Side 0 is the first, and side 1 the second."""

    indices: tuple[int, int]
    alignments: list[_Alignment]
    both_have_own_sound: bool
    is_counted: bool
    """Whether what they share was counted as recurring amid different sound."""

    def frames(self, side: int, alignment: _Alignment) -> Ints:
        return alignment.frames + side * alignment.offset


def find_matches(fingerprints: Sequence[Fingerprint]) -> list[SharedStretch]:
    """The audio that any two share, by their indices, with `first < second`.

    One must hold nearly all of the other, in one piece or many, or else begin with the other's
    end. A jingle, hold music or an announcement is no match: it recurs amid different sound.
    """
    matches: list[SharedStretch] = []
    by_digest: dict[bytes, int] = {}
    for index, each in enumerate(fingerprints):
        if (first := by_digest.setdefault(each.digest.tobytes(), index)) != index:
            matches.append(SharedStretch(first, index, 0.0, np.inf, 0.0))
    # [frame] how often each recording's sound was met again amid different sound.
    recurrences = [np.zeros(len(each.codes), np.int32) for each in fingerprints]
    comparisons = []
    for (first, second), votes in groupby(_votes(fingerprints), lambda vote: vote[:2]):
        one, other = fingerprints[first], fingerprints[second]
        if not np.array_equal(one.digest, other.digest):
            best = sorted(votes, key=lambda vote: -vote[-1])[:MOST_OFFSETS]
            candidates = [vote[2:5] for vote in best]
            comparisons.append(_compare(fingerprints, (first, second), candidates, recurrences))
    for pair in comparisons:
        found = _shared(pair, fingerprints, recurrences)
        matches += [SharedStretch(*pair.indices, *stretch) for stretch in found]
    return matches


def _votes(fingerprints: Sequence[Fingerprint]) -> list[list[int]]:
    """In order: two recordings, an offset, the first and last frames that voted, and how many."""
    if not any(each.distinctive.any() for each in fingerprints):
        return []
    codes = np.concatenate([each.codes for each in fingerprints])
    starts = np.cumsum([0, *(len(each.codes) for each in fingerprints)])
    places = np.flatnonzero(np.concatenate([each.distinctive for each in fingerprints]))
    keys = codes[places].astype(np.uint64) << BITS | places.view(np.uint64)
    keys.sort()
    ordered, places = (keys >> BITS).astype(np.uint32), keys.astype(np.uint32)

    found = []
    for gap in range(1, NEIGHBOURS + 1):
        equal = np.flatnonzero(ordered[gap:] == ordered[:-gap])
        here, there = places[equal].astype(np.int64), places[equal + gap].astype(np.int64)
        errors = np.zeros(len(equal), np.uint8)
        for step in NEARBY_FRAMES:
            nearby = (codes.take(side + step, mode="clip") for side in (here, there))
            errors += np.bitwise_count(np.bitwise_xor(*nearby))
        alike = errors < MOST_NEARBY_ERRORS * BITS * len(NEARBY_FRAMES)
        found.append(np.stack([here[alike], there[alike]]))
    pairs = np.concatenate(found, axis=1)
    recordings = np.searchsorted(starts, pairs, side="right") - 1
    frames = pairs - starts[recordings]
    table = np.stack([*recordings, frames[1] - frames[0], frames[0]])
    table = table[:, recordings[0] != recordings[1]]
    table = table[:, np.lexsort(table[::-1])]
    firsts = np.flatnonzero(np.diff(table[:3], prepend=-1).any(axis=0))
    counts = np.diff(firsts, append=table.shape[1])
    votes: list[list[int]] = np.vstack(
        [table[:, firsts], table[3, firsts + counts - 1], counts]
    ).T.tolist()
    return votes


def _compare(
    fingerprints: Sequence[Fingerprint],
    indices: tuple[int, int],
    candidates: Sequence[Sequence[int]],
    recurrences: Sequence[Ints],
) -> _Comparison:
    """Aligns two recordings at each candidate offset, and adds to their `recurrences`."""
    one, other = (fingerprints[index] for index in indices)
    covered = np.zeros(len(one.codes), bool), np.zeros(len(other.codes), bool)
    alignments, diverges = [], False
    distinct: dict[int, Ints] = {}
    for offset, first, last in candidates:
        each = _align(one, other, offset, first - MARGIN_FRAMES, last + MARGIN_FRAMES)
        # A copy that starts between two frames matches at both offsets.
        if len(each.frames) and not distinct.keys() & range(offset - 2, offset + 3):
            distinct[offset] = each.frames
        diverges |= each.diverges
        if np.count_nonzero(~covered[1][each.frames + offset]) >= LEAST_FRAMES:
            alignments.append(each)
        covered[0][each.frames] = covered[1][each.frames + offset] = True
    both_have_own_sound = all(
        _longest_run(~mask[side.distinctive]) >= max(OWN_FRAMES, OWN_SHARE * side.distinctive.sum())
        for mask, side in zip(covered, (one, other), strict=True)
    )
    is_counted = both_have_own_sound and diverges
    for offset, frames in distinct.items() if is_counted else ():
        recurrences[indices[0]][frames] += 1
        recurrences[indices[1]][frames + offset] += 1
    return _Comparison(indices, alignments, both_have_own_sound, is_counted)


def _shared(
    pair: _Comparison, fingerprints: Sequence[Fingerprint], recurrences: Sequence[Ints]
) -> Iterator[tuple[float, float, float]]:
    """The start, stop and offset in seconds of what they share, if that makes one a copy."""
    if not pair.alignments:
        return
    counts = [recurrences[index] for index in pair.indices]
    met = [np.zeros(len(each), np.int32) for each in counts]
    covered = [np.zeros(len(each), bool) for each in counts]
    for each in pair.alignments:
        frames = pair.frames(0, each), pair.frames(1, each)
        for side in (0, 1):
            covered[side][frames[side]] = True
            met[side][frames[side]] = np.maximum(counts[0][frames[0]], counts[1][frames[1]])
    is_contained = False
    for side, index in enumerate(pair.indices):
        telling = fingerprints[index].distinctive
        if pair.both_have_own_sound:
            # What these two alone share, once, may be one speech with two introductions.
            telling = telling & (np.maximum(met[side], counts[side]) <= pair.is_counted)
        is_contained |= bool((covered[side] & telling).sum() >= NEARLY_ALL * max(telling.sum(), 1))
    for each in pair.alignments:
        start, stop = np.multiply(each.overlap or each.frames[[0, -1]], FRAME_SECONDS).tolist()
        overlaps = each.overlap and stop - start >= LEAST_OVERLAP_SECONDS
        unique = np.mean(met[0][each.frames] == 0) * (stop - start)
        if is_contained or (overlaps and unique >= NEARLY_ALL * LEAST_OVERLAP_SECONDS):
            yield start, np.inf if each.overlap else stop, each.offset * FRAME_SECONDS


def _longest_run(mask: Bools) -> int:
    return int(np.diff(np.flatnonzero(~np.r_[False, mask, False])).max()) - 1


def _align(one: Fingerprint, other: Fingerprint, offset: int, low: int, high: int) -> _Alignment:
    overlap = max(0, -offset), min(len(one.codes), len(other.codes) - offset)
    low, high = max(low, overlap[0]), min(high, overlap[1])
    either = one.distinctive[low:high] | other.distinctive[low + offset : high + offset]
    frames = low + np.flatnonzero(either)
    if len(frames) < LEAST_FRAMES:
        return _Alignment(offset, frames[:0], None)
    errors = np.bitwise_count(one.codes[frames] ^ other.codes[frames + offset])
    window = np.ones(min(len(frames), WINDOW_FRAMES))
    allowed = MOST_ERRORS * len(window) / WINDOW_FRAMES
    starts_a_match = np.convolve(errors, window, "valid") < allowed * BITS * len(window)
    agree = np.convolve(starts_a_match, window) > 0
    # A window can reach well past the end of a match.
    nearby = np.convolve(errors, np.ones(LEAST_FRAMES) / LEAST_FRAMES, "same")
    agree &= nearby < MOST_NEARBY_ERRORS * BITS
    is_whole = (low, high) == overlap and agree.mean() >= NEARLY_ALL
    unlike = errors[~agree & one.distinctive[frames] & other.distinctive[frames + offset]]
    diverges = bool(
        agree.any() and len(unlike) >= OWN_FRAMES / 2 and unlike.mean() > UNRELATED_ERRORS * BITS
    )
    return _Alignment(offset, frames[agree], overlap if is_whole else None, diverges)
