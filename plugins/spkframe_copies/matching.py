"""Finds the recordings that are copies of each other, without comparing every pair.

Sorting all the frames' codes brings equal ones together. Each pair of equal codes is a vote for two
recordings at one offset, and only those are compared, frame by frame.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from spkframe.plugin import Arrays, Bools, CopyDetector, Floats, Ints, SharedStretch, option
from spkframe_copies.fingerprints import BITS, FRAME_SECONDS, Fingerprint, fingerprint

NEIGHBOURS = 4
"""A frame is paired with this many others of its code. That bounds the work, and links them all."""
NEARBY_FRAMES = (-15, -10, -5, 5, 10, 15)
"""A vote counts only if the frames at these distances are alike too."""
MIN_FRAMES, WINDOW_FRAMES = 6, 40
"""The fewest and the most distinctive frames over which bit errors are averaged. A word that is
said twice comes nearer than a sentence does, so fewer frames are allowed a lower error rate."""
MAX_OFFSETS = 500
"""Tried for each pair of recordings."""
MARGIN_FRAMES = 600
"""How far beyond its first and last votes a match is followed."""
UNSHARED_FRAMES, UNSHARED_SHARE = 50, 0.02
"""A recording has sound that the other lacks if this many distinctive frames in a row, and this
share of all its distinctive frames, do not match. A shorter run may be a dropout."""


@dataclass(frozen=True)
class BandFingerprints(CopyDetector):
    """Compares 32-bit codes of how band powers change, after Haitsma and Kalker.

    Two recordings are copies if one holds most of the other, in one piece or many, or begins with
    the other's end. A jingle, hold music or an announcement makes no copy, since it recurs amid
    different sound. Unrelated sounds differ in about half of their bits.
    """

    name = "band_fingerprints"

    min_share: float = option(
        0.8, "Share of a recording's speech that the other must hold", minimum=0.01, maximum=1
    )
    min_overlap_seconds: float = option(
        3.0, "How much of one recording's end the other must begin with", minimum=0
    )
    max_error_rate: float = option(
        0.25, "Share of bits that may differ over 40 frames of a copy", minimum=0.01, maximum=0.5
    )
    max_local_error_rate: float = option(
        0.33, "Share of bits that may differ over 6 frames of a copy", minimum=0.01, maximum=0.5
    )
    unrelated_error_rate: float = option(
        0.43, "Share of differing bits above which two sounds are unrelated", minimum=0, maximum=1
    )

    def fingerprint(self, chunks: Iterable[Floats]) -> Arrays:
        return dict(vars(fingerprint(chunks)))

    def find_copies(self, fingerprints: Sequence[Arrays]) -> list[SharedStretch]:
        return _find_copies([Fingerprint(**each) for each in fingerprints], self)


@dataclass(frozen=True)
class _Alignment:
    """Two recordings side by side, with the second's frames `offset` later."""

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
    both_have_unshared_sound: bool
    is_recurrence: bool
    """Whether what they share was counted as recurring amid different sound."""

    def frames(self, side: int, alignment: _Alignment) -> Ints:
        return alignment.frames + side * alignment.offset


def _find_copies(
    fingerprints: Sequence[Fingerprint], options: BandFingerprints
) -> list[SharedStretch]:
    matches: list[SharedStretch] = []
    by_digest: dict[bytes, int] = {}
    for index, each in enumerate(fingerprints):
        if (first := by_digest.setdefault(each.digest.tobytes(), index)) != index:
            matches.append(SharedStretch(first, index, 0.0, np.inf, 0.0))
    # [frame] how often each recording's sound recurs amid different sound.
    recurrences = [np.zeros(len(each.codes), np.int32) for each in fingerprints]
    comparisons = []
    for (first, second), votes in groupby(_votes(fingerprints, options), lambda vote: vote[:2]):
        one, other = fingerprints[first], fingerprints[second]
        if not np.array_equal(one.digest, other.digest):
            best = sorted(votes, key=lambda vote: -vote[-1])[:MAX_OFFSETS]
            candidates = [vote[2:5] for vote in best]
            comparisons.append(
                _compare(fingerprints, (first, second), candidates, recurrences, options)
            )
    for pair in comparisons:
        found = _shared(pair, fingerprints, recurrences, options)
        matches += [SharedStretch(*pair.indices, *stretch) for stretch in found]
    return matches


def _votes(fingerprints: Sequence[Fingerprint], options: BandFingerprints) -> list[list[int]]:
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
        alike = errors < options.max_local_error_rate * BITS * len(NEARBY_FRAMES)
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
    options: BandFingerprints,
) -> _Comparison:
    """Aligns two recordings at each candidate offset, and adds to their `recurrences`."""
    one, other = (fingerprints[index] for index in indices)
    covered = np.zeros(len(one.codes), bool), np.zeros(len(other.codes), bool)
    alignments, diverges = [], False
    distinct: dict[int, Ints] = {}
    for offset, first, last in candidates:
        each = _align(one, other, offset, first - MARGIN_FRAMES, last + MARGIN_FRAMES, options)
        # A copy that starts between two frames matches at both offsets.
        if len(each.frames) and not distinct.keys() & range(offset - 2, offset + 3):
            distinct[offset] = each.frames
        diverges |= each.diverges
        if np.count_nonzero(~covered[1][each.frames + offset]) >= MIN_FRAMES:
            alignments.append(each)
        covered[0][each.frames] = covered[1][each.frames + offset] = True
    both_have_unshared_sound = all(
        _longest_run(~mask[side.distinctive])
        >= max(UNSHARED_FRAMES, UNSHARED_SHARE * side.distinctive.sum())
        for mask, side in zip(covered, (one, other), strict=True)
    )
    is_recurrence = both_have_unshared_sound and diverges
    for offset, frames in distinct.items() if is_recurrence else ():
        recurrences[indices[0]][frames] += 1
        recurrences[indices[1]][frames + offset] += 1
    return _Comparison(indices, alignments, both_have_unshared_sound, is_recurrence)


def _shared(
    pair: _Comparison,
    fingerprints: Sequence[Fingerprint],
    recurrences: Sequence[Ints],
    options: BandFingerprints,
) -> Iterator[tuple[float, float, float]]:
    """The start, stop and offset in seconds of what they share, if that makes one a copy."""
    if not pair.alignments:
        return
    counts = [recurrences[index] for index in pair.indices]
    recurring = [np.zeros(len(each), np.int32) for each in counts]
    covered = [np.zeros(len(each), bool) for each in counts]
    for each in pair.alignments:
        frames = pair.frames(0, each), pair.frames(1, each)
        for side in (0, 1):
            covered[side][frames[side]] = True
            recurring[side][frames[side]] = np.maximum(counts[0][frames[0]], counts[1][frames[1]])
    is_contained = False
    for side, index in enumerate(pair.indices):
        considered = fingerprints[index].distinctive
        if pair.both_have_unshared_sound:
            # Recurring sound is ignored, but not if only these two share it, once: that may be
            # one speech with two introductions.
            times_recurring = np.maximum(recurring[side], counts[side])
            considered = considered & (times_recurring <= pair.is_recurrence)
        share = (covered[side] & considered).sum() / max(considered.sum(), 1)
        is_contained |= bool(share >= options.min_share)
    for each in pair.alignments:
        start, stop = np.multiply(each.overlap or each.frames[[0, -1]], FRAME_SECONDS).tolist()
        overlaps = each.overlap and stop - start >= options.min_overlap_seconds
        unique = np.mean(recurring[0][each.frames] == 0) * (stop - start)
        is_unique = unique >= options.min_share * options.min_overlap_seconds
        if is_contained or (overlaps and is_unique):
            yield start, np.inf if each.overlap else stop, each.offset * FRAME_SECONDS


def _longest_run(mask: Bools) -> int:
    return int(np.diff(np.flatnonzero(~np.r_[False, mask, False])).max()) - 1


def _align(
    one: Fingerprint,
    other: Fingerprint,
    offset: int,
    low: int,
    high: int,
    options: BandFingerprints,
) -> _Alignment:
    overlap = max(0, -offset), min(len(one.codes), len(other.codes) - offset)
    low, high = max(low, overlap[0]), min(high, overlap[1])
    either = one.distinctive[low:high] | other.distinctive[low + offset : high + offset]
    frames = low + np.flatnonzero(either)
    if len(frames) < MIN_FRAMES:
        return _Alignment(offset, frames[:0], None)
    errors = np.bitwise_count(one.codes[frames] ^ other.codes[frames + offset])
    window = np.ones(min(len(frames), WINDOW_FRAMES))
    allowed = options.max_error_rate * len(window) / WINDOW_FRAMES
    starts_a_match = np.convolve(errors, window, "valid") < allowed * BITS * len(window)
    agree = np.convolve(starts_a_match, window) > 0
    # A window can reach well past the end of a match.
    nearby = np.convolve(errors, np.ones(MIN_FRAMES) / MIN_FRAMES, "same")
    agree &= nearby < options.max_local_error_rate * BITS
    is_whole = (low, high) == overlap and agree.mean() >= options.min_share
    unlike = errors[~agree & one.distinctive[frames] & other.distinctive[frames + offset]]
    diverges = bool(
        agree.any()
        and len(unlike) >= UNSHARED_FRAMES / 2
        and unlike.mean() > options.unrelated_error_rate * BITS
    )
    return _Alignment(offset, frames[agree], overlap if is_whole else None, diverges)
