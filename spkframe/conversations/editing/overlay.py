"""Laying given turns over a recording's own, and measuring what that changed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from spkframe.conversations.timeline import talk_by_speaker
from spkframe.data.arrays import Floats
from spkframe.data.intervals import length, shared, without
from spkframe.data.recording import Turn
from spkframe.data.turns import joined_turns, times_of, to_the_ms

NO_TIME = np.empty((0, 2))


def overlaid(
    turns: Sequence[Turn], given: Sequence[Turn], withheld: Floats, *, join: bool = True
) -> list[Turn]:
    """The turns, with the given ones in place of whoever had their time. Withheld time stays.

    One that has exactly the times of a turn replaces just that turn, so whoever talks over it is
    kept. With `join`, any other becomes one with the turns of its speaker that it meets.
    """
    exact, covering = _by_whether_exact(turns, given)
    exact_times = set(map(_place, exact))
    kept = [turn for turn in turns if _place(turn) not in exact_times]
    covering = outside(covering, withheld)
    for channel in {turn.channel for turn in covering}:
        covered = times_of(turn for turn in covering if turn.channel == channel)
        sides = {turn.channel for turn in kept} if channel is None else {channel, None}
        untouched = [turn for turn in kept if turn.channel not in sides]
        kept = untouched + outside([turn for turn in kept if turn.channel in sides], covered)
    covering = [_on_a_side(turn, turns) for turn in covering]
    if join:
        edges = {edge for turn in covering for edge in _edges(turn)}
        meeting = [turn for turn in kept if not edges.isdisjoint(_edges(turn))]
        kept = [turn for turn in kept if edges.isdisjoint(_edges(turn))]
        covering = joined_turns(covering + meeting)
    return in_order([*kept, *exact, *covering])


def replaced(turns: Sequence[Turn], given: Sequence[Turn], withheld: Floats) -> list[Turn]:
    """Only the given turns. They get no withheld time, except where they stay as they are."""
    exact, others = _by_whether_exact(turns, given)
    return in_order([*exact, *outside(others, withheld)])


def outside(turns: Iterable[Turn], times: Floats) -> list[Turn]:
    """What is left of the turns without these times, [interval, 2]."""
    pieces = []
    for turn in turns:
        crossing = times[(times[:, 0] < turn.end) & (times[:, 1] > turn.start)]
        if not len(crossing):
            pieces.append(turn)
            continue
        for start, end in without(times_of([turn]), crossing).tolist():
            if round(end - start, 3) > 0:
                pieces.append(replace(turn, start=start, end=end))
    return pieces


def in_order(turns: Iterable[Turn]) -> list[Turn]:
    return sorted(turns, key=lambda turn: (turn.start, turn.end))


def are_same(first: Iterable[Turn], second: Iterable[Turn]) -> bool:
    """To the millisecond, in any order."""
    counts = [Counter((_place(turn), turn.speaker) for turn in turns) for turns in (first, second)]
    return counts[0] == counts[1]


def moved_seconds(
    before: Iterable[Turn], after: Iterable[Turn]
) -> dict[tuple[str | None, str | None], float]:
    """How much time went from one speaker to another. None is nobody. Larger moves come first."""
    old, new = talk_by_speaker(before), talk_by_speaker(after)
    lost = {name: without(old[name], new.get(name, NO_TIME)) for name in old}
    gained = {name: without(new[name], old.get(name, NO_TIME)) for name in new}
    pairs = sorted(product(lost, gained), key=lambda p: -length(shared(lost[p[0]], gained[p[1]])))
    moved: dict[tuple[str | None, str | None], float] = {}
    # Where two talk at once, either could have lost the time. It counts for the larger move.
    for loser, gainer in pairs:
        times = shared(lost[loser], gained[gainer])
        moved[loser, gainer] = length(times)
        lost[loser], gained[gainer] = without(lost[loser], times), without(gained[gainer], times)
    moved |= {(loser, None): length(times) for loser, times in lost.items()}
    moved |= {(None, gainer): length(times) for gainer, times in gained.items()}
    return {pair: seconds for pair, seconds in moved.items() if round(seconds, 2)}


def _by_whether_exact(
    turns: Sequence[Turn], given: Sequence[Turn]
) -> tuple[list[Turn], list[Turn]]:
    """The given turns that have exactly the times of one of the `turns`, and the others."""
    places = set(map(_place, turns))
    channels = {to_the_ms(turn.start, turn.end): turn.channel for turn in turns}
    exact, others = [], []
    for turn in given:
        times = to_the_ms(turn.start, turn.end)
        if _place(turn) in places:
            exact.append(turn)
        elif turn.channel is None and times in channels:
            exact.append(replace(turn, channel=channels[times]))
        else:
            others.append(turn)
    return exact, others


def _on_a_side(given: Turn, turns: Sequence[Turn]) -> Turn:
    """In a call, time without a channel is of the side that talks most during it, or nearest."""
    if given.channel is not None or not turns or turns[0].channel is None:
        return given
    overlaps = [min(turn.end, given.end) - max(turn.start, given.start) for turn in turns]
    seconds: dict[int | None, float] = {turns[int(np.argmax(overlaps))].channel: 0.0}
    for turn, overlap in zip(turns, overlaps, strict=True):
        seconds[turn.channel] = seconds.get(turn.channel, 0.0) + max(overlap, 0)
    return replace(given, channel=max(seconds, key=seconds.__getitem__))


def _place(turn: Turn) -> tuple[tuple[int, int], int | None]:
    return to_the_ms(turn.start, turn.end), turn.channel


def _edges(turn: Turn) -> set[tuple[float, str, int | None]]:
    return {(time, turn.speaker, turn.channel) for time in (turn.start, turn.end)}
