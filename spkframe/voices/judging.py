"""Judging a voice: its scores against people, the decision, and notes on what limits that."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.notes import Note
from spkframe.corpora.bandwidth import band_of
from spkframe.data.decision import USUAL, Band, Decision, Strictness, decide
from spkframe.data.frames import Quality
from spkframe.data.recording import Recording
from spkframe.data.voiceprint import Voiceprint
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.fitted_system import Alternative
from spkframe.plugin.steps import ScoreNormalizer
from spkframe.voices.hearing import clip_of, groupings, hear
from spkframe.voices.people import People, widest_band_of
from spkframe.voices.several_voices import can_choose_grouping, chosen_grouping
from spkframe.voices.thresholds import MIN_SPEAKERS

LITTLE_SECONDS = 1.5
NOISY_DB = 15
CLIPPED_SHARE = 0.01

NOT_SCORED = Note("not_scored", "the system cannot score it")
OTHER_BAND = Note("other_band", "cannot tell: this system does not match bandwidths")
NO_THRESHOLD = Note(
    "no_threshold",
    "cannot tell: an uncalibrated system needs {speakers} speakers or --threshold",
    speakers=MIN_SPEAKERS,
)


def judge(
    people: People, clip: Clip, asked: Strictness = USUAL, claimed: str | None = None
) -> Decision:
    """Whether a clip of one voice is the closest of the people, or the one who is `claimed`.

    Raises `AudioError` if it holds no speech, or the system cannot score it.
    """
    voiceprint = hear(people.system, clip, "test")
    try:
        with local_workers(1):  # So that the last digits do not depend on the number of cores.
            comparison = people.compare([voiceprint])
        scores, scored_by = comparison.complete()[:, 0], comparison.scored_by(0)
    except AudioError as error:
        raise clip.blamed(error) from None
    row = None if claimed is None else people.names.index(claimed)
    decision = decide(scores, people.rules(scored_by), asked, claimed=row)

    name, alternative = people.names[decision.row], scored_by[decision.row]
    band = compared_band(people, name, voiceprint, alternative)
    # In a library that has only the narrow band, that limits no answer more than another.
    noted_band = band if people.about.band == "wide" else "wide"
    notes = limits(voiceprint.quality, noted_band, alternative.calibrator, len(people.names))
    decision = replace(
        decision, names=people.names, quality=voiceprint.quality, band=band, notes=notes
    )
    if decision.threshold is None:
        return replace(decision, notes=(*notes, NO_THRESHOLD))
    if asked.threshold is None and _bands_differ(people, name, voiceprint, alternative):
        threshold = None if claimed is None else decision.threshold
        return replace(decision, threshold=threshold, is_withheld=True, notes=(*notes, OTHER_BAND))
    return decision


def unjudged(quality: Quality, *notes: Note) -> Decision:
    """The answer for speech that was compared with nobody."""
    band = band_of(quality["bandwidth"])
    return Decision(np.empty(0), quality=quality, band=band, notes=(*limits(quality, band), *notes))


def voices_to_judge(people: People, recording: Recording, jobs: int | None) -> list[Clip]:
    """A test as the people's system takes it: whole, or as a clip for each voice."""
    system = people.system
    if system.steps.voices == "one":
        return [clip_of(recording)]
    with_finer = can_choose_grouping(system.steps, len(people.names))
    choices = groupings(system, recording, jobs, with_finer=with_finer)
    if len(choices) == 1:
        return choices[0]
    scores = [
        people.compare([system.voiceprint(clip, "test") for clip in clips]).scores
        for clips in choices
    ]
    return choices[chosen_grouping(system.steps, scores)]


def limits(
    quality: Quality, band: Band, calibrator: ScoreNormalizer | None = None, speakers: int = 1
) -> tuple[Note, ...]:
    """What weakens an answer about speech of this quality, compared on this band."""
    is_present = {
        "little speech": quality["seconds"] < LITTLE_SECONDS,
        "narrow band": band == "narrow",
        "noise": quality["snr"] < NOISY_DB,
        "clipping": quality["clipping"] > CLIPPED_SHARE,
    }
    reasons = [reason for reason, present in is_present.items() if present]
    if calibrator is not None:
        reasons += calibrator.doubts(speakers, quality)
    return tuple(
        Note("weak_speech", "{reason}", reason=reason) for reason in dict.fromkeys(reasons)
    )


def compared_band(people: People, name: str, test: Voiceprint, scored_by: Alternative) -> Band:
    """It is wide only if the test, the system's channels and the person all are."""
    bands = [band_of(test.quality["bandwidth"]), _channels_band(test, scored_by)]
    bands += _speakers_bands(people, people.names if scored_by.moves_everyone else [name])
    return "narrow" if "narrow" in bands else "wide"


def _channels_band(test: Voiceprint, scored_by: Alternative) -> Band:
    for pipeline in scored_by.pipelines:
        with suppress(AudioError):
            if band_of(test.frames(pipeline.name).channels.band[1]) == "wide":
                return "wide"
    return "narrow"


def _bands_differ(people: People, name: str, test: Voiceprint, scored_by: Alternative) -> bool:
    """Whether a system that does not match bandwidths has compared wide speech with narrow."""
    if people.about.band == "narrow" or scored_by.matches_bands:
        return False
    if band_of(test.quality["bandwidth"]) == "wide":
        return "narrow" in _speakers_bands(people, [name])
    # A narrow test resembles the narrow speakers by its band alone, so any wide one has no chance.
    return "wide" in _speakers_bands(people, people.names)


def _speakers_bands(people: People, names: Sequence[str]) -> list[Band]:
    return [widest_band_of(people.voiceprints[name], people.about) for name in names]
