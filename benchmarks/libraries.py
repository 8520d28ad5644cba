"""Times `enroll` and `identify` beside large libraries: python benchmarks/libraries.py $SPEECH

Three speakers are real. The others are their embeddings with noise added, so only sizes and times
mean anything.
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from process import spkframe as timed

from spkframe import Library
from spkframe.audio import AudioFile
from spkframe.engine.execution.workers import Workers
from spkframe.library.store import LibraryStore
from spkframe.plugin import Frames, Rng

RATE = 16_000
CASES = [("everyday", 1_000), *(("everyday_fused", size) for size in (20, 1_000, 10_000))]


def speech_of(folder: Path) -> np.ndarray:
    parts = [next(AudioFile(file).read([(0, 30)], RATE)) for file in sorted(folder.iterdir())]
    return np.concatenate(parts)


def with_noise(frames: Frames, rng: Rng) -> Frames:
    values = frames.values
    return frames.with_values(values + rng.normal(0, values.std(), values.shape))


def write_library(path: Path, system: str, voices: list[np.ndarray], size: int) -> None:
    library, rng = Library(recipe=system), np.random.default_rng(0)
    for number, voice in enumerate(voices):
        library.enroll(str(number), (voice[: 30 * RATE], RATE))
    people, made_up = library.recognizer.people, {}
    for number in range(size):
        (real,) = people.voiceprints[str(number % len(voices))]
        features = {name: with_noise(frames, rng) for name, frames in real.features.items()}
        made_up[f"p{number}"] = (replace(real, digests=(f"{number:032x}",), features=features),)
    people, _ = people.with_voiceprints(made_up, Workers())
    LibraryStore(path, trusted=True, jobs=None).save(people)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    folders = sorted((parser.parse_args().speech / "speechocean762").iterdir())
    new, *voices = map(speech_of, folders[:4])
    print("| System | Enrolled | File, MB | Enrol one more, s | Its memory, MB | Identify, s |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        made, used, enrolment, test = (Path(folder, n) for n in ("a.h5", "b.h5", "a.wav", "b.wav"))
        soundfile.write(enrolment, new[: 30 * RATE], RATE)
        soundfile.write(test, new[-3 * RATE :], RATE)
        for system, size in CASES:
            write_library(made, system, voices, size)
            runs = [
                timed("enroll", shutil.copy(made, used), "--name", "new", enrolment)
                for _ in range(2)
            ]
            enrol = min(runs, key=lambda run: run.seconds)
            identify = min(timed("identify", used, test).seconds for _ in range(3))
            figures = (made.stat().st_size / 1e6, enrol.seconds, enrol.peak_mb, identify)
            print(
                f"| `{system}` | {size:,} |", "{:.0f} | {:.1f} | {:.0f} | {:.2f} |".format(*figures)
            )


if __name__ == "__main__":
    main()
