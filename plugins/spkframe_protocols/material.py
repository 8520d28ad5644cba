"""A speaker's audio as plain lists, and ways to cut it by the clock."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import TypeAlias

from spkframe.plugin import Span, Utterance

Spans: TypeAlias = tuple[Span, ...]
TOLERANCE = 1e-6
"""Seconds. Sums of durations are not exact."""


def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    """Each speaker's utterances in the corpus's order, with no audio held twice."""
    speakers = defaultdict(list)
    for utterance in utterances:
        speakers[utterance.speaker].append(utterance)
    return {speaker: _without_repeats(spoken) for speaker, spoken in speakers.items()}


def _without_repeats(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Drop copies of a file and trim segments that overlap, or tests could repeat the enrolment."""
    recordings = {utterance.recording for utterance in utterances}
    lengths = Counter(recording.info.seconds for recording in recordings)
    # A digest reads the whole file, and only recordings of one length can be copies.
    content = {r: r.digest if lengths[r.info.seconds] > 1 else r for r in recordings}
    used_until = dict.fromkeys(content.values(), 0.0)
    kept = {}
    for index, utterance in sorted(enumerate(utterances), key=lambda pair: pair[1].start):
        key = content[utterance.recording]
        start = max(utterance.start, used_until[key])
        stop = min(utterance.stop, utterance.recording.info.seconds)
        if stop - start > TOLERANCE:
            is_whole = (start, stop) == (utterance.start, utterance.stop)
            kept[index] = utterance if is_whole else replace(utterance, start=start, end=stop)
            used_until[key] = stop
    return [kept[index] for index in sorted(kept)]


def by_session(utterances: Iterable[Utterance]) -> list[list[Utterance]]:
    """Utterances whose session is unknown count as one session."""
    sessions = defaultdict(list)
    for utterance in utterances:
        sessions[utterance.session].append(utterance)
    return list(sessions.values())


def duration(parts: Iterable[Utterance | Span]) -> float:
    return sum(part.stop - part.start for part in parts)


def pieces(spans: Iterable[Span], seconds: float) -> Iterator[Spans]:
    """Successive stretches of exactly `seconds`. What is left over is dropped."""
    piece: list[Span] = []
    missing = seconds
    for span in spans:
        start, stop = span.start, span.stop
        while stop - start > TOLERANCE:
            end = min(start + missing, stop)
            piece.append(Span(span.recording, start, end, span.session))
            missing -= end - start
            start = end
            if missing <= TOLERANCE:
                yield tuple(piece)
                piece, missing = [], seconds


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
