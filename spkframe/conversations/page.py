"""A diarization as one web page that holds its audio, where a click on a turn plays it."""

import base64
import io
from pathlib import Path

import numpy as np
import soundfile

from spkframe._utils.text import visible
from spkframe.data.recording import Recording
from spkframe.engine.pipeline.diarization.sides import Passages, Side

RATE = 16_000
COMPRESSION = 0.84
"""32 kbit/s. The rate is constant, since only then do browsers seek exactly in an MP3."""


def page(recording: Recording, **values: object) -> str:
    """`values` are the other names that page.jinja uses."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("spkframe.conversations", "")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters["visible"] = visible
    return environment.get_template("page.jinja").render(
        title=Path(str(recording)).name, audio=base64.b64encode(_mp3(recording)).decode(), **values
    )


def _mp3(recording: Recording) -> bytes:
    output = io.BytesIO()
    with soundfile.SoundFile(
        output, "w", RATE, 1, format="MP3", compression_level=COMPRESSION, bitrate_mode="CONSTANT"
    ) as file:
        for _, audio in Passages(Side(recording), RATE):
            file.write(audio.samples / np.abs(audio.samples).max(initial=1))
    return output.getvalue()
