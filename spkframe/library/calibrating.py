"""Fits a library's decisions to labelled recordings, and measures that on speakers left out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

import numpy as np

from spkframe._utils.errors import AudioError, SpkframeError
from spkframe._utils.text import counted
from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.data.corpus import Corpus, Span, Split, Utterance
from spkframe.data.results import Experiment, Result
from spkframe.data.scores import Cohort, Scores
from spkframe.data.trials import Trials
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.enrolled import FramesByPipeline
from spkframe.engine.pipeline.gallery import TooFewModels
from spkframe.engine.pipeline.normalization import normalize, without_failures
from spkframe.library.contents import Contents, Provenance, StoredRecording, spans_digest
from spkframe.library.inputs import clip_of
from spkframe.lists import composed
from spkframe.metrics import cllr
from spkframe.plugin.recalibration import LibraryTrials, Recalibration
from spkframe.plugin.registry import registry
from spkframe.plugin.steps import ScoreNormalizer
from spkframe.plugin.system import Fusion, System, alternatives, with_original_calibration
from spkframe.runs.given import few

Normalizers = tuple[ScoreNormalizer, ...]
MadeUpLibrary = tuple[Scores, Ints, Ints]
"""Its scores, and the numbers of its models and of its tests."""

FEWEST_SPEAKERS, ADVISED_SPEAKERS, MOST_SPEAKERS = 5, 10, 100
MOST_TESTS = 30
"""Of one speaker. More would add time, and little that is new."""
SMALL_LIBRARIES = (1, 3)
"""Scores may depend on who else is enrolled, so the fit also sees libraries of these sizes."""
FOLDS = 10
USELESS_CLLR = 0.95
"""Ratios that say nothing cost 1."""


@dataclass(frozen=True)
class Performance:
    cllr: float
    missed: float
    """The share of the enrolled speakers' tests that do not get their name."""
    false_accept: float
    """The share of the tests that get a name when their own speaker is not enrolled."""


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


@dataclass(frozen=True, eq=False)
class LabelledSpeech:
    models: dict[str, list[FramesByPipeline]]
    tests: list[tuple[Utterance, FramesByPipeline]]
    notes: list[str]
    errors: list[str]


def labelled_speech(contents: Contents, corpus: Corpus, workers: Workers) -> LabelledSpeech:
    """Enrolments and tests that share no recording. They are only ever in memory."""
    people = Split.by_speaker(
        replace(each, speaker=composed(each.speaker).strip())
        for each in corpus.utterances
        if each.role not in ("background", "tune")
    )
    notes, errors, stored = [], [], contents.recordings
    if len(people) > MOST_SPEAKERS:
        people = {name: people[name] for name in [*people][:: -(-len(people) // MOST_SPEAKERS)]}
        notes.append(f"Only {len(people)} of the corpus's speakers were used, which is enough.")
    usual = median([sum(each.seconds for each in own) for own in stored.values()] or [np.inf])
    models: dict[str, list[FramesByPipeline]] = {}
    wanted: list[tuple[Utterance, bool]] = []
    seen: set[str] = set()
    owners = {key: n for n in people for each in stored.get(n, ()) for key in each.digests}
    one_session = []
    for name, spoken in people.items():
        distinct = []
        for each in spoken:
            try:
                key = spans_digest([Span.of(each)])
                if owners.get(key, name) != name:
                    errors.append(f"{each.recording}: the library has it as '{owners[key]}'.")
                elif key not in seen:
                    seen.add(key)
                    distinct.append(each)
            except AudioError as error:
                errors.append(str(error))
        enrolling = [each for each in distinct if _is_enrolled(each, stored.get(name, ()))]
        if name in stored and (tests := _apart_from(enrolling, distinct)):
            models[name] = [each.features for each in stored[name]]
        else:
            enrolling = _enrolment(distinct, usual)
            tests = _apart_from(enrolling, distinct)
            wanted += [(each, False) for each in enrolling]
        wanted += [(each, True) for each in tests[:: -(-len(tests) // MOST_TESTS) or 1]]
        if enrolling and tests and tests[0].session in {each.session for each in enrolling}:
            one_session.append(name)
    if one_session:
        notes.append(
            f"As far as the corpus says, all recordings of {counted(len(one_session), 'speaker')} "
            f"share a session ({few(one_session)}). Voices score lower on another day, so more "
            "will be missed than these figures say. Give each session a sub-folder."
        )

    def features(each: Utterance) -> FramesByPipeline | str:
        clip = clip_of(each.recording, [(each.start, each.stop)])
        try:
            return contents.enrolled.features(clip.frames)
        except AudioError as error:
            return str(clip.blamed(error))

    tested = []
    found = workers.map(features, [each for each, _ in wanted], "Listening")
    for (each, is_test), result in zip(wanted, found, strict=True):
        if isinstance(result, str):
            errors.append(result)
        elif is_test:
            tested.append((each, result))
        else:
            models.setdefault(each.speaker, []).append(result)
    return LabelledSpeech(models, tested, notes, list(dict.fromkeys(errors)))


def _is_enrolled(utterance: Utterance, own: Sequence[StoredRecording]) -> bool:
    source = Provenance.of(utterance.recording, ())
    keys = {spans_digest([span]) for span in (Span.of(utterance), Span(utterance.recording))}
    return any(
        keys.intersection(each.digests)
        or (each.provenance and each.provenance.shares_audio(source))
        for each in own
    )


def _enrolment(spoken: Sequence[Utterance], seconds: float) -> list[Utterance]:
    """What the corpus marks as such, or else about so many seconds of the first session."""
    if not spoken or any(each.role for each in spoken):
        return [each for each in spoken if each.role == "enroll"]
    first, *others = Split.by_session(spoken)
    recordings = defaultdict(list)
    for each in first:
        recordings[each.recording.digest].append(each)
    chosen: list[Utterance] = []
    most = len(recordings) if others else min(len(recordings) - 1, (len(recordings) + 1) // 2)
    for each in (each for own in [*recordings.values()][:most] for each in own):
        if sum(taken.stop - taken.start for taken in chosen) < seconds:
            chosen.append(each)
    return chosen


def _apart_from(enrolling: Sequence[Utterance], spoken: Sequence[Utterance]) -> list[Utterance]:
    """The tests: from other recordings and, if there are any, from other sessions."""
    used, sessions = {e.recording.digest for e in enrolling}, {e.session for e in enrolling}
    rest = [each for each in spoken if each.recording.digest not in used and each.role != "enroll"]
    return [each for each in rest if each.session not in sessions] or rest


@dataclass(frozen=True, eq=False)
class _Part:
    """One of the system's alternatives, with the scores that do not depend on who is enrolled."""

    scores: Scores
    used: Bools
    """[model, test] the trials that no earlier alternative can score."""

    def libraries(self, owner: Ints, sizes: Sequence[int] = ()) -> list[MadeUpLibrary]:
        """Libraries that are made up from the models, starting with those of these `sizes`.

        `owner` [test] is the row of each test's speaker, or a higher number if they have none.
        Last comes the library of everyone, and before it each one that lacks its tests' speaker.
        """
        rows, tests = np.arange(len(self.used)), np.arange(len(owner))
        chosen = [
            (rows[at : at + size], tests)
            for size in sizes
            for at in range(0, len(rows) - size + 1, size)
        ]
        chosen += [(rows[rows != each], tests[owner == each]) for each in np.unique(owner)]
        found: list[MadeUpLibrary] = []
        for block in (np.ix_(*each) for each in (*chosen, (rows, tests))):
            values = np.full_like(self.scores.values, np.nan)
            values[block] = self.scores.values[block]
            if (scored := np.isfinite(values)).any():
                scores = without_failures(replace(self.scores, values=values))[0]
                kept = np.flatnonzero(scored.any(axis=1)), np.flatnonzero(scored.any(axis=0))
                found.append((scores, *kept))
        return found


def calibrated(
    contents: Contents, speech: LabelledSpeech, corpus: Corpus, workers: Workers
) -> tuple[Contents, Calibration]:
    """The contents are changed only if the fit is better on speakers who were left out of it."""
    names, parts = _scored(contents, speech, workers)
    spoken = [each for each, _ in speech.tests]
    numbers = {n: i for i, n in enumerate(dict.fromkeys([*names, *(e.speaker for e in spoken)]))}
    owner = np.array([numbers[each.speaker] for each in spoken])
    target = np.arange(len(names))[:, None] == owner
    current = [_divided(each) for each in _calibrated_parts(contents.system)]
    originals = _calibrated_parts(with_original_calibration(contents.system))
    # [before or after, as a stranger or enrolled, model, test]
    ratios, thresholds = np.full((2, 2, 2, *target.shape), -np.inf)
    changed, notes = [], list(speech.notes)
    for number, (part, (first, old)) in enumerate(zip(parts, current, strict=True)):
        measured, every = part.libraries(owner), part.libraries(owner, SMALL_LIBRARIES)
        fit = partial(_fitted, _divided(originals[number])[1], every, owner)
        known = np.flatnonzero((target & part.used).any(axis=1))
        fits = len(known) >= FEWEST_SPEAKERS
        changed.append(first + (fit(part.used) if fits else old))
        if not fits:
            notes.append(
                f"Comparisons on the {'narrow' if number else 'wide'} band keep their calibration, "
                "as the corpus has too little of such speech."
            )
        folds = np.arange(len(numbers)) % FOLDS
        folds[known] = np.arange(len(known)) % FOLDS
        for fold in np.unique(folds[owner]):
            out = folds[owner] == fold
            new = fit(part.used & (folds[: len(names), None] != fold) & ~out) if fits else old
            for scores, rows, tests in measured:
                where = np.ix_(rows, tests)
                model, test = np.nonzero(part.used[where] & out[tests])
                if not len(test):
                    continue
                for stage, steps in enumerate((old, new)):
                    place = stage, target[where].any(axis=0)[test] * 1, rows[model], tests[test]
                    ratios[place] = normalize(scores, steps).values[model, test]
                    thresholds[place] = steps[-1].threshold(len(rows))
    if len(notes) - len(speech.notes) == len(parts):
        raise _too_few(speech)
    people = int(target.any(axis=1).sum())
    if people < ADVISED_SPEAKERS:
        notes.append(f"With {people} speakers the fit is cautious, and its figures are rough.")
    trial_ratios = np.where(target, ratios[:, 1], ratios[:, 0])
    before, after = (
        _performance(*each, target) for each in zip(trial_ratios, ratios, thresholds, strict=True)
    )
    better = sum(vars(after).values()) < sum(vars(before).values())
    if after.cllr > USELESS_CLLR:
        better = False
        notes.append("The scores hardly tell these speakers apart. Check the corpus's labels.")
    trials = Trials.every_pair(names, [e.name for e in spoken], names, [e.speaker for e in spoken])
    trials = replace(trials, sexes={each.speaker: each.sex for each in spoken if each.sex})
    results = tuple(
        Result(name, "default", trials, values.astype(np.float32), 0.0, name, calibrated=True)
        for name, values in zip(("before", "after"), trial_ratios, strict=True)
    )
    said = ("Each speaker's tests were scored by a fit that left that speaker out.", *notes)
    experiment = Experiment("Calibration", corpus.name, results, corpus.synthetic, said)
    if better:
        contents = with_system(contents, _with_normalizers(contents.system, changed), corpus.name)
    figures = people, len(spoken), before, after, better
    return contents, Calibration(corpus.name, *figures, (*notes,), (*speech.errors,), experiment)


def with_system(contents: Contents, system: System, population: str) -> Contents:
    """`system` differs only in its calibration, so the speakers' models still hold."""
    enrolled = replace(contents.enrolled, system=system)
    return replace(contents, enrolled=enrolled, population=population)


def _scored(
    contents: Contents, speech: LabelledSpeech, workers: Workers
) -> tuple[list[str], list[_Part]]:
    """The models' names, and every test's scores on them."""
    first = [_divided(each)[0] for each in _calibrated_parts(contents.system)]
    enrolled, failures = contents.enrolled.with_speakers(speech.models, workers)
    speech.errors.extend(f"'{name}' could not be enrolled: {why}" for name, why in failures.items())
    if len({each.speaker for each, _ in speech.tests} & {*enrolled.speakers}) < FEWEST_SPEAKERS:
        raise _too_few(speech)
    enrolled = replace(enrolled, system=_with_normalizers(contents.system, first))
    tests = [enrolled.joined([features]) for _, features in speech.tests]
    systems = [enrolled.system] if len(first) == 1 else alternatives(enrolled.system)
    parts, left = [], np.ones((len(enrolled.speakers), len(tests)), bool)
    for system in systems:
        try:
            scores = enrolled.scores(tests, system).scores
        except TooFewModels:  # Such as the wide band, if every enrolment is a call.
            rows = np.arange(len(left))
            scores = Scores(np.full(left.shape, np.nan), rows[:, None], np.arange(len(tests)), rows)
        parts.append(_Part(scores, left & np.isfinite(scores.values)))
        left = left & ~parts[-1].used
    return list(enrolled.speakers), parts


def _fitted(
    original: Normalizers, libraries: Sequence[MadeUpLibrary], owner: Ints, used: Bools
) -> Normalizers:
    """What takes the place of `original`, learned from the trials that are `used` [model, test]."""
    trials, people = [], set[int]()
    for scores, rows, tests in libraries:
        target, usable = rows[:, None] == owner[tests], used[np.ix_(rows, tests)]
        # Strangers to the library of everyone are in one of their own too.
        strangers = ~target.any(axis=0) & (scores is not libraries[-1][0])
        trials.append(LibraryTrials(scores, usable & target, usable & strangers))
        people.update(rows[trials[-1].targets.any(axis=1)])
    method = next(iter(registry().subclasses(Recalibration).values()))
    return (method.fitted(original, trials, len(people)),)


def _performance(trials: Floats, ratios: Floats, thresholds: Floats, target: Bools) -> Performance:
    """`ratios` and `thresholds` are [as a stranger or enrolled, model, test]."""
    named = (ratios > thresholds) & (ratios == ratios.max(axis=1, keepdims=True))
    scored = np.isfinite(trials)
    return Performance(
        float(cllr(trials[scored], target[scored])),
        float(1 - named[1][target].mean()),
        float(named[0].any(axis=0).mean()),
    )


def _divided(system: System) -> tuple[Normalizers, Normalizers]:
    """Its first normalizers, and those that calibrate or that depend on who is enrolled."""
    own = system.normalizers
    cut = [*(Cohort.ENROLLED_MODELS in step.cohorts() for step in own[:-1]), True].index(True)
    return own[:cut], own[cut:]


def _calibrated_parts(system: System) -> Sequence[System]:
    return (system,) if system.normalizers else alternatives(system)


def _with_normalizers(system: System, lists: Sequence[Normalizers]) -> System:
    """With a list for each of its calibrated parts."""
    if system.normalizers or not isinstance(system, Fusion):
        return replace(system, normalizers=lists[0])
    parts = (replace(part, normalizers=own) for part, own in zip(system.parts, lists, strict=True))
    return replace(system, parts=tuple(parts))


def _too_few(speech: LabelledSpeech) -> SpkframeError:
    unusable = f" Some could not be used: {few(speech.errors, 3)}" * bool(speech.errors)
    return SpkframeError(
        f"Calibrating needs at least {FEWEST_SPEAKERS} speakers, and better {ADVISED_SPEAKERS} or "
        "more, who each have two different recordings of one bandwidth, or one besides those "
        f"enrolled. Add some to the corpus.{unusable}"
    )
