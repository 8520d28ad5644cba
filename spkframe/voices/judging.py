"""Judging a voice: its scores against people, the decision, and notes on what limits that."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from spkframe._utils.errors import AudioError
from spkframe._utils.notes import Note
from spkframe.corpora.bandwidth import band_of
from spkframe.data.decision import USUAL, Band, Decision, Strictness, decide
from spkframe.data.frames import Quality
from spkframe.data.voiceprint import Purpose, Voiceprint
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.clip import Clip
from spkframe.engine.pipeline.fitted_system import Alternative
from spkframe.plugin.steps import ScoreNormalizer
from spkframe.voices.hearing import hear
from spkframe.voices.parts import kept_parts
from spkframe.voices.people import People, widest_band_of
from spkframe.voices.thresholds import MIN_SPEAKERS

Label = TypeVar("Label")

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
    people: People,
    clip: Clip,
    strictness: Strictness = USUAL,
    claimed: str | None = None,
    *,
    candidates: int | None = None,
    purpose: Purpose = "test",
) -> Decision:
    """Whether a clip of one voice is the closest of the people, or the one who is `claimed`.

    `candidates` is as for `decide`. Raises `AudioError` if the clip holds no speech, or the system
    cannot score it.
    """
    with local_workers(1):  # So that the last digits do not depend on the number of cores.
        voiceprint = hear(people.system, clip, purpose, people.pipelines_in_use)
        comparison = people.compare([voiceprint])
        if np.isnan(comparison.scores).any():
            raise clip.blamed(comparison.cause)
        scored_by = comparison.scored_by(0)
        parts = kept_parts(people.system, people.models_of, clip, voiceprint, scored_by)
    decision = decide(
        comparison.scores[:, 0],
        people.rules(scored_by),
        strictness,
        claimed=None if claimed is None else people.names.index(claimed),
        candidates=candidates,
        names=people.names,
    )

    name, alternative = decision.closest, scored_by[decision.row]
    band = compared_band(people, name, voiceprint, alternative)
    has_lost_band = band == "narrow" and people.about.band == "wide"
    notes = quality_notes(
        voiceprint.quality, has_lost_band, alternative.calibrator, len(people.names)
    )
    decision = replace(
        decision,
        quality=voiceprint.quality,
        band=band,
        notes=notes,
        parts=parts,
        is_overlap=clip.is_overlap,
    )
    if decision.threshold is None:
        return replace(decision, notes=(*notes, NO_THRESHOLD))
    if strictness.threshold is None and _bands_differ(people, name, voiceprint, alternative):
        # `identify` then shows no threshold, but the answer to a claim always has one.
        threshold = None if claimed is None else decision.threshold
        return replace(decision, threshold=threshold, accepted=False, notes=(*notes, OTHER_BAND))
    return decision


def unjudged(quality: Quality, *notes: Note) -> Decision:
    """The answer for speech that was compared with nobody."""
    band = band_of(quality["bandwidth"])
    return Decision(
        np.empty(0),
        quality=quality,
        band=band,
        notes=(*quality_notes(quality, band == "narrow"), *notes),
    )


def judge_if_possible(
    people: People | None, clip: Clip | None, strictness: Strictness
) -> Decision | None:
    """None if there is nobody to compare with, or too little of the voice.

    The clip is taken whole, since the name goes to all of it, such as all of a voice's turns.
    """
    if people and people.names and clip:
        with suppress(AudioError):
            return judge(people, clip, strictness, purpose="whole test")
    return None


def best_for_each_name(decisions: Mapping[Label, Decision | None]) -> dict[Label, str]:
    """The names of one recording's voices. Of two voices that get one name, the closer has it."""
    named = {label: d for label, d in decisions.items() if d is not None and d.accepted}
    worst_first = sorted(named, key=lambda label: named[label].score)
    best = {named[label].closest: label for label in worst_first}
    return {label: name for name, label in best.items()}


def quality_notes(
    quality: Quality, is_narrow: bool, calibrator: ScoreNormalizer | None = None, speakers: int = 1
) -> tuple[Note, ...]:
    """What weakens an answer about speech of this quality, which `is_narrow` in its band."""
    is_present = {
        "little speech": quality["seconds"] < LITTLE_SECONDS,
        "narrow band": is_narrow,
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
    bands += _speakers_bands(people, people.names if scored_by.rescores_everyone else [name])
    return "narrow" if "narrow" in bands else "wide"


def _channels_band(test: Voiceprint, scored_by: Alternative) -> Band:
    for pipeline in scored_by.pipelines:
        with suppress(AudioError):
            if band_of(test.frames(pipeline.name).channels.band[1]) == "wide":
                return "wide"
    return "narrow"


def _bands_differ(people: People, name: str, test: Voiceprint, scored_by: Alternative) -> bool:
    """Whether a system that does not match bandwidths has compared wide speech with narrow."""
    if people.about.band == "narrow" or scored_by.handles_mixed_bandwidth:
        return False
    if band_of(test.quality["bandwidth"]) == "wide":
        return "narrow" in _speakers_bands(people, [name])
    # A narrow test resembles the narrow speakers by its band alone, so any wide one has no chance.
    return "wide" in _speakers_bands(people, people.names)


def _speakers_bands(people: People, names: Sequence[str]) -> list[Band]:
    return [widest_band_of(people.voiceprints[name], people.about) for name in names]
