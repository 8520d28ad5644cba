"""What a page plays: the recording, with silence wherever it may not be heard."""

import io
from collections.abc import Iterator

import numpy as np
import soundfile

from spkframe.conversations.timeline import Timeline
from spkframe.conversations.transcripts.speech import REACH_SECONDS
from spkframe.data.arrays import Floats
from spkframe.data.intervals import merged, with_pauses, without
from spkframe.data.recording import Recording
from spkframe.data.turns import times_of
from spkframe.engine.pipeline.diarization.sides import Passages, Side

RATE = 16_000
OPUS_OPTIONS = {"b": "24000", "compression_level": "2"}
"""24 kbit/s, and little of the encoder's slow search."""


def silenced(timeline: Timeline) -> Floats:
    """[interval, 2] withheld time, and that of people who are left out."""
    talk = times_of(timeline)
    others = with_pauses(without(times_of(timeline.left_out), talk), talk, REACH_SECONDS)
    return merged(np.concatenate([timeline.withheld, others]))


def audible(recording: Recording, silence: Floats) -> Iterator[Floats]:
    """All of its samples at `RATE`, about a minute at a time."""
    for start, audio in Passages(Side(recording), RATE):
        samples = audio.samples.copy()
        for first, stop in ((silence - start) * RATE).round().clip(0).astype(int).tolist():
            samples[first:stop] = 0
        yield samples / np.abs(samples).max(initial=1)


def as_wav(passages: Iterator[Floats]) -> bytes:
    """For the review page. It is ready as soon as the recording is decoded."""
    output = io.BytesIO()
    with soundfile.SoundFile(output, "w", RATE, 1, "PCM_16", format="WAV") as file:
        for samples in passages:
            file.write(samples.clip(-1, 1))
    return output.getvalue()


def as_webm(passages: Iterator[Floats]) -> bytes:
    """Opus, in which a browser seeks to the millisecond. In an MP3 it is tens out."""
    import av

    output = io.BytesIO()
    with av.open(output, "w", "webm", options={"fflags": "bitexact"}) as file:
        stream = file.add_stream("libopus", RATE, OPUS_OPTIONS, layout="mono")
        written = 0
        for samples in passages:
            frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
            frame.sample_rate, frame.pts = RATE, written
            file.mux(stream.encode(frame))
            written += len(samples)
        file.mux(stream.encode(None))
    return output.getvalue()
