"""Each person's speech as audio files, laid out as a corpus: person/recording/times.wav."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import soundfile

from spkframe._utils.errors import SpkframeError
from spkframe._utils.files import OWNER_ONLY_FOLDER, check_can_be_folder, distinct_file_names
from spkframe._utils.notes import Note, tell
from spkframe._utils.outputs import Output
from spkframe._utils.text import counted, listed
from spkframe.audio import walk
from spkframe.conversations.timeline import Timeline
from spkframe.conversations.turn_files import file_names
from spkframe.data.arrays import Floats
from spkframe.data.intervals import without
from spkframe.data.recording import Recording, Turn
from spkframe.data.turns import times_by_speaker, times_of
from spkframe.voices.sources import on_channel

SHORTEST_SECONDS = 1
"""A shorter clip may hold too little speech to enrol or to test."""
KIND = "a clip"


def save_clips(timelines: Sequence[Timeline], folder: Path) -> list[Path]:
    """Nothing is written if any audio is missing or changed, or if any clip may not be replaced."""
    check_can_be_folder(folder, "--clips")
    timelines = [timeline for timeline in timelines if timeline.turns]
    for timeline in timelines:
        timeline.check_audio()
    speakers = list(dict.fromkeys(turn.speaker for timeline in timelines for turn in timeline))
    by_side = _planned_clips(timelines, speakers, folder)
    paths = [path for clips in by_side.values() for path in clips]
    if not paths:
        raise SpkframeError(f"nobody speaks alone for {SHORTEST_SECONDS} s, so no clips.", folder)
    rates = {side: side.info.rate for side in by_side}
    for path in paths:
        check_can_be_folder(path.parent, "--clips")
        if path.parent.exists():
            Output(path, KIND).check()
    for side, clips in by_side.items():
        parts = side.read([(turn.start, turn.end) for turn in clips.values()], rates[side])
        for path, samples in zip(clips, parts, strict=True):
            # One at a time, since `mkdir` gives its mode to the last folder alone.
            for level in (folder, path.parent.parent, path.parent):
                level.mkdir(OWNER_ONLY_FOLDER, parents=True, exist_ok=True)
            Output(path, KIND, holds_voices=True).write(_wav(samples, rates[side]))
    with_clips = {turn.speaker for clips in by_side.values() for turn in clips.values()}
    if left_out := [f"'{name}'" for name in speakers if name not in with_clips]:
        wording = "Note: {speakers} never spoke alone for {seconds} s, and got no clips."
        tell(Note("no_clips", wording, speakers=listed(left_out), seconds=SHORTEST_SECONDS))
    if others := sorted(set(walk(folder).audio) - set(paths)):
        wording = (
            "Note: {folder} also holds {count}, such as {example}. Delete any that were cut "
            "before a correction."
        )
        count = counted(len(others), "other recording")
        tell(Note("other_clips", wording, folder=folder, count=count, example=others[0]))
    return paths


def _planned_clips(
    timelines: Sequence[Timeline], speakers: Sequence[str], folder: Path
) -> dict[Recording, dict[Path, Turn]]:
    """For each recording, or side of a call: its clips' paths, and the time that each holds."""
    people = dict(zip(speakers, distinct_file_names(speakers), strict=True))
    sessions = file_names([timeline.recording for timeline in timelines])
    by_side: dict[Recording, dict[Path, Turn]] = defaultdict(dict)
    for timeline, session in zip(timelines, sessions, strict=True):
        for turn in sorted(stretches_alone(timeline), key=lambda turn: turn.start):
            if round(turn.end - turn.start, 3) < SHORTEST_SECONDS:
                continue
            side = timeline.recording
            name = f"{turn.start:08.2f}-{turn.end:08.2f}"
            if turn.channel is not None:
                side = on_channel(side, turn.channel)
                name += f"-{turn.channel + 1}"
            by_side[side][folder / people[turn.speaker] / session / f"{name}.wav"] = turn
    return by_side


def _wav(samples: Floats, rate: int) -> bytes:
    """In memory, since soundfile cannot pass on the error of a file, such as a full disk."""
    output = io.BytesIO()
    soundfile.write(output, samples.clip(-1, 1), rate, "PCM_16", format="WAV")
    return output.getvalue()


def stretches_alone(timeline: Timeline) -> Iterator[Turn]:
    """The stretches that are not withheld, and that nobody else overlaps on the same channel."""
    seconds = timeline.recording.info.seconds
    everyone = [*timeline.turns, *timeline.left_out]
    for (name, channel), talk in times_by_speaker(timeline).items():
        heard = [turn for turn in everyone if channel is None or turn.channel in (None, channel)]
        others = times_of(turn for turn in heard if turn.speaker != name)
        alone = without(without(talk.clip(0, seconds), others), timeline.withheld)
        for start, end in alone.tolist():
            yield Turn(start, end, name, channel=channel)
