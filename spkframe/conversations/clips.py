"""Each person's speech as audio files, laid out as a corpus: person/recording/times.wav."""

import io
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import OWNER_ONLY_FOLDER, check_can_be_folder, distinct_file_names
from spkframe._utils.outputs import Output
from spkframe._utils.text import counted, listed, visible
from spkframe.audio import walk
from spkframe.conversations.diarization import Diarization
from spkframe.conversations.turn_files import file_names
from spkframe.data.arrays import Floats
from spkframe.data.intervals import without
from spkframe.data.recording import Recording, Turn
from spkframe.voices.sources import on_channel

SHORTEST_SECONDS = 1
"""A shorter clip may hold too little speech to enrol or to test."""
KIND = "a clip"


def save_clips(results: Sequence[Diarization], folder: Path) -> list[Path]:
    """Nothing is written if any audio is missing, or if any clip may not be replaced."""
    check_can_be_folder(folder, "--clips")
    names = list(dict.fromkeys(turn.speaker for result in results for turn in result))
    people = dict(zip(names, distinct_file_names(names), strict=True))
    sessions = file_names([result.recording for result in results])
    clips: dict[Recording, dict[Path, Turn]] = {}
    for result, session in zip(results, sessions, strict=True):
        for turn in sorted(_alone(result), key=lambda turn: turn.start):
            side = result.recording
            name = f"{turn.start:08.2f}-{turn.end:08.2f}"
            if turn.channel is not None:
                side, name = on_channel(side, turn.channel), f"{name}-{turn.channel + 1}"
            path = folder / people[turn.speaker] / session / f"{name}.wav"
            clips.setdefault(side, {})[path] = turn
    paths = [path for own in clips.values() for path in own]
    if not paths:
        raise SpkframeError(f"nobody speaks alone for {SHORTEST_SECONDS} s, so no clips.", folder)
    rates = {side: side.info.rate for side in clips}
    for path in paths:
        check_can_be_folder(path.parent, "--clips")
        if path.parent.exists():
            Output(path, KIND).check()
    for side, own in clips.items():
        parts = side.read([(turn.start, turn.end) for turn in own.values()], rates[side])
        for path, samples in zip(own, parts, strict=True):
            # One at a time, since `mkdir` gives its mode to the last folder alone.
            for level in (folder, path.parent.parent, path.parent):
                level.mkdir(OWNER_ONLY_FOLDER, parents=True, exist_ok=True)
            Output(path, KIND, holds_voices=True).write(_wav(samples, rates[side]))
    cut = {turn.speaker for own in clips.values() for turn in own.values()}
    if left_out := [f"'{name}'" for name in names if name not in cut]:
        _note(f"{listed(left_out)} never spoke alone for {SHORTEST_SECONDS} s, and got no clips.")
    if others := sorted(set(walk(folder).audio) - set(paths)):
        _note(
            f"{folder} also holds {counted(len(others), 'other recording')}, such as {others[0]}. "
            "Delete any that were cut before a correction."
        )
    return paths


def _wav(samples: Floats, rate: int) -> bytes:
    """In memory, since soundfile cannot pass on the error of a file, such as a full disk."""
    output = io.BytesIO()
    soundfile.write(output, samples.clip(-1, 1), rate, "PCM_16", format="WAV")
    return output.getvalue()


def _alone(result: Diarization) -> Iterator[Turn]:
    """The stretches that nobody else overlaps on the same channel."""

    def times(turns: Iterator[Turn]) -> Floats:
        return np.array([(turn.start, turn.end) for turn in turns], float).reshape(-1, 2)

    seconds = result.recording.info.seconds
    for name, channel in dict.fromkeys((turn.speaker, turn.channel) for turn in result):
        heard = [t for t in result if channel is None or t.channel in (None, channel)]
        own = times(t for t in heard if (t.speaker, t.channel) == (name, channel))
        others = times(t for t in heard if t.speaker != name)
        for start, end in without(own.clip(0, seconds), others).tolist():
            if round(end - start, 3) >= SHORTEST_SECONDS:
                yield Turn(start, end, name, channel=channel)


def _note(message: str) -> None:
    logging.getLogger("spkframe").warning("Note: %s", visible(message))
