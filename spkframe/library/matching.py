"""Whether two recordings have a voice in common."""

from dataclasses import replace
from functools import partial

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe.corpora.bandwidth import band_of
from spkframe.data.decision import USUAL, Rate, Strictness, decide
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.execution.workers import local_workers
from spkframe.library.inputs import AudioInput, as_recording
from spkframe.library.recognizer import Recognizer
from spkframe.library.results import Match
from spkframe.voices.hearing import hear
from spkframe.voices.judging import quality_notes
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

    def voiceprints(audio: AudioInput) -> list[Voiceprint]:
        clips = clips_by_voice(people, as_recording(audio), 1)
        return for_each_voice(partial(hear, system, purpose="enroll"), clips, 1)

    with local_workers(recognizer.jobs) as workers:
        in_a, in_b = workers.map(voiceprints, [a, b], "Listening")
    comparison = system.compare_pairs([*in_a, *in_b], apart=True)
    ratios = comparison.complete()[: len(in_a), len(in_a) :]  # [voice of a, voice of b]
    first, second = divmod(int(ratios.argmax()), len(in_b))
    (rule,) = people.rules([comparison.scored_by(len(in_a) + second)[first]])
    if strictness == USUAL:  # Only a rate is shared among the pairs of voices.
        strictness = Strictness(threshold=rule.threshold(1))
    decision = decide(ratios[first, [second]], [rule], strictness, candidates=ratios.size)

    notes: list[Note] = []
    for quality in (in_a[first].quality, in_b[second].quality):
        is_narrow = band_of(quality["bandwidth"]) == "narrow"
        notes += quality_notes(quality, is_narrow, system.first_choice.calibrator)
    if ratios.size > 1:
        notes.append(SEVERAL_VOICES)
    decision = replace(decision, notes=tuple(dict.fromkeys(notes)))
    return Match.of(decision, (len(in_a), len(in_b)), system.about.population)
