"""Taking one recording out of a library, for everyone who was enrolled from it."""

from collections.abc import Sequence
from contextlib import suppress

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.audio import AudioFile
from spkframe.data.corpus import Span
from spkframe.data.voiceprint import ID_LENGTH, Voiceprint
from spkframe.library.inputs import AudioInput, as_recording
from spkframe.voices.sources import made_from, path_digest


def remove_recording_from(
    people: dict[str, tuple[Voiceprint, ...]], recording: AudioInput, library: object
) -> list[str]:
    """Changes `people` in place, and gives the names of those who had it."""
    speakers = {voiceprint: name for name in people for voiceprint in people[name]}
    removed = _named_by(recording, list(speakers))
    if not removed:
        raise SpkframeError(
            f"{library}: {as_recording(recording)} is not enrolled, or not under that path. "
            "Give the id that `spkframe speakers --recordings` lists for it."
        )
    for voiceprint in removed:
        name = speakers[voiceprint]
        if voiceprint.is_pooled:
            raise SpkframeError(
                f"{library}: this was stored together with other recordings of '{name}'. "
                "Remove the speaker, and enrol the right recordings again."
            )
        people[name] = tuple(kept for kept in people[name] if kept is not voiceprint)
        if not people[name]:
            del people[name]
    return list(dict.fromkeys(speakers[voiceprint] for voiceprint in removed))


def _named_by(audio: AudioInput, voiceprints: Sequence[Voiceprint]) -> list[Voiceprint]:
    """Those with this id, or else with this content, or else from this path."""

    def has_id(voiceprint: Voiceprint) -> bool:
        return any(audio in (digest, digest[:ID_LENGTH]) for digest in voiceprint.digests)

    if isinstance(audio, str) and (with_id := list(filter(has_id, voiceprints))):
        return with_id
    recording = as_recording(audio)
    with suppress(AudioError):  # The file may be gone.
        if with_content := made_from(Span(recording), voiceprints):
            return with_content
    if not isinstance(recording, AudioFile):
        return []
    path = path_digest(recording.path)
    return [
        voiceprint
        for voiceprint in voiceprints
        if voiceprint.provenance
        and voiceprint.provenance.path_digest == path
        and recording.channel in (None, voiceprint.provenance.channel)
    ]
