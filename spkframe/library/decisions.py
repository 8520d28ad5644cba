"""From a recording to a library's answer: its speech, its voices, and who each of them is."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe.corpora.bandwidth import Band, band_of
from spkframe.data.arrays import Floats, Ints
from spkframe.data.frames import Quality, pooled_quality
from spkframe.data.recording import Recording
from spkframe.engine.execution.workers import local_workers
from spkframe.engine.pipeline.diarization.closest_voice import (
    can_choose_grouping,
    chosen_grouping,
    closest_voice,
)
from spkframe.engine.pipeline.diarization.diarizer import SHORTEST_SPLIT_SECONDS
from spkframe.engine.pipeline.speech import Clip, FramesOnDemand
from spkframe.engine.pipeline.takes import Take
from spkframe.library.contents import Contents
from spkframe.library.inputs import clip_of
from spkframe.library.results import Identification, Verification, VoiceFound
from spkframe.library.thresholds import MIN_SPEAKERS, Strictness, lead
from spkframe.plugin.diarization import Clusterer
from spkframe.plugin.registry import usual_detector
from spkframe.plugin.steps import SpeechDetector
from spkframe.plugin.system import Pipeline, System, alternatives, pipelines

T = TypeVar("T")

LITTLE_SECONDS = 1.5
NOISY_DB = 15
CLIPPED_SHARE = 0.01
ENROLLED_PRIOR = 0.5
"""That a voice is not a stranger's. Only the stated probabilities use it, and no decision."""
NO_THRESHOLD = f"cannot tell: an uncalibrated system needs {MIN_SPEAKERS} speakers or --threshold"
OTHER_BAND = "cannot tell: this system does not match bandwidths"


def probability(ratios: Floats | Sequence[float], prior: float = ENROLLED_PRIOR) -> float:
    """That a voice is the best of some people. Each has `prior`, and a stranger has the rest."""
    weights = np.asarray(ratios, float) + np.log(prior / (1 - prior * len(ratios)))
    return float(np.exp(weights.max() - np.logaddexp.reduce([0.0, *weights])))


def own_detector(system: System) -> SpeechDetector | None:
    return next((step for step in system.steps if isinstance(step, SpeechDetector)), None)


def speech_takes(system: System | None, clip: Clip, rate: int = Pipeline.sample_rate) -> list[Take]:
    """The takes that hold speech, with that marked. Raises `AudioError` if there are none."""
    detector = (system and own_detector(system)) or usual_detector()
    takes, cause = [], None
    for take in clip.takes(rate):
        try:
            takes.append(replace(take, audio=detector.apply(take.audio, np.random.default_rng(0))))
        except AudioError as error:
            cause = error
    if not takes:
        raise clip.blamed(cause)
    return takes


def speech_quality(system: System | None, clip: Clip) -> Quality:
    """Raises `AudioError` if the clip holds no speech."""
    quality = pooled_quality([take.audio.quality for take in speech_takes(system, clip)])
    return {name: float(value) for name, value in quality.items()}


def quality_notes(quality: Quality, band: Band) -> list[str]:
    """What weakens an answer about speech of this quality, compared on this band."""
    found = {
        "little speech": quality["seconds"] < LITTLE_SECONDS,
        "narrow band": band == "narrow",
        "noise": quality["snr"] < NOISY_DB,
        "clipping": quality["clipping"] > CLIPPED_SHARE,
    }
    return [name for name, present in found.items() if present]


@dataclass(frozen=True, eq=False)
class ScoredVoice:
    """One voice of a recording, scored against every enrolled speaker."""

    contents: Contents
    scores: Floats
    """[speaker] the system's own."""
    parts: Ints
    """[speaker] which of the system's alternatives gave each."""
    quality: Quality
    narrow_parts: frozenset[int]
    """Those of `parts` whose channels are narrow-band."""

    @cached_property
    def names(self) -> list[str]:
        return list(self.contents.recordings)

    @cached_property
    def decision_scores(self) -> Floats:
        """[speaker] what is compared with a threshold."""
        return self.scores if self.contents.calibrated else lead(self.scores[:, None])[:, 0]

    def identified(self, asked: Strictness) -> VoiceFound:
        row = int(self.scores.argmax())
        notes, threshold = self._notes(row), asked.threshold
        if threshold is None:
            own = self.contents.threshold_for(self.parts[row], asked.false_accept, verifying=False)
            if own is None:
                notes.append(NO_THRESHOLD)
            elif self._bands_differ(row):
                notes.append(OTHER_BAND)
            else:
                threshold = own
        closest, score = self.names[row], float(self.decision_scores[row])
        speaker = closest if threshold is not None and score > threshold else None
        seconds = round(self.quality["seconds"], 2)
        found = VoiceFound(
            speaker, seconds, score, closest, threshold, self.band(row), tuple(notes)
        )
        if not self.contents.calibrated:
            return found
        prior = ENROLLED_PRIOR / len(self.names)
        return replace(found, probability=probability(self.scores, prior), prior=prior)

    def verification(self, name: str, asked: Strictness) -> Verification:
        row = self.names.index(name)
        score, notes = float(self.decision_scores[row]), self._notes(row)
        if (threshold := asked.threshold) is None:
            own = self.contents.threshold_for(self.parts[row], asked.false_accept, verifying=True)
            if own is None:
                raise SpkframeError(
                    "There is no threshold to verify with. The library's system is not calibrated, "
                    "so one can only come from enrolled speakers used as impostors, and that "
                    f"takes at least {MIN_SPEAKERS}. Enrol more, or give --threshold."
                )
            threshold = own
            notes += [OTHER_BAND] * self._bands_differ(row)
        found = Verification(
            name,
            score > threshold and OTHER_BAND not in notes,
            score if self.contents.calibrated else None,
            score,
            threshold,
            self.band(row),
            round(self.quality["seconds"], 2),
            tuple(notes),
        )
        if not self.contents.calibrated:
            return found
        return replace(found, probability=probability([score]), prior=ENROLLED_PRIOR)

    def band(self, row: int) -> Band:
        """On which this speaker was compared."""
        contents, part = self.contents, self.parts[row]
        if part in self.narrow_parts or band_of(self.quality["bandwidth"]) == "narrow":
            return "narrow"
        # Without a calibration, one speaker who needs a later alternative moves all of them to it.
        together = self.names if part and not contents.calibrated else [self.names[row]]
        return "narrow" if "narrow" in map(contents.band_of, together) else "wide"

    def _bands_differ(self, row: int) -> bool:
        """Whether the test and a speaker differ in bandwidth, so that the scores cannot be trusted.

        A system that falls back is taken to match the bands if it did so on this trial, or if it
        is calibrated for whatever each of its alternatives accepts.
        """
        contents = self.contents
        falls_back = len(alternatives(contents.system)) > 1
        if contents.band == "narrow" or self.parts[row] or (falls_back and contents.calibrated):
            return False
        if band_of(self.quality["bandwidth"]) == "wide":
            return contents.band_of(self.names[row]) == "narrow"
        return "wide" in map(contents.band_of, self.names)

    def _notes(self, row: int) -> list[str]:
        step = self.contents.calibrator_of(self.parts[row])
        doubts = step.doubts(len(self.names), self.quality) if step else []
        band = self.band(row) if self.contents.band == "wide" else "wide"
        return list(dict.fromkeys([*quality_notes(self.quality, band), *doubts]))


def score_voice(contents: Contents, clip: Clip) -> ScoredVoice:
    """Raises `AudioError` if the clip holds no speech, or the system cannot score it."""
    quality, test = speech_quality(contents.system, clip), contents.enrolled.test(clip.frames)
    try:
        with local_workers(1):  # So that the last digits do not depend on the number of cores.
            scored = contents.enrolled.scores([test])
        scores = scored.complete()[:, 0]
    except AudioError as error:
        raise clip.blamed(error) from None
    if scored.part is None:
        return ScoredVoice(contents, scores, np.zeros(len(scores), int), quality, frozenset())
    parts = scored.part[:, 0]
    narrow = frozenset(part for part in set(parts.tolist()) if _is_narrow(contents, part, test))
    return ScoredVoice(contents, scores, parts, quality, narrow)


def _is_narrow(contents: Contents, part: int, test: FramesOnDemand) -> bool:
    """Whether one of the system's alternatives scored the test on narrow-band channels only."""
    for pipeline in pipelines(alternatives(contents.system)[part]):
        with suppress(AudioError):
            if band_of(test(contents.enrolled.number(pipeline)).channels.band[1]) == "wide":
                return False
    return True


def clips_by_voice(
    contents: Contents, recording: Recording, jobs: int | None, clusterer: Clusterer | None = None
) -> list[Clip]:
    """A clip for each person, whoever speaks most first. One voice gives the whole recording.

    `clusterer` takes the place of the system's.
    """
    return _groupings(contents, recording, jobs, clusterer=clusterer)[0]


def scored_clips(contents: Contents, recording: Recording, jobs: int | None) -> list[Clip]:
    """A test as its system takes it: whole, or as a clip for each voice."""
    system, enrolled = contents.system, contents.enrolled
    if system.voices == "one":
        return [clip_of(recording)]
    with_finer = can_choose_grouping(system, len(contents.recordings))
    groupings = _groupings(contents, recording, jobs, with_finer=with_finer)
    if len(groupings) == 1:
        return groupings[0]
    tests = [[enrolled.test(clip.frames) for clip in clips] for clips in groupings]
    return groupings[
        chosen_grouping(system, [enrolled.scores(voices).scores.values for voices in tests])
    ]


def _groupings(
    contents: Contents,
    recording: Recording,
    jobs: int | None,
    *,
    clusterer: Clusterer | None = None,
    with_finer: bool = False,
) -> list[list[Clip]]:
    """As `Diarizer.distinct_voices`, with a clip for each voice."""
    if recording.info.seconds < SHORTEST_SPLIT_SECONDS:
        return [[clip_of(recording)]]
    splitter = replace(contents.splitter, clusterer=clusterer) if clusterer else contents.splitter
    with local_workers(jobs) as workers:
        groupings = splitter.distinct_voices(recording, workers, with_finer=with_finer)
    return [[clip_of(recording, intervals) for intervals in voices] for voices in groupings]


def each_voice(work: Callable[[Clip], T], clips: Sequence[Clip], jobs: int | None) -> list[T]:
    """`work` on each voice. One that it cannot use is left out, unless that is the main voice."""

    def attempt(clip: Clip) -> T | None:
        try:
            return work(clip)
        except AudioError as error:
            if clip is clips[0]:
                raise clip.blamed(error) from None
            return None

    with local_workers(jobs) as workers:
        return [each for each in workers.map(attempt, clips, "") if each is not None]


def score_voices(contents: Contents, recording: Recording, jobs: int | None) -> list[ScoredVoice]:
    """Each voice that can be scored."""
    clips = scored_clips(contents, recording, jobs)
    if len(clips) == 1:
        return [score_voice(contents, clips[0])]
    return each_voice(partial(score_voice, contents), clips, jobs)


def _people(found: Sequence[ScoredVoice], asked: Strictness) -> list[VoiceFound]:
    """Whoever speaks most comes first. Voices that get one name are one person."""
    people: dict[str | int, VoiceFound] = {}
    for number, voice in enumerate(each.identified(asked) for each in found):
        person = number if voice.speaker is None else voice.speaker
        if (first := people.setdefault(person, voice)) is not voice:
            people[person] = replace(first, seconds=round(first.seconds + voice.seconds, 2))
    count = (f"{len(people)} voices",) * (len(people) > 1)
    ranked = sorted(people.values(), key=lambda each: -each.seconds)
    return [replace(each, notes=each.notes + count) for each in ranked]


def identification(found: Sequence[ScoredVoice], asked: Strictness) -> Identification:
    people = _people(found, asked)
    closest = closest_voice(np.column_stack([voice.scores for voice in found]), [len(found)])[:, 0]
    scores = zip(found[0].names, closest.tolist(), strict=True)
    return Identification(
        **vars(people[0]),
        scores=dict(sorted(scores, key=lambda each: -each[1])),
        calibrated=found[0].contents.calibrated,
        speakers=tuple(people),
    )


def nobody_enrolled(clip: Clip) -> Identification:
    """An empty library's answer. Raises `AudioError` if the clip holds no speech."""
    return unscored(speech_quality(None, clip))


def unscored(quality: Quality, notes: Sequence[str] = ()) -> Identification:
    """The answer for speech that was compared with nobody."""
    band, seconds = band_of(quality["bandwidth"]), round(float(quality["seconds"]), 2)
    voice = VoiceFound(None, seconds, 0.0, "", None, band, (*quality_notes(quality, band), *notes))
    return Identification(**vars(voice), scores={}, calibrated=False, speakers=(voice,))


def verification(found: Sequence[ScoredVoice], name: str, asked: Strictness) -> Verification:
    answers = [voice.verification(name, asked) for voice in found]
    best = max(answers, key=lambda each: (each.accepted, each.score))
    people = len(_people(found, Strictness()))
    notes = (f"the best of {people} voices",) * (people > 1)
    return replace(best, notes=best.notes + notes, voices=people)
