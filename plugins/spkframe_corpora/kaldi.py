"""Kaldi data directories."""

import math
import re
import shlex
from pathlib import Path, PurePosixPath

from spkframe.audio import AudioFile
from spkframe.lists import composed
from spkframe.plugin import Corpus, CorpusFormat, SpkframeError, Utterance
from spkframe_corpora.files import SEXES, UNKNOWN_SPEAKER, Sex, corpus_name, locate, read_lines

KaldiTable = dict[str, tuple[str, str]]
"""By each line's first field: the line's place, for messages, and the rest of the line."""
Segment = tuple[AudioFile, float, float | None]
"""The audio, and a start and an end in it."""

DECODING_OPTIONS = {
    "sph2pipe": re.compile(r"-[pua]"),
    "flac": re.compile(r"-[cds]+|--(?:decode|stdout|silent|totally-silent)"),
}


class KaldiDirectory(CorpusFormat):
    """A Kaldi data directory: `wav.scp` and `utt2spk`, perhaps with `segments` and `spk2gender`."""

    name = "kaldi"
    priority = 30

    def recognises(self, location: str) -> bool:
        return is_kaldi(Path(location))

    def load(self, location: str) -> Corpus:
        problems: list[str] = []
        utterances = read_kaldi(Path(location), problems)
        return Corpus(corpus_name(location), tuple(utterances), problems=tuple(problems))


def is_kaldi(folder: Path) -> bool:
    return (folder / "wav.scp").is_file()


def read_kaldi(folder: Path, problems: list[str], *, anonymous: bool = False) -> list[Utterance]:
    """`anonymous` lets `utt2spk` be absent, where a trial list has the answers."""
    recordings = _recordings(folder / "wav.scp", problems)
    if recordings and (folder / "segments").exists():
        source = "segments"
        segments = _segments(folder / source, recordings, problems)
    else:
        source = "wav.scp"
        segments = {
            name: (audio, 0.0, None) if audio else None for name, audio in recordings.items()
        }
    if anonymous and not (folder / "utt2spk").exists():
        speakers = dict.fromkeys(segments, ("", UNKNOWN_SPEAKER))
    else:
        speakers = read_kaldi_table(folder / "utt2spk", problems)
    if not speakers or not segments:
        problems.append(f"{folder / ('utt2spk' if segments else source)}: it lists no utterances.")
        return []
    for name, (place, speaker) in speakers.items():
        if len(speaker.split()) > 1:
            problems.append(f"{place}: write 'utterance speaker', with no space in either.")
        elif name not in segments:
            problems.append(f"{place}: '{name}' is not in {source}. Add it there, or remove it.")
    sexes = read_sexes(folder / "spk2gender", problems)
    utterances = []
    for name, segment in segments.items():
        if name not in speakers:
            problems.append(f"{folder / 'utt2spk'}: no speaker for '{name}' of {source}. Add one.")
        elif segment:
            audio, start, end = segment
            speaker = composed(speakers[name][1])
            session = session_in_path(audio.path, speaker)
            utterances.append(
                Utterance(name, speaker, audio, start, end, session=session, sex=sexes.get(speaker))
            )
    return utterances


def read_kaldi_table(path: Path, problems: list[str]) -> KaldiTable:
    table: KaldiTable = {}
    for number, line in read_lines(path, problems):
        key, *rest = line.split(maxsplit=1)
        key = composed(key)
        place = f"{path}, line {number}"
        if key == "#":
            continue
        if not rest:
            problems.append(
                f"{place}: '{key[:200]}' is one field. Kaldi's lists have no title, and their "
                "fields are separated by spaces."
            )
        elif key in table:
            problems.append(f"{place}: '{key}' is listed twice. Keep one line.")
        else:
            table[key] = place, rest[0].strip()
    return table


def _recordings(path: Path, problems: list[str]) -> dict[str, AudioFile | None]:
    """None stands for a line whose problem is already reported."""
    table = read_kaldi_table(path, problems)
    sources = {}
    for name, (place, entry) in table.items():
        try:
            sources[name] = file_and_channel(entry)
        except SpkframeError as error:
            problems.append(f"{place}: {error}")
    paths = locate(path, [file for file, _ in sources.values()], problems)
    recordings: dict[str, AudioFile | None] = dict.fromkeys(table)
    for (name, (_, channel)), file in zip(sources.items(), paths, strict=True):
        recordings[name] = AudioFile(file, channel)
    return recordings


def _segments(
    path: Path, recordings: dict[str, AudioFile | None], problems: list[str]
) -> dict[str, Segment | None]:
    """None stands for a line whose problem, or whose recording's, is already reported."""
    segments: dict[str, Segment | None] = {}
    for name, (place, rest) in read_kaldi_table(path, problems).items():
        segments[name] = None
        recording, *times = composed(rest).split()
        has_channel = len(times) == 3 and re.fullmatch("[0-9]{1,2}", times[2])
        channel = int(times.pop()) if has_channel else None
        try:
            start, end = map(float, times)
        except ValueError:
            start = end = math.nan
        if not (0 <= start < math.inf and (start < end < math.inf or end == -1)):
            problems.append(
                f"{place}: write 'utterance recording start end', in seconds such as 1.5 and with "
                f"the start before the end, and perhaps a channel from 0; not '{rest[:200]}'."
            )
        elif recording not in recordings:
            problems.append(f"{place}: the recording '{recording}' is not in wav.scp. Add it.")
        elif audio := recordings[recording]:
            if channel and audio.channel is not None:
                problems.append(f"{place}: wav.scp leaves '{recording}' one channel, which is 0.")
                continue
            if channel is not None and audio.channel is None:
                audio = AudioFile(str(audio), channel)
            segments[name] = audio, start, None if end == -1 else end
    return segments


def read_sexes(path: Path, problems: list[str]) -> dict[str, Sex]:
    if not path.exists():
        return {}
    sexes = {}
    for speaker, (place, sex) in read_kaldi_table(path, problems).items():
        if sex.lower() in SEXES:
            sexes[speaker] = SEXES[sex.lower()]
        elif sex.lower() not in ("u", "unknown"):
            problems.append(f"{place}: write f or m, not '{sex[:100]}'.")
    return sexes


def session_in_path(path: Path, speaker: str) -> str | None:
    """The session, where a path ends SPEAKER/SESSION/FILE."""
    folders = path.parts[-3:-1]
    return folders[1] if len(folders) == 2 and composed(folders[0]) == speaker else None


def file_and_channel(entry: str) -> tuple[str, int | None]:
    """The path and the channel, from 0, of what follows a recording's name in `wav.scp`.

    A command is never run. The usual ones are read as the file that they name, and any option that
    is not known to leave the audio as it is gets refused.
    """
    if not entry.endswith("|"):
        is_quoted = len(entry) > 2 and entry[0] == entry[-1] and entry[0] in "\"'"
        return (entry[1:-1] if is_quoted else entry), None
    refusal = SpkframeError(
        f"'{entry[:200]}' is a command, and commands are never run. Only plain sph2pipe and flac "
        "lines are understood: for any other, convert the audio and list the files."
    )
    try:
        program, *words = shlex.split(entry[:-1])
    except ValueError:
        raise refusal from None
    program = PurePosixPath(program).name
    if program not in DECODING_OPTIONS or re.search(r"[|;&<>`$]", entry[:-1]):
        raise refusal
    files = []
    channel = None
    arguments = iter(words)
    for word in arguments:
        if program == "sph2pipe" and word[:2] in ("-c", "-f"):
            value = word[2:] or next(arguments, "")
            if word[:2] == "-c":
                if value not in ("1", "2"):
                    raise refusal
                channel = int(value) - 1
        elif not DECODING_OPTIONS[program].fullmatch(word):
            files.append(word)
    if len(files) != 1 or files[0][:1] in ("", "-"):
        raise refusal
    return files[0], channel
