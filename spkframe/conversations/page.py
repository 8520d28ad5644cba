"""A diarization as one web page that holds its audio, where a user hears and corrects the turns."""

import base64
import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spkframe._utils.text import printable, visible
from spkframe.audio import AudioFile
from spkframe.conversations import turn_files
from spkframe.conversations.timeline import Timeline
from spkframe.conversations.transcripts.lines import Line
from spkframe.data.recording import Recording
from spkframe.data.turns import times_of
from spkframe.engine.pipeline.diarization.sides import Passages, Side

RATE = 16_000
OPUS_OPTIONS = {"b": "24000", "compression_level": "2"}
"""24 kbit/s, and little of the encoder's slow search."""


def page(timeline: Timeline, transcript: Sequence[Line]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    recording = timeline.recording
    path = recording.path if isinstance(recording, AudioFile) else Path("audio")
    columns = zip(timeline, _csv_rows(timeline), _words(timeline, transcript), strict=True)
    turns = [
        {"start": turn.start, "end": turn.end, "row": row, "words": " ".join(words)}
        for turn, row, words in columns
    ]
    data = {
        "seconds": timeline.seconds,
        "speakers": list(dict.fromkeys(map(visible, timeline.speakers))),
        "turns": turns,
        "csvName": f"{visible(path.stem)}-corrected.csv",
    }
    loader = PackageLoader("spkframe.conversations", "")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return environment.get_template("page.jinja").render(
        title=visible(Path(str(recording)).name),
        note=visible(timeline.note),
        data=data,
        audio=base64.b64encode(_sound(recording)).decode(),
    )


def _csv_rows(timeline: Timeline) -> list[dict[str, str]]:
    """The cells that the page saves. The path is absolute, as the browser chooses the folder."""
    recording = timeline.recording
    rows = list(csv.DictReader(io.StringIO(turn_files.csv([timeline], Path()))))
    for row, turn in zip(rows, timeline, strict=True):
        row["speaker"] = visible(turn.speaker)
        if isinstance(recording, AudioFile):
            path = recording.path.parent.resolve() / recording.path.name
            row["file"] = visible(path.as_posix())
    return rows


def _words(timeline: Timeline, transcript: Sequence[Line]) -> list[list[str]]:
    """The transcript's lines for each turn. A line goes to the turn that it overlaps most, or else
    the nearest, among those of its speaker.
    """
    words: list[list[str]] = [[] for _ in timeline]
    if not timeline.turns:
        return words
    starts, ends = times_of(timeline).T
    speakers = np.array([turn.speaker for turn in timeline], object)
    for line in transcript:
        overlaps = np.minimum(ends, line.end) - np.maximum(starts, line.start)
        same_speaker = speakers == line.speaker
        if same_speaker.any():
            overlaps = np.where(same_speaker, overlaps, -np.inf)
        words[overlaps.argmax()].append(printable(" ".join(line.text.split())))
    return words


def _sound(recording: Recording) -> bytes:
    """Opus in WebM, in which a browser seeks to the millisecond. In an MP3 it is tens out."""
    import av

    output = io.BytesIO()
    with av.open(output, "w", "webm", options={"fflags": "bitexact"}) as file:
        stream = file.add_stream("libopus", RATE, OPUS_OPTIONS, layout="mono")
        written = 0
        for _, audio in Passages(Side(recording), RATE):
            samples = audio.samples / np.abs(audio.samples).max(initial=1)
            frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
            frame.sample_rate, frame.pts = RATE, written
            file.mux(stream.encode(frame))
            written += len(samples)
        file.mux(stream.encode(None))
    return output.getvalue()
