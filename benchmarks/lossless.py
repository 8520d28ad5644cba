"""A given split as FLAC files, so that a timing does not depend on a slow lossy decoder."""

import csv
from pathlib import Path

import soundfile

from spkframe.corpora import load_corpus

RATE = 16_000


def lossless_copy(split: str, folder: Path) -> Path:
    """Gives the copy's manifest."""
    files: dict[object, str] = {}
    with (folder / "split.csv").open("w", newline="", encoding="utf-8") as stream:
        rows = csv.writer(stream)
        rows.writerow(["path", "speaker", "session", "role", "start", "end"])
        for utterance in load_corpus(split).utterances:
            recording = utterance.recording
            if recording not in files:
                files[recording] = f"{len(files)}.flac"
                (samples,) = recording.read([(0, recording.info.seconds)], RATE)
                soundfile.write(folder / files[recording], samples.clip(-1, 1), RATE)
            labels = [utterance.speaker, utterance.session, utterance.role]
            rows.writerow([files[recording], *labels, utterance.start, utterance.end])
    return folder / "split.csv"
