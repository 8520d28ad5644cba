"""Finds one person's speech in a recording, and extracts the features that a library stores."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.data.corpus import Span
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.diarization.passages import LEVEL_SECONDS
from spkframe.engine.pipeline.diarization.sides import sides
from spkframe.engine.pipeline.enrolled import FramesByPipeline
from spkframe.engine.pipeline.speech import Clip
from spkframe.library.choosing import TEST_SECONDS
from spkframe.library.contents import Contents, StoredRecording, spans_digest
from spkframe.library.decisions import clips_by_voice, speech_quality
from spkframe.library.inputs import clip_of
from spkframe.library.provenance import Provenance, on_channel
from spkframe.library.thresholds import TESTS_PER_SPEAKER

SHORT_RECORDING_SECONDS = 120
"""A longer one gives every core to counting its voices."""
MAIN_VOICE_SHARE = 0.75
"""Of the speech. If no voice has this much, it is unclear which one the name is meant for."""
SPEECH_RANGE_DB = 20
"""A channel of a call holds speech where it is this near the level of its loudest speech."""
NOISE_BELOW_DB = 30
"""A channel that stays this far below the other's speech holds only noise."""

Spans = tuple[Span, ...]
"""One speaker's parts of one recording, in order."""


def is_whole(spans: Spans) -> bool:
    """Whether a recording was given as it is, with no turns marked."""
    return (spans[0].start, spans[0].end) == (0, None)


def extract(
    contents: Contents, spans: Spans, *, force: bool, jobs: int
) -> tuple[StoredRecording, list[str]]:
    """What to store, and notes on what was left out. Raises `AudioError`.

    `force` takes the recording to be of one voice. It never mixes the two sides of a call.
    """
    key, recording, notes = spans_digest(spans), spans[0].recording, []
    provenance = Provenance.of(recording, [(span.start, span.stop) for span in spans])
    if (side := _speaking_channel(recording, provenance)) is not None:
        provenance = replace(provenance, channel=side)
        notes.append(f"{recording}: only channel {side + 1} of this call was enrolled.")
    # Whoever marked a part of a recording has said who speaks in it.
    if force or not is_whole(spans):
        return extract_intervals(contents, key, recording, provenance), notes
    # There is usually one voice, so another core counts them while the whole is extracted.
    tasks: list[Callable[[], Any]] = [
        partial(clips_by_voice, contents, on_channel(recording, provenance.channel), jobs),
        partial(extract_intervals, contents, key, recording, provenance),
    ]
    short = recording.info.seconds < SHORT_RECORDING_SECONDS
    with local_workers(min(jobs, 2) if short else 1) as workers:
        (main, *others), stored = workers.map(lambda task: task(), tasks, "")
    if others:
        notes.append(_main_voice_note(main, others))
        turns = tuple((span.start, span.stop) for span in main.excerpt.spans)
        stored = extract_intervals(contents, key, recording, replace(provenance, intervals=turns))
    return stored, notes


def extract_intervals(
    contents: Contents, key: str, recording: Recording, provenance: Provenance
) -> StoredRecording:
    """From just the channel and the intervals of `provenance`. `key` is the digest to store."""
    clip = clip_of(on_channel(recording, provenance.channel), provenance.intervals)
    try:
        quality, features = (
            speech_quality(contents.system, clip),
            contents.enrolled.features(clip.frames),
        )
    except AudioError as error:
        raise clip.blamed(error) from None
    tests = () if contents.calibrated else _impostor_tests(contents, clip)
    kept = provenance if contents.preferred_system else replace(provenance, folder="")
    return replace(StoredRecording.of(key, quality, features, tests), provenance=kept)


def _speaking_channel(recording: Recording, provenance: Provenance) -> int | None:
    """The channel of a call on which the intervals are spoken. None if it is no call."""
    if len(both := sides(recording)) < 2:
        return None
    loudest, steps = max(side.loud for side in both), []
    for side in both:
        assert side.levels is not None
        own, other = side.levels
        speaks = (own > other) & (own > side.loud - SPEECH_RANGE_DB)
        speaks &= side.loud > loudest - NOISE_BELOW_DB
        marked = (np.array(provenance.intervals) / LEVEL_SECONDS).astype(int)
        steps.append(sum(int(speaks[first:last].sum()) for first, last in marked))
    if max(steps) < MAIN_VOICE_SHARE * sum(steps):
        raise AudioError(
            "both sides of this call speak, so it was not added. Choose one with "
            "--channel 1 or --channel 2 or, in a list of turns, with a `channel` column.",
            recording,
        )
    return both[int(np.argmax(steps))].channel


def _main_voice_note(main: Clip, others: Sequence[Clip]) -> str:
    share = main.seconds / (main.seconds + sum(each.seconds for each in others))
    if share < MAIN_VOICE_SHARE:
        raise main.blamed(
            f"{len(others) + 1} people speak in it, so it was not added. Enrol one from the turns "
            "that `spkframe diarize` finds or, if it is one person, add --force"
        )
    return f"{main}: only the main voice was enrolled, which has {share:.0%} of the speech."


def _impostor_tests(contents: Contents, clip: Clip) -> list[FramesByPipeline]:
    """Evenly spaced pieces of a test's length, without those that hold no speech."""
    pieces = [
        Span(span.recording, start, min(start + TEST_SECONDS, span.stop))
        for span in clip.excerpt.spans
        for start in span.start + TEST_SECONDS * np.arange((span.stop - span.start) // TEST_SECONDS)
    ] or [clip.excerpt.spans[0]]
    tests = []
    for span in pieces[:: -(-len(pieces) // TESTS_PER_SPEAKER)]:
        piece = Clip([span])
        with suppress(AudioError):
            speech_quality(contents.system, piece)
            tests.append(contents.enrolled.features(piece.frames, as_test=True))
    return tests
