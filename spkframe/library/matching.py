"""Whether two recordings have a voice in common."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe.corpora.bandwidth import band_of
from spkframe.data.decision import USUAL, Rate, Strictness, decide
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.library.inputs import AudioInput, as_recording
from spkframe.library.recognizer import Recognizer
from spkframe.library.results import Match
from spkframe.voices.hearing import hear
from spkframe.voices.judging import quality_notes
from spkframe.voices.pairs import closest_pair
from spkframe.voices.parts import Side
from spkframe.voices.several_voices import clips_by_voice, for_each_voice

SEVERAL_VOICES = Note("several_voices", "the closest of several voices")


def match(
    a: AudioInput,
    b: AudioInput,
    *,
    recognizer: Recognizer | None = None,
    false_accept: Rate | None = None,
) -> Match:
    """With nobody enrolled. Where several people speak, the two closest voices are judged.

    A library's `recognizer` brings its calibration. `false_accept` is the share of pairs of
    recordings with nobody in common that may match.
    """
    recognizer, strictness = recognizer or Recognizer(), Strictness.of(false_accept=false_accept)
    people = recognizer.people
    system = people.system
    if not system.is_calibrated:
        raise SpkframeError(
            f"The system '{system.about.name}' gives no likelihood ratios, so it cannot say "
            "whether two recordings match. Choose one that ends in a calibration."
        )

    def voices(audio: AudioInput) -> list[Side]:
        def side(clip: Clip) -> Side:
            return Side(clip, hear(system, clip, system.purpose_of_a_side))

        return for_each_voice(side, clips_by_voice(people, as_recording(audio), 1), 1)

    with local_workers(recognizer.jobs) as workers:
        in_a, in_b = workers.map(voices, [a, b], "Listening")
    pair = closest_pair(system, in_a, in_b)
    pairs = len(in_a) * len(in_b)
    (rule,) = people.rules([pair.scored_by])
    if strictness == USUAL:  # Only a rate is shared among the pairs of voices.
        strictness = Strictness(threshold=rule.threshold(1))
    decision = decide(np.array([pair.score]), [rule], strictness, candidates=pairs)

    notes: list[Note] = []
    for quality in (pair.first.voiceprint.quality, pair.second.voiceprint.quality):
        is_narrow = band_of(quality["bandwidth"]) == "narrow"
        notes += quality_notes(quality, is_narrow, system.first_choice.calibrator)
    if pairs > 1:
        notes.append(SEVERAL_VOICES)
    if decision.accepted and pair.part_note:
        notes.append(pair.part_note)
    is_overlap = pair.first.clip.is_overlap or pair.second.clip.is_overlap
    decision = replace(decision, notes=tuple(dict.fromkeys(notes)), is_overlap=is_overlap)
    return Match.of(decision, (_people_in(in_a), _people_in(in_b)), system.about.population)


def _people_in(sides: Sequence[Side]) -> int:
    return sum(not side.clip.is_overlap for side in sides)
