"""Finds the recordings that are copies of each other, without comparing every pair.

Sorting all the frames' codes brings equal ones together. Each pair of equal codes is a vote for two
recordings at one offset, and only those are compared, frame by frame.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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
        recordings = [Fingerprint(**arrays) for arrays in fingerprints]
        matches: list[SharedStretch] = []
        by_digest: dict[bytes, int] = {}
        for index, recording in enumerate(recordings):
            first = by_digest.setdefault(recording.digest.tobytes(), index)
            if first != index:
                matches.append(SharedStretch(first, index, start=0.0, stop=np.inf, offset=0.0))
        # [frame] how often each recording's sound recurs amid different sound.
        recurrences = [np.zeros(len(recording.codes), np.int32) for recording in recordings]
        comparisons = []
        for (first, second), candidates in _votes(recordings, self).items():
            if not np.array_equal(recordings[first].digest, recordings[second].digest):
                best = sorted(candidates, key=lambda votes: -votes.total)[:MAX_OFFSETS]
                comparisons.append(_compare(recordings, (first, second), best, recurrences, self))
        for pair in comparisons:
            matches += _shared(pair, recordings, recurrences, self)
        return matches


class _Votes(NamedTuple):
    """The equal codes that two recordings have at one offset."""

    offset: int
    first_frame: int
    last_frame: int
    """The earliest and the latest of them, in the first recording."""
    total: int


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


def _votes(
    fingerprints: Sequence[Fingerprint], options: BandFingerprints
) -> dict[tuple[int, int], list[_Votes]]:
    """For each pair of recordings that has any, in the order of the pairs and of their offsets."""
    if not any(recording.distinctive.any() for recording in fingerprints):
        return {}
    pairs = _matching_frames(fingerprints, options)
    starts = np.cumsum([0, *(len(recording.codes) for recording in fingerprints)])
    recordings = np.searchsorted(starts, pairs, side="right") - 1
    frames = pairs - starts[recordings]
    # A column for each vote: the two recordings, the offset, and the first recording's frame.
    table = np.stack([*recordings, frames[1] - frames[0], frames[0]])
    table = table[:, recordings[0] != recordings[1]]
    table = table[:, np.lexsort(table[::-1])]
    # Each run of columns that agree in all but the frame is one `_Votes`.
    run_starts = np.flatnonzero(np.diff(table[:3], prepend=-1).any(axis=0))
    totals = np.diff(run_starts, append=table.shape[1])
    runs = np.vstack([table[:, run_starts], table[3, run_starts + totals - 1], totals])
    by_pair = defaultdict(list)
    for first, second, *votes in runs.T.tolist():
        by_pair[first, second].append(_Votes(*votes))
    return by_pair


def _matching_frames(fingerprints: Sequence[Fingerprint], options: BandFingerprints) -> Ints:
    """[2, pair] frames with equal codes and alike surroundings, counted through all recordings."""
    codes = np.concatenate([recording.codes for recording in fingerprints])
    places = np.flatnonzero(np.concatenate([recording.distinctive for recording in fingerprints]))
    # With a code in the upper bits and its place in the lower, a plain sort orders both.
    keys = codes[places].astype(np.uint64) << BITS | places.view(np.uint64)
    keys.sort()
    ordered, places = (keys >> BITS).astype(np.uint32), keys.astype(np.uint32)

    pairs = []
    for gap in range(1, NEIGHBOURS + 1):
        equal = np.flatnonzero(ordered[gap:] == ordered[:-gap])
        here, there = places[equal].astype(np.int64), places[equal + gap].astype(np.int64)
        errors = np.zeros(len(equal), np.uint8)
        for step in NEARBY_FRAMES:
            nearby = (codes.take(side + step, mode="clip") for side in (here, there))
            errors += np.bitwise_count(np.bitwise_xor(*nearby))
        alike = errors < options.max_local_error_rate * BITS * len(NEARBY_FRAMES)
        pairs.append(np.stack([here[alike], there[alike]]))
    return np.concatenate(pairs, axis=1)


def _compare(
    fingerprints: Sequence[Fingerprint],
    indices: tuple[int, int],
    candidates: Sequence[_Votes],
    recurrences: Sequence[Ints],
    options: BandFingerprints,
) -> _Comparison:
    """Aligns two recordings at each candidate offset, and adds to their `recurrences`."""
    first, second = (fingerprints[index] for index in indices)
    covered = np.zeros(len(first.codes), bool), np.zeros(len(second.codes), bool)
    alignments = []
    diverges = False
    frames_by_offset: dict[int, Ints] = {}
    for votes in candidates:
        alignment = _align(first, second, votes, options)
        frames, offset = alignment.frames, alignment.offset
        # A copy that starts between two frames matches at both offsets, but recurs only once.
        if len(frames) and not frames_by_offset.keys() & range(offset - 2, offset + 3):
            frames_by_offset[offset] = frames
        diverges |= alignment.diverges
        if np.count_nonzero(~covered[1][frames + offset]) >= MIN_FRAMES:
            alignments.append(alignment)
        covered[0][frames] = covered[1][frames + offset] = True
    both_have_unshared_sound = all(map(_has_unshared_sound, (first, second), covered))
    is_recurrence = both_have_unshared_sound and diverges
    if is_recurrence:
        for offset, frames in frames_by_offset.items():
            recurrences[indices[0]][frames] += 1
            recurrences[indices[1]][frames + offset] += 1
    return _Comparison(indices, alignments, both_have_unshared_sound, is_recurrence)


def _shared(
    pair: _Comparison,
    fingerprints: Sequence[Fingerprint],
    recurrences: Sequence[Ints],
    options: BandFingerprints,
) -> Iterator[SharedStretch]:
    """What the two recordings share, if that makes one a copy."""
    if not pair.alignments:
        return
    counts = [recurrences[index] for index in pair.indices]
    # [side][frame] how often a shared frame recurs in either recording, and which are shared.
    recurring = [np.zeros_like(count) for count in counts]
    covered = [np.zeros(len(count), bool) for count in counts]
    for alignment in pair.alignments:
        frames = alignment.frames, alignment.frames + alignment.offset
        for side in (0, 1):
            covered[side][frames[side]] = True
            recurring[side][frames[side]] = np.maximum(counts[0][frames[0]], counts[1][frames[1]])
    is_contained = False
    for side, index in enumerate(pair.indices):
        considered = fingerprints[index].distinctive
        if pair.both_have_unshared_sound:
            # Recurring sound is ignored, but not if only these two share it, once: that may be
            # one speech with two introductions.
            from_this_pair = 1 if pair.is_recurrence else 0
            considered = considered & (np.maximum(recurring[side], counts[side]) <= from_this_pair)
        share = (covered[side] & considered).sum() / max(considered.sum(), 1)
        is_contained |= bool(share >= options.min_share)
    for alignment in pair.alignments:
        ends = alignment.overlap or alignment.frames[[0, -1]]
        start, stop = np.multiply(ends, FRAME_SECONDS).tolist()
        is_long_overlap = alignment.overlap and stop - start >= options.min_overlap_seconds
        unique_seconds = np.mean(recurring[0][alignment.frames] == 0) * (stop - start)
        is_unique = unique_seconds >= options.min_share * options.min_overlap_seconds
        if is_contained or (is_long_overlap and is_unique):
            stop = np.inf if alignment.overlap else stop
            yield SharedStretch(*pair.indices, start, stop, alignment.offset * FRAME_SECONDS)


def _has_unshared_sound(recording: Fingerprint, covered: Bools) -> bool:
    """Whether a long run of its distinctive frames is outside those `covered` [frame]."""
    shared = np.flatnonzero(np.r_[True, covered[recording.distinctive], True])
    longest_run = np.diff(shared).max() - 1
    return bool(longest_run >= max(UNSHARED_FRAMES, UNSHARED_SHARE * recording.distinctive.sum()))


def _align(
    first: Fingerprint, second: Fingerprint, votes: _Votes, options: BandFingerprints
) -> _Alignment:
    """Compares the two at the votes' offset, frame by frame, in and around the voting frames."""
    offset = votes.offset
    overlap = max(0, -offset), min(len(first.codes), len(second.codes) - offset)
    low = max(votes.first_frame - MARGIN_FRAMES, overlap[0])
    high = min(votes.last_frame + MARGIN_FRAMES, overlap[1])
    either = first.distinctive[low:high] | second.distinctive[low + offset : high + offset]
    frames = low + np.flatnonzero(either)
    if len(frames) < MIN_FRAMES:
        return _Alignment(offset, frames[:0], None)
    errors = np.bitwise_count(first.codes[frames] ^ second.codes[frames + offset])
    window = np.ones(min(len(frames), WINDOW_FRAMES))
    allowed = options.max_error_rate * len(window) / WINDOW_FRAMES
    starts_a_match = np.convolve(errors, window, "valid") < allowed * BITS * len(window)
    agree = np.convolve(starts_a_match, window) > 0
    # A window can reach well past the end of a match.
    nearby = np.convolve(errors, np.ones(MIN_FRAMES) / MIN_FRAMES, "same")
    agree &= nearby < options.max_local_error_rate * BITS
    is_whole = (low, high) == overlap and agree.mean() >= options.min_share
    unlike = errors[~agree & first.distinctive[frames] & second.distinctive[frames + offset]]
    diverges = bool(
        agree.any()
        and len(unlike) >= UNSHARED_FRAMES / 2
        and unlike.mean() > options.unrelated_error_rate * BITS
    )
    return _Alignment(offset, frames[agree], overlap if is_whole else None, diverges)
