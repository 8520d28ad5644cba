"""Speech that is labelled again is taken from whoever had it before."""

from collections import defaultdict
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.notes import Note
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.intervals import Interval, as_pairs, length, total_seconds, without
from spkframe.data.recording import Recording
from spkframe.data.voiceprint import Provenance, Voiceprint
from spkframe.engine.execution.workers import Workers
from spkframe.library.enrolment.extraction import Spans, extract_intervals
from spkframe.voices.people import People
from spkframe.voices.sources import on_channel, provenance_of, spans_digest
from spkframe.voices.system import VoiceSystem

SHORTEST_REMAINDER_SECONDS = 1.0
"""A shorter piece of a turn is left over only because the turn's boundary moved."""


@dataclass(frozen=True, eq=False)
class Addition:
    """A voiceprint that is about to be enrolled."""

    name: str
    recording: Recording
    voiceprint: Voiceprint
    notes: Sequence[Note]
    marked: Spans | None = None
    """The turns as they were given, if overlapped time was cut from them."""


def without_relabelled(
    people: People, new: Sequence[Addition], confirmed: Container[str], workers: Workers
) -> tuple[People, list[Note]]:
    """Without the speech that `new` labels again, and a note for each voiceprint that lost some.

    `confirmed` are the digests of recordings that were given again as they were.
    """
    relabelling, voiceprints = _Relabelling(people.system, new), {}
    for name, earlier in people.voiceprints.items():
        remainders = [
            old
            if old.is_pooled or old.digests[0] in confirmed
            else relabelling.remainder(name, old)
            for old in earlier
        ]
        if any(remainders):
            voiceprints[name] = tuple(filter(None, remainders))
    if not relabelling.notes:
        return people, []
    rest, failures = people.with_voiceprints(voiceprints, workers)
    if failures:  # Too little is left of them, and they must not keep the mistaken speech.
        usable = {name: rest.voiceprints[name] for name in rest.names if name not in failures}
        rest, _ = rest.with_voiceprints(usable, workers)
    return rest, relabelling.notes


class _Relabelling:
    """Which times of which audio are labelled now, and what that leaves of earlier voiceprints."""

    def __init__(self, system: VoiceSystem, new: Sequence[Addition]) -> None:
        self.notes: list[Note] = []
        self._system = system
        self._recordings: dict[str, Recording] = {}
        self._labels: dict[str, list[tuple[str, Provenance]]] = defaultdict(list)
        """Both by the digest of the audio."""
        self._provenances: dict[str, Provenance] = {}
        """By the digest of some speech. They serve a voiceprint that has none of its own."""
        for addition in new:
            self._add(addition)

    def _add(self, addition: Addition) -> None:
        provenance = addition.voiceprint.provenance
        assert provenance is not None
        self._provenances[addition.voiceprint.digests[0]] = provenance
        if addition.marked:  # Overlapped time is enrolled for nobody, but it was labelled too.
            intervals = tuple((span.start, span.stop) for span in addition.marked)
            provenance = replace(provenance, intervals=intervals)
            self._provenances[spans_digest(addition.marked)] = provenance
        self._labels[provenance.audio_digest].append((addition.name, provenance))
        if provenance.audio_digest not in self._recordings:
            self._recordings[provenance.audio_digest] = addition.recording
            whole = Span(on_channel(addition.recording, None))
            of_whole = provenance_of(whole.recording, [(0, whole.stop)])
            self._provenances.setdefault(spans_digest([whole]), of_whole)

    def remainder(self, name: str, voiceprint: Voiceprint) -> Voiceprint | None:
        """What the speaker `name` keeps of it."""
        earlier = voiceprint.provenance or self._provenances.get(voiceprint.digests[0])
        if earlier is None or earlier.audio_digest not in self._labels:
            return voiceprint
        kept = kept_intervals(name, earlier, self._labels[earlier.audio_digest])
        if kept == earlier.intervals:
            return voiceprint
        recording, left = self._recordings[earlier.audio_digest], None
        wording = "{recording}: the new labels replace what '{name}' had from it."
        if kept:
            with suppress(AudioError):  # What is left may hold no speech.
                side = on_channel(recording, earlier.channel)
                digest = spans_digest([Span(side, start, end) for start, end in kept])
                provenance = replace(earlier, intervals=kept)
                left = extract_intervals(self._system, digest, recording, provenance)
                wording = wording[:-1] + ", apart from {seconds:.0f} s that they do not cover."
        seconds = left.seconds if left else 0
        self.notes.append(
            Note("relabelled", wording, recording=recording, name=name, seconds=seconds)
        )
        return left


def kept_intervals(
    name: str, earlier: Provenance, labels: Sequence[tuple[str, Provenance]]
) -> tuple[Interval, ...]:
    """What the speaker `name` keeps of their `earlier` turns, given some speakers' new ones.

    A speaker whose turns in a recording are given again keeps only the new ones. Otherwise a turn
    loses the time that was labelled again, and is dropped if that is most of it.
    """
    labels = [(speaker, later) for speaker, later in labels if later.shares_audio(earlier)]
    total = total_seconds(earlier.intervals)
    for again in (
        np.reshape(later.intervals, (-1, 2)) for speaker, later in labels if speaker == name
    ):
        overlap = total - sum(total_seconds(_uncovered(turn, again)) for turn in earlier.intervals)
        if overlap > min(total, length(again)) / 2:
            return ()
    labelled = np.reshape([turn for _, later in labels for turn in later.intervals], (-1, 2))
    kept: list[Interval] = []
    for turn in earlier.intervals:
        pieces = _uncovered(turn, labelled)
        if pieces == [turn]:
            kept.append(turn)
        elif total_seconds(pieces) >= total_seconds([turn]) / 2:
            kept += [(a, b) for a, b in pieces if b - a >= SHORTEST_REMAINDER_SECONDS]
    return tuple(kept)


def _uncovered(turn: Interval, others: Floats) -> list[Interval]:
    start, end = turn
    overlapping = others[(others[:, 0] < end) & (others[:, 1] > start)]
    return as_pairs(without(np.array([turn]), overlapping))
