"""Draws images/intruder.png from LibriSpeech: python docs/make_intruder_picture.py $SPEECH"""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

from spkframe import Library

RATE = 16_000
READER, INTRUDER = "1272", "2035"


def speech_of(chapter: Path, seconds: int) -> np.ndarray:
    files = sorted(file for file in chapter.iterdir() if file.suffix != ".txt")
    samples = np.concatenate([soundfile.read(file)[0] for file in files[:5]])
    samples = samples[RATE // 2 :][: seconds * RATE]
    return 0.05 * samples / samples.std()


def main() -> None:
    readers = Path(sys.argv[1], "LibriSpeech/dev-clean")
    enrolled, tested, *_ = sorted((readers / READER).iterdir())
    library = Library()
    library.enroll(f"reader {READER}", (speech_of(enrolled, 24), RATE))
    clip = speech_of(tested, 4)
    clip[2 * RATE :] += 2 * speech_of(min((readers / INTRUDER).iterdir()), 2)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "interrupted.wav")
        soundfile.write(file, clip, RATE, "FLOAT")
        picture = library.explain(file).png()
    smaller = Image.open(io.BytesIO(picture)).convert("RGB").quantize(64)
    smaller.save(Path(__file__).parent / "images/intruder.png", optimize=True)


if __name__ == "__main__":
    main()
