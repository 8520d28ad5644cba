"""A diarization as one web page that holds its audio, where a click on a turn plays it."""

import base64
import io
from pathlib import Path

import numpy as np
import soundfile
from jinja2 import Environment, PackageLoader, StrictUndefined

from spkframe._utils.text import visible
from spkframe.conversations.result import Diarization, clock
from spkframe.conversations.timeline import colour, ticks
from spkframe.data.recording import Recording
from spkframe.library.diarization.passages import Minutes

RATE = 16_000
COMPRESSION = 0.84
"""32 kbit/s. The rate is constant, since only then do browsers seek exactly in an MP3."""


def page(result: Diarization) -> str:
    loader = PackageLoader("spkframe.conversations", "")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"clock": clock, "visible": visible}
    return environment.get_template("page.jinja").render(
        result=result,
        title=Path(str(result.recording)).name,
        colours={name: colour(index) for index, name in enumerate(result.speakers)},
        ticks=ticks(result.seconds * 0.96, 8),
        audio=base64.b64encode(_mp3(result.recording)).decode(),
    )


def _mp3(recording: Recording) -> bytes:
    output = io.BytesIO()
    with soundfile.SoundFile(
        output, "w", RATE, 1, format="MP3", compression_level=COMPRESSION, bitrate_mode="CONSTANT"
    ) as file:
        for _, audio in Minutes(recording, RATE):
            file.write(audio.samples / np.abs(audio.samples).max(initial=1))
    return output.getvalue()
