"""The files that the review page's button Export gives, with the content that `turns` writes."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from spkframe._utils.errors import SpkframeError
from spkframe._utils.text import counted, csv_text
from spkframe.audio import AudioFile
from spkframe.conversations.editing.edits import Contents
from spkframe.conversations.page.writing import saved_page
from spkframe.conversations.review.transcripts import Saved, named_transcript
from spkframe.conversations.talking_times import talking_times
from spkframe.conversations.transcripts.transcript import FORMATS
from spkframe.conversations.turn_files import CSV_HEADER, LACKS_WITHHELD, file_names


class Export(NamedTuple):
    name: str
    content: bytes
    left_out: str = ""
    """A sentence on anything that it lacks."""


def export(
    contents: Contents, transcripts: Mapping[str, Saved], kind: str, keys: Sequence[str], stem: str
) -> Export:
    """Of these recordings. `kind` is such as `turns.csv`, and `stem` begins the file's name."""
    suffix = Path(kind).suffix
    if kind == "times.csv":
        times = talking_times(map(contents.talk, keys))
        return Export(f"{stem}.{kind}", csv_text(list(map(asdict, times))).encode())
    if kind == "turns.csv":
        files = contents.files()
        rows: list[dict[str, object]] = []
        has_withheld = False
        for key in keys:
            diarization = contents.diarization(key)
            # The paths are absolute, as the browser chooses the folder.
            place = files[key].absolute().as_posix()
            rows += [{"file": place, **row} for row in diarization.as_dicts()]
            if len(diarization.withheld):
                has_withheld = True
        text = csv_text(rows) or CSV_HEADER
        return Export(f"{stem}.{kind}", text.encode(), LACKS_WITHHELD if has_withheld else "")
    if kind == "page.html" and len(keys) == 1:
        diarization, file = contents.diarization(keys[0]), transcripts.get(keys[0])
        diarization.check_audio()
        lines = None if file is None else named_transcript(file, diarization).lines
        return Export(f"{stem}.html", saved_page(diarization, lines).encode())
    if suffix not in FORMATS or transcripts.keys().isdisjoint(keys):
        raise SpkframeError("There is nothing of that kind to export.")
    if len(keys) > 1:
        return _all_transcripts(contents, transcripts, suffix, stem)
    named = named_transcript(transcripts[keys[0]], contents.diarization(keys[0]))
    return Export(f"{stem}.named{suffix}", named.content(suffix))


def _all_transcripts(
    contents: Contents, transcripts: Mapping[str, Saved], suffix: str, stem: str
) -> Export:
    files = contents.files()
    names = file_names(list(map(AudioFile, files.values())))
    packed, causes = io.BytesIO(), []
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as folder:
        for key, name in zip(files, names, strict=True):
            try:
                if key not in transcripts:
                    raise SpkframeError("it has no transcript.", files[key])
                named = named_transcript(transcripts[key], contents.diarization(key))
            except SpkframeError as error:
                causes.append(error)
            else:
                folder.writestr(f"{name}.named{suffix}", named.content(suffix))
    count = counted(len(causes), "recording")
    left_out = f"It lacks {count}, such as {causes[0]}" if causes else ""
    return Export(f"{stem}.transcripts.zip", packed.getvalue(), left_out)
