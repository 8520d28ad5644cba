"""A later labelling of some audio replaces the earlier one."""

from collections.abc import Iterable, Sequence

from spkframe.library.provenance import Intervals, Provenance

SHORTEST_REMAINDER_SECONDS = 1.0
"""Less of a turn than this is left only because its boundary moved."""


def remaining(name: str, earlier: Provenance, later: Sequence[tuple[str, Provenance]]) -> Intervals:
    """What `name` keeps of the `earlier` turns, after the `later` speakers' turns.

    A speaker whose turns in a recording are given again keeps only the new ones. Otherwise a turn
    loses the time that was labelled again, and goes if that is most of it.
    """
    later = [(who, origin) for who, origin in later if origin.shares_audio(earlier)]
    for who, origin in later:
        if who == name:
            own = _seconds(earlier.intervals)
            left = sum(_seconds(_outside(turn, origin.intervals)) for turn in earlier.intervals)
            if own - left > min(own, _seconds(origin.intervals)) / 2:
                return ()
    labelled = sorted(turn for _, origin in later for turn in origin.intervals)
    kept: list[tuple[float, float]] = []
    for turn in earlier.intervals:
        pieces = _outside(turn, labelled)
        if pieces == [turn]:
            kept.append(turn)
        elif _seconds(pieces) >= _seconds([turn]) / 2:
            kept += [each for each in pieces if _seconds([each]) >= SHORTEST_REMAINDER_SECONDS]
    return tuple(kept)


def _seconds(intervals: Iterable[tuple[float, float]]) -> float:
    return sum(end - start for start, end in intervals)


def _outside(
    turn: tuple[float, float], others: Sequence[tuple[float, float]]
) -> list[tuple[float, float]]:
    """The pieces of `turn` that none of `others` covers. Those start in order."""
    (start, end), pieces = turn, []
    for first, last in others:
        if first < end and last > start:
            pieces.append((start, first))
            start = last
    return [(first, last) for first, last in [*pieces, (start, end)] if first < last]
