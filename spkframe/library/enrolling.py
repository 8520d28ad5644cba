"""Adding recordings to a library's speakers. One bad recording stops no other."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.excerpts import Span
from spkframe.engine.clip import Clip
from spkframe.engine.enrolled import Features
from spkframe.engine.workers import Workers, local_workers
from spkframe.library import vetting
from spkframe.library.choosing import TEST_SECONDS
from spkframe.library.contents import Contents, Source, source_digest
from spkframe.library.results import Enrolment
from spkframe.library.screening import screen
from spkframe.library.several_voices import clips_by_voice
from spkframe.library.sound import clip_of
from spkframe.library.thresholds import PROBES_PER_SPEAKER

SHORT_RECORDING_SECONDS = 120
"""A longer one gives every core to counting its voices."""
MAIN_VOICE_SHARE = 0.75
"""Of the speech. Below it there is no telling which voice the name is meant for."""

Spans = tuple[Span, ...]
"""One speaker's parts of one recording, in order."""


@dataclass(frozen=True, eq=False)
class _Extracted:
    source: Source
    note: str = ""


def add(
    contents: Contents, recordings: Sequence[tuple[str, Spans]], workers: Workers, *, force: bool
) -> tuple[Contents, Enrolment]:
    """`force` skips the checks that a recording is of the one person named."""
    fresh, repeated, errors = _without_repeats(contents, recordings)
    found: dict[str, dict[Source, str]] = defaultdict(dict)
    notes: list[str] = []
    results = workers.map(
        partial(_extract, contents, force, workers.jobs), [s for _, s in fresh], "Reading"
    )
    for (name, spans), result in zip(fresh, results, strict=True):
        if isinstance(result, str):
            errors.append(result)
        else:
            found[name][result.source] = str(spans[0].recording)
            notes += filter(None, [result.note])
    sources = dict(contents.sources)
    for name, own in found.items():
        for source in [] if force else vetting.other_people(contents, name, list(own)):
            rest = "" if name in contents.sources else "the other recordings of "
            errors.append(
                f"{own.pop(source)}: this does not sound like {rest}'{name}', so it was not "
                "added. If it is them, add --force."
            )
        if own:
            sources[name] = (*sources.get(name, ()), *own)
    added = {name: len(own) for name, own in found.items() if own}
    changed, failures = contents.with_sources(sources, workers) if added else (contents, {})
    errors += [f"'{name}' could not be enrolled: {cause}" for name, cause in failures.items()]
    added = {name: count for name, count in added.items() if name not in failures}
    notes += [
        f"'{name}' sounds like '{other}'. If they are one person, remove one of the names."
        for name, other in vetting.known_voices(contents, changed)
    ]
    return changed, Enrolment(added, tuple(repeated), tuple(errors), tuple(notes))


def _without_repeats(
    contents: Contents, recordings: Sequence[tuple[str, Spans]]
) -> tuple[list[tuple[str, Spans]], list[str], list[str]]:
    """The new recordings, those that their speaker has already, and messages about the rest."""
    owners = {key: name for name, own in contents.sources.items() for s in own for key in s.digests}
    fresh, repeated, errors = [], [], []
    for name, spans in recordings:
        try:
            key = source_digest(spans)
        except AudioError as error:
            errors.append(str(error))
            continue
        if key not in owners:
            owners[key] = name
            fresh.append((name, spans))
        elif owners[key] == name:
            repeated.append(str(spans[0].recording))
        else:
            errors.append(
                f"{spans[0].recording}: the same recording is enrolled as '{owners[key]}', so it "
                f"was not added to '{name}'. Remove the speaker who is wrong."
            )
    return fresh, repeated, errors


def _extract(contents: Contents, force: bool, jobs: int, spans: Spans) -> _Extracted | str:
    """A message, if the recording is unusable."""
    recording, note = spans[0].recording, ""
    clip = clip_of(recording, [(span.start, span.stop) for span in spans])
    try:
        # Whoever marked a part of a recording has said who speaks in it.
        marked = force or (spans[0].start, spans[0].end) != (0, None)
        # There is usually one voice, so another core counts them while the whole is extracted.
        tasks: list[Callable[[], Any]] = [
            lambda: [clip] if marked else clips_by_voice(contents, recording, jobs),
            partial(_source, contents, spans, clip),
        ]
        with local_workers(
            min(jobs, 2) if clip.seconds < SHORT_RECORDING_SECONDS else 1
        ) as workers:
            (main, *others), source = workers.map(lambda task: task(), tasks, "")
        if others:
            note = _main_voice_note(main, others)
            source = _source(contents, spans, main)
    except AudioError as error:
        return str(clip.blamed(error))
    return _Extracted(source, note)


def _source(contents: Contents, spans: Spans, clip: Clip) -> Source:
    quality, features = screen(contents.system, clip), contents.enrolled.features(clip.frames)
    probes = () if contents.calibrated else _probes(contents, clip)
    return Source.of(source_digest(spans), quality, features, probes)


def _main_voice_note(main: Clip, others: Sequence[Clip]) -> str:
    share = main.seconds / (main.seconds + sum(each.seconds for each in others))
    if share < MAIN_VOICE_SHARE:
        raise AudioError(
            f"{len(others) + 1} people speak in it, so it was not added. Enrol one from the turns "
            "that `spkframe diarize` finds or, if it is one person, add --force"
        )
    return f"{main}: only the main voice was enrolled, which has {share:.0%} of the speech."


def _probes(contents: Contents, clip: Clip) -> list[Features]:
    """Test-sized pieces from all over the clip, without those that hold no speech."""
    pieces = [
        Span(span.recording, start, min(start + TEST_SECONDS, span.stop))
        for span in clip.excerpt.spans
        for start in span.start + TEST_SECONDS * np.arange((span.stop - span.start) // TEST_SECONDS)
    ] or [clip.excerpt.spans[0]]
    probes = []
    for span in pieces[:: -(-len(pieces) // PROBES_PER_SPEAKER)]:
        piece = Clip([span])
        with suppress(AudioError):
            screen(contents.system, piece)
            probes.append(contents.enrolled.features(piece.frames, as_test=True))
    return probes
