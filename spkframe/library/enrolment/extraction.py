"""From a recording that is given for enrolment to a voiceprint of the one person meant."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.notes import Note
from spkframe.data.arrays import even_step
from spkframe.data.corpus import Span
from spkframe.data.intervals import Interval
from spkframe.data.recording import Recording
from spkframe.data.voiceprint import Provenance, Voiceprint
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.sides import speech_by_side
from spkframe.plugin.diarization import TwoChannelRule
from spkframe.plugin.registry import usual_step
from spkframe.voices.hearing import clip_of, hear
from spkframe.voices.several_voices import main_voice
from spkframe.voices.sources import on_channel, provenance_of, spans_digest
from spkframe.voices.system import TEST_SECONDS, VoiceSystem
from spkframe.voices.thresholds import TESTS_PER_SPEAKER

Spans = tuple[Span, ...]
"""One speaker's parts of one recording, in order."""

SEVERAL_PEOPLE = (
    "{count} people speak in it, so it was not added. Enrol one from the turns that "
    "`spkframe diarize` finds or, if it is one person, add --force"
)


def is_whole(spans: Spans) -> bool:
    """Whether a recording was given as it is, with no turns marked."""
    return spans[0].start == 0 and spans[0].end is None


def extract(
    system: VoiceSystem, spans: Spans, *, force: bool, jobs: int
) -> tuple[Voiceprint, list[Note]]:
    """What to store, and notes on what was left out. Raises `AudioError`.

    `force` takes the recording to be of one voice. It never mixes the two sides of a call.
    """
    recording, notes = spans[0].recording, []
    provenance = provenance_of(recording, [(span.start, span.stop) for span in spans])
    side = _speaking_side(system, recording, provenance.intervals)
    if side is not None:
        provenance = replace(provenance, channel=side)
        wording = "{recording}: only channel {number} of this call was enrolled."
        notes.append(Note("one_side", wording, recording=recording, number=side + 1))
    # Whoever marked a part of a recording has said who speaks in it.
    if force or not is_whole(spans):
        return extract_intervals(system, spans_digest(spans), recording, provenance), notes
    clip, share = main_voice(
        system, on_channel(recording, provenance.channel), jobs, SEVERAL_PEOPLE
    )
    if share < 1:
        provenance = replace(provenance, intervals=tuple(clip.intervals))
        wording = "{clip}: only the main voice was enrolled, which has {share:.0%} of the speech."
        notes.append(Note("main_voice", wording, clip=str(clip), share=share))
    return _voiceprint(system, clip, spans_digest(spans), provenance), notes


def extract_intervals(
    system: VoiceSystem, digest: str, recording: Recording, provenance: Provenance
) -> Voiceprint:
    """From just the channel and the intervals of `provenance`. It is known by `digest`."""
    clip = clip_of(on_channel(recording, provenance.channel), provenance.intervals)
    return _voiceprint(system, clip, digest, provenance)


def _voiceprint(system: VoiceSystem, clip: Clip, digest: str, provenance: Provenance) -> Voiceprint:
    voiceprint = system.with_all_features(hear(system, clip, "enroll"))
    if not system.about.preferred_system:
        provenance = replace(provenance, folder="")
    tests = () if system.is_calibrated else _impostor_tests(system, clip)
    return replace(voiceprint, digests=(digest,), provenance=provenance, impostor_tests=tests)


def _speaking_side(
    system: VoiceSystem, recording: Recording, intervals: Sequence[Interval]
) -> int | None:
    """The channel of a call on which the intervals are spoken. None if it is no call."""
    rule = system.definition.two_channel_rule or usual_step(TwoChannelRule)
    amounts = speech_by_side(recording, intervals, rule)
    if amounts is None:
        return None
    if amounts.any() and not system.enrolment_check.is_main_voice(amounts.max() / amounts.sum()):
        raise AudioError(
            "both sides of this call speak, so it was not added. Choose one with "
            "--channel 1 or --channel 2 or, in a list of turns, with a `channel` column.",
            recording,
        )
    return int(amounts.argmax())


def _impostor_tests(system: VoiceSystem, clip: Clip) -> list[Voiceprint]:
    """Evenly spaced pieces of a test's length, without those that hold no speech."""
    pieces: list[Interval] = []
    for start, end in clip.intervals:
        starts = start + TEST_SECONDS * np.arange((end - start) // TEST_SECONDS)
        pieces += [(first, min(first + TEST_SECONDS, end)) for first in starts]
    pieces = pieces or [clip.intervals[0]]
    tests = []
    for piece in pieces[:: even_step(len(pieces), TESTS_PER_SPEAKER)]:
        with suppress(AudioError):
            tests.append(
                system.with_all_features(hear(system, Clip(clip.recording, [piece]), "test"))
            )
    return tests
