"""Knowing audio again: by its content, by its path, and by the part of it that was used."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from spkframe._utils.hashing import digest
from spkframe.audio import AudioArray, AudioBytes, AudioFile
from spkframe.data.corpus import Span
from spkframe.data.intervals import Interval
from spkframe.data.recording import Recording
from spkframe.data.voiceprint import Provenance, Voiceprint


def provenance_of(recording: Recording, intervals: Iterable[Interval] = ()) -> Provenance:
    times = tuple((float(start), float(end)) for start, end in intervals)
    if not isinstance(recording, AudioFile):
        return Provenance(recording.digest, path_digest="", channel=None, intervals=times)
    return Provenance(
        audio_digest=on_channel(recording, None).digest,
        path_digest=path_digest(recording.path),
        channel=recording.channel if recording.info.channels > 1 else None,
        intervals=times,
        folder=str(recording.path.resolve().parent),
    )


def made_from(span: Span, voiceprints: Iterable[Voiceprint]) -> list[Voiceprint]:
    """Those that hold this span, or any part of its audio."""
    source = provenance_of(span.recording)
    digests = {spans_digest([span]), spans_digest([Span(span.recording)])}
    return [
        voiceprint
        for voiceprint in voiceprints
        if digests.intersection(voiceprint.digests)
        or (voiceprint.provenance and voiceprint.provenance.shares_audio(source))
    ]


def spans_digest(spans: Sequence[Span]) -> str:
    """Of some parts of one recording."""
    return digest(spans[0].recording.digest, [(span.start, span.stop) for span in spans])


def path_digest(path: Path) -> str:
    return digest(os.fsencode(path.resolve()).hex())


def on_channel(recording: Recording, channel: int | None) -> Recording:
    """One channel of the same file or array, or with None their mix."""
    if isinstance(recording, AudioFile) and recording.channel != channel:
        return AudioFile(recording.path, channel)
    if isinstance(recording, AudioBytes) and recording.channel != channel:
        return recording.with_channel(channel)
    if isinstance(recording, AudioArray) and channel is not None:
        return AudioArray(recording.samples[:, channel], recording.rate)
    return recording
