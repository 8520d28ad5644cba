"""An archive's named people, as speech for a library to enrol."""

from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.recording import voices_of_turns
from spkframe.conversations.archive.roster import NUMBERED
from spkframe.data.corpus import Corpus, Utterance
from spkframe.voices.sources import on_channel


def named_speech(contents: ArchiveContents, path: Path) -> tuple[Corpus, list[str]]:
    """What each says alone, and an error for each recording whose audio is missing or changed."""
    utterances: list[Utterance] = []
    errors = []
    for key in contents.recordings:
        diarization = contents.diarization(key)
        voices = voices_of_turns(diarization, diarization.withheld)
        named = {name: voices[name] for name in voices if not NUMBERED.fullmatch(name)}
        if not named:
            continue
        try:
            diarization.check_audio()
        except SpkframeError as error:
            errors.append(str(error))
            continue
        for name, voice in named.items():
            side = on_channel(diarization.recording, voice.channel)
            for start, end in voice.alone:
                if start < diarization.seconds:
                    stop = min(end, diarization.seconds)
                    utterances.append(Utterance(str(len(utterances)), name, side, start, stop))
    if not utterances:
        unnamed = "nobody in it has a name yet. Name people with `spkframe review`."
        raise SpkframeError(errors[0]) if errors else SpkframeError(unnamed, path)
    return Corpus(path.name, tuple(utterances)), errors
