"""What `index` is given: recordings, folders of them, and turns."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.audio import AudioFile
from spkframe.conversations.diarization import Diarization
from spkframe.conversations.turn_reading import read_turns
from spkframe.data.recording import Turn
from spkframe.library.inputs import PathLike, distinct_files
from spkframe.lists import composed

Source: TypeAlias = PathLike | Diarization

TURN_FILES = (".rttm", ".csv", ".tsv", ".json")
OVERSHOOT_SECONDS = 1.0
"""How far a given turn may reach past the end of its audio, as other decoders differ."""


@dataclass(frozen=True)
class Input:
    audio: AudioFile
    turns: Sequence[Turn] | None = None
    is_named: bool = False
    """Whether the audio itself was given, and not just its folder or its turns."""

    def checked_turns(self) -> list[Turn]:
        """Raises `AudioError` if they cannot be of this audio."""
        info, turns = self.audio.info, self.turns or ()
        for turn in turns:
            channel = turn.channel or 0
            if turn.start > info.seconds + OVERSHOOT_SECONDS or channel >= info.channels:
                raise AudioError(
                    f"it lasts {info.seconds:.1f} s on {info.channels} channel(s), so it has no "
                    f"turn at {turn.start:.1f} s on channel {channel + 1}. Check the turns."
                )
            if not turn.speaker.strip():
                raise AudioError(f"the turn at {turn.start:.1f} s has no speaker. Give it one.")
        checked = []
        for turn in turns:
            end = (
                turn.end if turn.end <= info.seconds + OVERSHOOT_SECONDS else round(info.seconds, 3)
            )
            if end > turn.start:
                checked.append(replace(turn, end=end, speaker=composed(turn.speaker).strip()))
        return checked


def inputs_of(files: Iterable[Source | Iterable[Source]]) -> list[Input]:
    """Those with turns come first, so that their audio need not be diarized."""
    given: list[Source] = []
    for argument in files:
        given += [argument] if isinstance(argument, str | os.PathLike | Diarization) else argument
    diarizations: list[Diarization] = []
    paths: list[PathLike] = []
    for source in given:
        if isinstance(source, Diarization):
            diarizations.append(source)
        elif not isinstance(source, str | os.PathLike):
            raise SpkframeError("An archive lists files. Save the samples, and give the path.")
        elif Path(source).suffix.lower() in TURN_FILES:
            diarizations += read_turns(source)
        else:
            paths.append(source)

    named = {Path(path).resolve() for path in paths}
    inputs = []
    for diarization in diarizations:
        audio = diarization.recording
        if not isinstance(audio, AudioFile) or audio.channel is not None:
            raise SpkframeError(f"An archive lists whole files, and {audio} is not one.")
        # A new object, since the file may have changed after the old one read it.
        fresh = AudioFile(str(audio) if Path(str(audio)).absolute() == audio.path else audio.path)
        inputs.append(Input(fresh, list(diarization.turns), audio.path.resolve() in named))
    recordings = map(AudioFile, distinct_files(paths))
    return inputs + [Input(audio, is_named=audio.path.resolve() in named) for audio in recordings]
