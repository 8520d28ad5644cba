"""Where a selector scores someone on just a part of a clip: which part, and whose it is.

A part is [interval, 2], in seconds of the recording.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from spkframe.data.arrays import Floats
from spkframe.data.intervals import merged, shared
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.fitted_system import Alternative, FittedSystem
from spkframe.engine.pipeline.scoring import Models
from spkframe.voices.hearing import speech_takes

LONG_PAUSE_SECONDS = 1.0
"""A shorter pause within a part counts as that part's."""
OVERHANG_SECONDS = 0.5
"""A part's last window may reach so far into the speech beyond a pause."""


@dataclass(frozen=True, eq=False)
class Side:
    """A voice that is compared with another, and may be both a model and a test."""

    clip: Clip
    voiceprint: Voiceprint


@dataclass(frozen=True, eq=False)
class PartMatch:
    score: float
    part: Floats


def kept_parts(
    system: FittedSystem,
    models: Callable[[str], Models],
    clip: Clip,
    test: Voiceprint,
    scored_by: Sequence[Alternative],
) -> dict[int, Floats]:
    """For each model that was scored on just a part of the clip, by row, that part's times.

    `models` gives a pipeline's by name, and `scored_by` is [model].
    """
    parts: dict[int, Floats] = {}
    for alternative in set(scored_by):
        for pipeline in alternative.pipelines:
            if not pipeline.gives_windows:
                continue
            for row, part in pipeline.kept_parts(models(pipeline.name).gallery, test).items():
                if scored_by[row] is alternative:
                    parts[row] = merged(np.concatenate([parts.get(row, part), part]))
    if not parts:
        return {}
    turns = turns_in(system, clip)
    return {row: spoken(clip.in_recording(part), turns) for row, part in parts.items()}


def turns_in(system: FittedSystem, clip: Clip) -> Floats | None:
    """[interval, 2] s: the clip without its long pauses. None if the system has no detector."""
    if system.detector is None:
        return None
    takes = speech_takes(clip, system.detector)
    speech = [take.audio.speech + take.offset for take in takes if take.audio.speech is not None]
    return merged(clip.in_recording(np.concatenate(speech)), LONG_PAUSE_SECONDS)


def spoken(part: Floats, turns: Floats | None) -> Floats:
    """The part within the `turns`. A window of speech may have a long pause inside it."""
    if turns is None:
        return part
    pieces = shared(part, turns)
    long_pieces = pieces[np.diff(pieces)[:, 0] > OVERHANG_SECONDS]
    return long_pieces if len(long_pieces) else part


def part_matches(
    system: FittedSystem,
    voices: Sequence[Voiceprint],
    side: Side,
    scored_by: Sequence[Alternative],
) -> dict[int, PartMatch]:
    """For each of the `voices` whose model keeps just a part of the side's clip, by place.

    No score depends on the other voices. `scored_by` [voice] compared each with the whole clip.
    """
    test = side.voiceprint
    speakers = {row: [system.joined_as_test([voice])] for row, voice in enumerate(voices)}
    models = cache(lambda name: system.pipelines[name].models(speakers))
    return {
        row: PartMatch(float(system.compare_directly([speakers[row]], [test]).scores[0, 0]), part)
        for row, part in kept_parts(system, models, side.clip, test, scored_by).items()
    }
