"""The audio that the review page plays. It is only ever of the turns' own recordings."""

from functools import lru_cache

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.audio import AudioFile
from spkframe.conversations.clips import stretches_alone
from spkframe.conversations.editing.edits import Contents
from spkframe.conversations.page.audio import RATE, as_wav, audible
from spkframe.conversations.review.transcripts import Saved
from spkframe.data.intervals import Interval
from spkframe.voices.sources import on_channel

SAMPLE_SECONDS = 8


@lru_cache(maxsize=2)
def whole_recording(file: Saved, silence: tuple[Interval, ...]) -> bytes:
    """As WAV, at 115 MB an hour. A browser asks for it in many parts."""
    return as_wav(audible(AudioFile(file.path), np.array(silence, float).reshape(-1, 2)))


def sample(contents: Contents, name: str, number: int) -> bytes:
    """Some seconds of a person alone, as WAV. Further numbers go through their recordings, from
    the one in which they talk most, and through each one's stretches, from the longest.
    """
    talk = {key: contents.talk(key).get(name, 0) for key in contents.files()}
    keys = sorted(filter(talk.__getitem__, talk), key=lambda key: -talk[key])
    problem = SpkframeError(f"Nobody is called '{name}'.")
    for tried in range(number, number + len(keys)):
        rank, place = divmod(tried, len(keys))
        theirs = contents.diarization(keys[place]).limited_to(name)
        try:
            theirs.check_audio()
        except SpkframeError as error:
            problem = error
            continue
        stretches = sorted(stretches_alone(theirs), key=lambda turn: turn.start - turn.end)
        if not stretches:
            problem = SpkframeError(f"'{name}' never speaks alone. Listen in their recordings.")
            continue
        turn = stretches[rank % len(stretches)]
        interval = (turn.start, min(turn.end, turn.start + SAMPLE_SECONDS))
        return as_wav(on_channel(theirs.recording, turn.channel).read([interval], RATE))
    raise problem
