"""Making the voiceprints of an archive's recordings, and making them again after an edit."""

from collections.abc import Mapping
from contextlib import suppress

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.notes import Note
from spkframe.audio import AudioFile
from spkframe.conversations.archive.contents import ArchiveContents
from spkframe.conversations.archive.recording import voices_of_turns
from spkframe.data.frames import Frames
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.diarization.diarizer import Voice
from spkframe.voices.hearing import clip_of_voice
from spkframe.voices.system import VoiceSystem


def voiceprint_of(system: VoiceSystem, voice: Voice, clip: Clip | None, key: str) -> Voiceprint:
    """Of a voice in the recording with this key. With too little speech, it has no features."""
    features: Mapping[str, Frames] = {}
    if clip is not None:
        with suppress(AudioError):
            features = system.with_all_features(system.voiceprint(clip, "enroll")).features
    return Voiceprint(features, {"seconds": voice.seconds}, digests=(key,))


def update(
    contents: ArchiveContents, key: str, audio: AudioFile, system: VoiceSystem, workers: Workers
) -> None:
    """Makes one recording's outdated voiceprints again. Its `audio` must have been checked."""
    recording = contents.recordings[key]
    voices = voices_of_turns(recording.turns, recording.withheld)
    people = [person for person in voices if person in recording.outdated]

    def listen(person: str) -> Voiceprint:
        return voiceprint_of(system, voices[person], clip_of_voice(audio, voices[person]), key)

    made = workers.map(listen, people, "Embedding")
    contents.recordings[key] = recording.with_voices(dict(zip(people, made, strict=True)))


def update_all(contents: ArchiveContents, system: VoiceSystem, workers: Workers) -> list[Note]:
    """Gives a note for each recording whose audio is missing or has changed."""
    notes = []
    for key in [key for key, recording in contents.recordings.items() if recording.outdated]:
        try:
            contents.diarization(key).check_audio()
        except SpkframeError as error:
            wording = "Some voices are still compared as they were before an edit. {error}"
            notes.append(Note("outdated_voices", wording, error=error))
        else:
            update(contents, key, AudioFile(contents.recordings[key].path), system, workers)
    return notes
