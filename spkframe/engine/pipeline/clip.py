"""Audio outside any run: a test, an enrolment, or a minute of a conversation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe.audio import AudioArray
from spkframe.data.arrays import Floats
from spkframe.data.corpus import Span
from spkframe.data.frames import Audio, Frames, Quality
from spkframe.data.intervals import Interval, merged, total_seconds
from spkframe.data.recording import Recording
from spkframe.engine.execution.decoding import Decoder
from spkframe.engine.execution.store import Store
from spkframe.engine.pipeline.chain import Chain
from spkframe.engine.pipeline.takes import SilenceError, Take, read_takes


class Clip:
    """Some spans of one recording. Nothing that is made from it reaches a store.

    It is decoded once, its speech is found once, and each frontend runs on it once. So hand on the
    clip itself, and not its recording.

    `is_overlap` marks the time in which a recording's voices speak at once. That is no further
    voice, but someone may be found in it.
    """

    def __init__(
        self, recording: Recording, intervals: Sequence[Interval], *, is_overlap: bool = False
    ) -> None:
        self.recording, self.intervals, self.is_overlap = recording, intervals, is_overlap
        self._takes: dict[int, list[Take]] = {}
        self._frames: dict[Chain, Frames] = {}

    @classmethod
    def of_samples(cls, audio: Audio) -> Self:
        recording = AudioArray(audio.samples, audio.rate)
        return cls(recording, [(0.0, recording.info.seconds)])

    def __str__(self) -> str:
        return str(self.recording)

    @property
    def seconds(self) -> float:
        return total_seconds(self.intervals)

    def in_recording(self, times: Floats) -> Floats:
        """[interval, 2] s in the recording, from times with the intervals laid end to end."""
        pieces, offset = [], 0.0
        for start, end in self.intervals:
            pieces.append(np.clip(times - offset + start, start, end))
            offset += end - start
        return merged(np.concatenate(pieces))

    def takes(self, rate: int) -> list[Take]:
        """At `rate` Hz. Raises `AudioError` if the recording is unusable."""
        if rate not in self._takes:
            errors: list[AudioError] = []

            def note(_: int, error: AudioError) -> None:
                # Its traceback would tie the samples into a reference cycle.
                errors.append(error.with_traceback(None))

            takes = list(read_takes(Decoder(Store()), self._spans, rate, note))
            if unreadable := [error for error in errors if not isinstance(error, SilenceError)]:
                raise unreadable[0]
            if not takes:
                raise AudioError("silent", self.recording)
            self._takes[rate] = takes
        return self._takes[rate]

    def marked(self, speech: Floats | None, quality: Quality, rate: int) -> Take:
        """The one take of a short clip, whose speech has been found elsewhere."""
        take = self.takes(rate)[0]
        return replace(take, audio=replace(take.audio, speech=speech, quality=quality))

    def frames(self, chain: Chain) -> Frames:
        """Raises `AudioError` with the cause."""

        def takes() -> Iterator[Take]:  # A recording of stored embeddings has no audio to read.
            yield from self.takes(chain.rate)

        if chain not in self._frames:
            self._frames[chain] = chain.from_spans(self._spans, takes())
        return self._frames[chain]

    def blamed(self, cause: object) -> AudioError:
        """An error that names the recording, once."""
        text = cause.cause if isinstance(cause, AudioError) else str(cause)
        return AudioError(f"{text.rstrip('.')}.", self)

    @property
    def _spans(self) -> list[Span]:
        return [Span(self.recording, start, end) for start, end in self.intervals]
