"""The files that the review page's button Export gives, with the content that `turns` writes."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import csv_text
from spkframe.audio import AudioFile
from spkframe.conversations.editing.edits import Contents
from spkframe.conversations.page.writing import saved_page
from spkframe.conversations.review.transcripts import Saved, transcript_in
from spkframe.conversations.talking_times import talking_times
from spkframe.conversations.transcripts.transcript import FORMATS, Transcript
from spkframe.conversations.turn_files import CSV_HEADER, file_names


def export(
    contents: Contents, transcripts: Mapping[str, Saved], kind: str, keys: Sequence[str], stem: str
) -> tuple[str, bytes]:
    """A file's name and its content, for these recordings. `kind` is such as `turns.csv`."""

    def named(key: str) -> Transcript:
        diarization = contents.diarization(key)
        diarization.check_audio(may_be_missing=True)
        return transcript_in(transcripts[key]).with_speakers(diarization)

    files, suffix = contents.files(), Path(kind).suffix
    transcribed = [key for key in keys if key in transcripts]
    if kind == "times.csv":
        times = talking_times(map(contents.talk, keys))
        return f"{stem}.{kind}", csv_text(list(map(asdict, times))).encode()
    if kind == "turns.csv":
        # The paths are absolute, as the browser chooses the folder.
        rows = [
            {"file": files[key].absolute().as_posix(), **row}
            for key in keys
            for row in contents.diarization(key).as_dicts()
        ]
        return f"{stem}.{kind}", (csv_text(rows) or CSV_HEADER).encode()
    if kind == "page.html" and len(keys) == 1:
        diarization = contents.diarization(keys[0])
        diarization.check_audio()
        lines = named(keys[0]).lines if transcribed else None
        return f"{stem}.html", saved_page(diarization, lines).encode()
    if suffix not in FORMATS or not transcribed:
        raise SpkframeError("There is nothing of that kind to export.")
    if len(keys) == 1:
        return f"{stem}.named{suffix}", named(keys[0]).content(suffix)
    names = file_names([AudioFile(files[key]) for key in transcribed])
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as folder:
        for key, name in zip(transcribed, names, strict=True):
            folder.writestr(f"{name}.named{suffix}", named(key).content(suffix))
    return f"{stem}.transcripts.zip", packed.getvalue()
