"""Ways to measure a speaker's audio, and to share it out by the clock."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import TypeAlias

from spkframe.plugin import Span, Utterance

Spans: TypeAlias = tuple[Span, ...]
TOLERANCE = 1e-6
"""Seconds. Sums of durations are not exact."""


def duration(parts: Iterable[Utterance | Span]) -> float:
    return sum(part.stop - part.start for part in parts)


def after(utterances: Iterable[Utterance], seconds: float) -> Iterator[Span]:
    """All but the first `seconds`."""
    for utterance in utterances:
        if seconds < utterance.stop - utterance.start:
            start = utterance.start + max(seconds, 0.0)
            yield Span(utterance.recording, start, utterance.end, utterance.session)
        seconds -= utterance.stop - utterance.start


def even_shares(sessions: Sequence[Sequence[Utterance]], seconds: float) -> list[float]:
    """[session] s: `seconds` in equal parts. What a short session lacks, the others make up."""
    lengths = [duration(session) for session in sessions]
    shares = [0.0] * len(sessions)
    for done, index in enumerate(sorted(range(len(sessions)), key=lengths.__getitem__)):
        shares[index] = min(lengths[index], seconds / (len(sessions) - done))
        seconds -= shares[index]
    return shares


def in_turn(sources: Iterable[Iterator[Spans]]) -> Iterator[Spans]:
    """One from each source, then a second from each, so that any prefix covers them evenly."""
    return filter(None, chain.from_iterable(zip_longest(*sources)))


def customary(utterances: Sequence[Utterance]) -> tuple[list[Utterance], list[Utterance]] | None:
    """The utterances that the literature trains on and tests on, if the corpus marks them."""
    training = [utterance for utterance in utterances if utterance.custom_role == "enroll"]
    tests = [utterance for utterance in utterances if utterance.custom_role == "test"]
    return (training, tests) if training and tests else None
