"""Fits a library's decisions to labelled recordings, and keeps the fit if it is better."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe._utils.notes import Note
from spkframe.data.arrays import Ints
from spkframe.data.corpus import Corpus, Utterance
from spkframe.data.results import Experiment, Result
from spkframe.data.scores import Scores
from spkframe.data.trials import Trials
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.channels import widest_band
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.engine.pipeline.libraries import Normalizers, divided
from spkframe.library.calibration.fitting import (
    FEWEST_SPEAKERS,
    LabelledScores,
    Outcomes,
    Performance,
)
from spkframe.library.calibration.speech import LabelledSpeech
from spkframe.plugin.system import Fusion, System, pipelines, with_original_calibration
from spkframe.runs.given import few
from spkframe.voices.people import People

ADVISED_SPEAKERS = 10
USELESS_CLLR = 0.95
"""Ratios that say nothing cost 1."""
LEFT_OUT = Note("held_out", "Each speaker's tests were scored by a fit that left that speaker out.")
USELESS = Note("useless", "The scores hardly tell these speakers apart. Check the corpus's labels.")


@dataclass(frozen=True, eq=False)
class Calibration:
    """What `Library.calibrate` found. `after` is measured on speakers left out of the fit."""

    population: str
    speakers: int
    tests: int
    before: Performance
    after: Performance
    stored: bool
    """False if the fit was no better, so that the library is as it was."""
    notes: tuple[str, ...]
    errors: tuple[str, ...]
    """Of the recordings that could not be used."""
    experiment: Experiment
    """The scores before and after, for a `Report`."""


def calibrated(
    people: People, speech: LabelledSpeech, corpus: Corpus, workers: Workers
) -> tuple[People, Calibration]:
    """The people change only if the fit is better on speakers who were left out of it."""
    labelled, failures = People(people.system).with_voiceprints(speech.enrolments, workers)
    errors = speech.errors + [
        f"'{name}' could not be enrolled: {why}" for name, why in failures.items()
    ]
    tests = list(speech.tests)
    numbers = {name: row for row, name in enumerate(labelled.names)}
    speaker = np.array([numbers.setdefault(test.speaker, len(numbers)) for test in tests], int)
    target = np.arange(len(labelled.names))[:, None] == speaker
    speakers = int(target.any(axis=1).sum())
    parts = _labelled_scores(labelled, speech, speaker) if speakers >= FEWEST_SPEAKERS else []
    if not any(part.can_fit for part in parts):
        raise _too_few(errors)

    outcomes = {"before": Outcomes(target), "after": Outcomes(target)}
    for part in parts:
        part.measure(outcomes["before"], outcomes["after"])
    before, after = outcomes["before"].performance(), outcomes["after"].performance()
    is_better = sum(astuple(after)) < sum(astuple(before)) and after.cllr <= USELESS_CLLR

    notes = [*speech.notes, *_notes_on_fit(people.system.definition, parts, speakers, after)]
    if is_better:
        refitted = [part.fitted(part.used) for part in parts]
        people = with_calibration(
            people, _with_last_steps(people.system.definition, refitted), corpus.name
        )
    return people, Calibration(
        population=corpus.name,
        speakers=speakers,
        tests=len(tests),
        before=before,
        after=after,
        stored=is_better,
        notes=tuple(map(str, notes)),
        errors=tuple(errors),
        experiment=_experiment(corpus, labelled.names, tests, outcomes, [LEFT_OUT, *notes]),
    )


def with_calibration(people: People, steps: System, population: str) -> People:
    """`steps` differ only in their calibration, so the people's models still hold."""
    about = replace(people.about, population=population)
    return replace(people, system=replace(people.system, definition=steps, about=about))


def _labelled_scores(
    labelled: People, speech: LabelledSpeech, speaker: Ints
) -> list[LabelledScores]:
    """For each of the system's calibrations."""
    steps, tests = labelled.system.definition, list(speech.tests.values())
    originals = _calibrated_parts(with_original_calibration(steps))
    parts, unscored = [], np.ones((len(labelled.names), len(tests)), bool)
    for part, original in zip(_calibrated_parts(steps), originals, strict=True):
        first, current = divided(part)
        try:
            scores = labelled.system.compare(labelled.models_of, tests, part, len(first)).full
        except TooFewModels:  # Such as the wide band, if every enrolment is a call.
            scores = Scores.matrix(np.full(unscored.shape, np.nan))
        used = unscored & np.isfinite(scores.values)
        parts.append(LabelledScores(scores, used, speaker, current, divided(original)[1]))
        unscored = unscored & ~used
    return parts


def _calibrated_parts(system: System) -> Sequence[System]:
    """A system has one calibration of its own, or else one in each alternative."""
    return system.parts if isinstance(system, Fusion) and not system.normalizers else (system,)


def _with_last_steps(system: System, last_steps: Sequence[Normalizers]) -> System:
    """With other last normalizers in each of its calibrated parts."""
    parts = tuple(
        replace(part, normalizers=divided(part)[0] + last)
        for part, last in zip(_calibrated_parts(system), last_steps, strict=True)
    )
    if isinstance(system, Fusion) and not system.normalizers:
        return replace(system, parts=parts)
    return parts[0]


def _notes_on_fit(
    system: System, parts: Sequence[LabelledScores], speakers: int, after: Performance
) -> list[Note]:
    wording = (
        "Comparisons on the {band} band keep their calibration, as the corpus has too little of "
        "such speech."
    )
    notes = [
        Note("band_not_fitted", wording, band=widest_band(pipelines(steps)[0]))
        for steps, part in zip(_calibrated_parts(system), parts, strict=True)
        if not part.can_fit
    ]
    if speakers < ADVISED_SPEAKERS:
        wording = "With {speakers} speakers the fit is cautious, and its figures are rough."
        notes.append(Note("few_speakers", wording, speakers=speakers))
    if after.cllr > USELESS_CLLR:
        notes.append(USELESS)
    return notes


def _experiment(
    corpus: Corpus,
    names: Sequence[str],
    tests: Sequence[Utterance],
    outcomes: dict[str, Outcomes],
    notes: Sequence[Note],
) -> Experiment:
    test_names, speakers = [test.name for test in tests], [test.speaker for test in tests]
    trials = Trials.every_pair(names, test_names, names, speakers)
    trials = replace(trials, sexes={test.speaker: test.sex for test in tests if test.sex})
    results = tuple(
        Result(
            stage,
            "default",
            trials,
            ratios.trial_ratios.astype(np.float32),
            0.0,
            stage,
            calibrated=True,
        )
        for stage, ratios in outcomes.items()
    )
    return Experiment("Calibration", corpus.name, results, corpus.synthetic, tuple(map(str, notes)))


def _too_few(errors: Sequence[str]) -> SpkframeError:
    unusable = f" Some could not be used: {few(errors, 3)}" if errors else ""
    return SpkframeError(
        f"Calibrating needs at least {FEWEST_SPEAKERS} speakers, and better {ADVISED_SPEAKERS} or "
        "more, who each have two different recordings of one bandwidth, or one besides those "
        f"enrolled. Add some to the corpus.{unusable}"
    )
