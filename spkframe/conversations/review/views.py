"""What the review page shows, as JSON. Each view is of the file as it is at that moment."""

import threading
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import file_state
from spkframe._utils.hashing import digest
from spkframe._utils.text import visible
from spkframe.conversations.archive.duplicates import Duplicate
from spkframe.conversations.archive.roster import NUMBERED
from spkframe.conversations.diarization import Diarization
from spkframe.conversations.editing.edits import Contents
from spkframe.conversations.opening import archive_or_file
from spkframe.conversations.page.audio import silenced
from spkframe.conversations.page.view import view
from spkframe.conversations.review import sounds
from spkframe.conversations.review.search import search
from spkframe.conversations.review.transcripts import Saved, transcript_files, transcript_in
from spkframe.conversations.talking_times import talking_times
from spkframe.data.intervals import Interval, as_pairs

Json = dict[str, Any]


class Reviewed:
    """An archive or a file of turns, with its transcripts. The server's threads share it."""

    def __init__(self, path: Path, transcript: Path | None, trust: bool, jobs: int | None) -> None:
        self.path, self._transcript = path, transcript
        self.archive, self.store = archive_or_file(path, trust=trust, jobs=jobs)
        self._comparing = threading.Lock()
        self._decoding = threading.Lock()
        self._audio_error = lru_cache(maxsize=8)(self._check_audio)

    def wait_for_work(self) -> None:
        """Python can crash if it ends while another thread decodes audio or runs a network."""
        with self._comparing, self._decoding:
            pass

    def transcripts(self, contents: Contents) -> dict[str, Saved]:
        return transcript_files(self._transcript, contents.files())

    def state(self, contents: Contents, key: str = "") -> Json:
        """The page draws itself again when the `stamp` changes. `key` is its open recording's."""
        places = contents.places()
        watched = filter(None, [self._transcript, places.get(key)])
        return {
            "version": contents.version,
            "stamp": digest(contents.version, places, [file_state(Path(file)) for file in watched]),
            "can_undo": contents.can_undo,
            "is_archive": self.archive is not None,
            "has_transcripts": self._transcript is not None,
        }

    def people(self) -> Json:
        contents = self.store.read()
        times = talking_times(map(contents.talk, contents.files()))
        return {"state": self.state(contents), "people": list(map(vars, times))}

    def recordings(self) -> Json:
        contents = self.store.read()
        listed = [
            {"key": key, "file": visible(file), "people": list(contents.talk(key))}
            for key, file in contents.files().items()
        ]
        return {"state": self.state(contents), "recordings": listed}

    def recording(self, key: str) -> Json:
        """A transcript or audio that cannot be used leaves the rest, and a note that says why."""
        contents = self.store.read()
        diarization = self.diarization(contents, key)
        audio_error = self.audio_error(diarization, key)
        notes = [audio_error] if audio_error else []
        lines = None
        try:
            file = self.transcripts(contents).get(key)
            has_changed = audio_error and _audio_file(diarization).path.exists()
            if file is not None and not has_changed:
                lines = transcript_in(file).with_speakers(diarization).lines
        except SpkframeError as error:
            notes.append(str(error))
        return view(diarization, lines) | {
            "state": self.state(contents, key),
            "file": visible(diarization.recording),
            "everyone": sorted(contents.names()),
            "note": visible(" ".join(notes)),
            "audio_error": audio_error or None,
            "audio_stamp": digest(str(_audio_file(diarization)), _silence(diarization)),
        }

    def audio(self, key: str) -> tuple[bytes, str]:
        """As WAV, with a digest that changes whenever it does."""
        diarization = self.diarization(self.store.read(), key)
        if error := self.audio_error(diarization, key):
            raise SpkframeError(error)
        file, silence = _audio_file(diarization), _silence(diarization)
        with self._decoding:  # The browser's second request waits for the first one's work.
            return sounds.whole_recording(file, silence), digest(str(file), silence)

    def search(self, query: str, first: int) -> Json:
        contents = self.store.read()
        found = search(contents, self.transcripts(contents), query, first)
        return {"state": self.state(contents), **found}

    def duplicates(self, most: int) -> Json:
        """In each pair, the first is the one to keep: who has a name, or else who talks more."""
        contents = self.store.read()
        pairs = self.likely_duplicates()
        casts = list(map(contents.talk, contents.files()))
        order = [time.speaker for time in talking_times(casts)]
        order.sort(key=lambda name: NUMBERED.fullmatch(name) is not None)
        pairs = [pair for pair in pairs if {pair.first, pair.second} <= set(order)]
        listed = []
        for pair in pairs[:most]:
            first, second = sorted([pair.first, pair.second], key=order.index)
            together = sum(first in cast and second in cast for cast in casts)
            listed.append(asdict(pair) | {"first": first, "second": second, "together": together})
        return {"version": contents.version, "pairs": listed, "count": len(pairs)}

    def likely_duplicates(self) -> list[Duplicate]:
        with self._comparing:  # A second request finds the voices up to date.
            return [] if self.archive is None else self.archive.duplicates()

    def diarization(self, contents: Contents, key: str) -> Diarization:
        if key not in contents.places():
            raise SpkframeError("it has no such recording. It may have been removed.", self.path)
        return contents.diarization(key)

    def audio_error(self, diarization: Diarization, key: str) -> str:
        """Why the recording cannot be played, or nothing. Each state of its file is read once."""
        return self._audio_error(key, _audio_file(diarization))

    def _check_audio(self, key: str, _file: Saved) -> str:
        try:
            self.store.read().diarization(key).check_audio()
        except SpkframeError as error:
            return str(error)
        return ""


def _audio_file(diarization: Diarization) -> Saved:
    return Saved.of(Path(str(diarization.recording)))


def _silence(diarization: Diarization) -> tuple[Interval, ...]:
    return tuple(as_pairs(silenced(diarization)))
