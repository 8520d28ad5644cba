"""Fits one calibration to labelled scores, and measures that on speakers left out of the fit.

A score can depend on who else is enrolled. So the fit and the measure both use libraries that are
made up from the labelled speakers.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spkframe.data.arrays import Bools, Floats, Ints
from spkframe.data.decision import decide
from spkframe.data.scores import Scores
from spkframe.engine.pipeline.libraries import MadeUpLibrary, Normalizers, made_up
from spkframe.engine.pipeline.normalization import normalize
from spkframe.metrics import cllr
from spkframe.plugin.recalibration import LibraryTrials, Recalibration
from spkframe.plugin.registry import registry

FEWEST_SPEAKERS = 5
SMALL_LIBRARIES = (1, 3)
"""The fit sees libraries of these sizes, besides the largest."""
FOLDS = 10
AS_STRANGER, AS_ENROLLED = 0, 1


@dataclass(frozen=True)
class Performance:
    cllr: float
    missed: float
    """The share of the enrolled speakers' tests that do not get their name."""
    false_accept: float
    """The share of the tests that get a name when their own speaker is not enrolled."""


class Outcomes:
    """Each test's ratios in two libraries: one that lacks its speaker, and that of everyone."""

    def __init__(self, target: Bools) -> None:
        """`target` [model, test] is whether a test is of the model's speaker."""
        shape = (2, *target.shape)  # [AS_STRANGER or AS_ENROLLED, model, test]
        self._target = target
        self._ratios = np.full(shape, -np.inf)
        self._rules = np.empty(shape, object)
        self._library_sizes = np.zeros(shape, int)

    def record(self, library: MadeUpLibrary, steps: Normalizers, counted: Bools) -> None:
        """Those of the library's trials that are `counted` [model, test], as `steps` score them."""
        where = np.ix_(library.models, library.tests)
        model, test = np.nonzero(counted[where])
        if len(test):
            role = np.where(self._target[where].any(axis=0), AS_ENROLLED, AS_STRANGER)
            place = role[test], library.models[model], library.tests[test]
            self._ratios[place] = normalize(library.scores, steps).values[model, test]
            self._rules[place] = steps[-1]
            self._library_sizes[place] = len(library.models)

    @property
    def trial_ratios(self) -> Floats:
        """[model, test] a test is enrolled for its own speaker, and a stranger to the others."""
        ratios: Floats = np.where(
            self._target, self._ratios[AS_ENROLLED], self._ratios[AS_STRANGER]
        )
        return ratios

    def performance(self) -> Performance:
        ratios, target = self.trial_ratios, self._target
        scored = np.isfinite(ratios)
        return Performance(
            cllr=float(cllr(ratios[scored], target[scored])),
            missed=float(1 - self._named(AS_ENROLLED)[target].mean()),
            false_accept=float(self._named(AS_STRANGER).any(axis=0).mean()),
        )

    def _named(self, role: int) -> Bools:
        """[model, test] whose name each test gets, if anyone's."""
        named = np.zeros(self._target.shape, bool)
        for test in np.flatnonzero(np.isfinite(self._ratios[role]).any(axis=0)):
            ratios, rules = self._ratios[role, :, test], self._rules[role, :, test].tolist()
            size = int(self._library_sizes[role, ratios.argmax(), test])
            decision = decide(ratios, rules, candidates=size)
            named[decision.row, test] = decision.accepted
        return named


@dataclass(frozen=True, eq=False)
class LabelledScores:
    """What reaches one calibration: every labelled test's score on every labelled speaker."""

    scores: Scores
    used: Bools
    """[model, test] the trials that are this calibration's to decide."""
    speaker: Ints
    """[test] the row of its speaker's model, or a higher number if they have none."""
    current: Normalizers
    original: Normalizers
    """The calibration as it is, and as it was before any fit."""

    @cached_property
    def speakers_with_trials(self) -> Ints:
        rows = np.arange(len(self.used))
        return np.flatnonzero(((rows[:, None] == self.speaker) & self.used).any(axis=1))

    @property
    def can_fit(self) -> bool:
        return len(self.speakers_with_trials) >= FEWEST_SPEAKERS

    def fitted(self, used: Bools) -> Normalizers:
        """What takes the place of `original`, learned from the trials `used` [model, test]."""
        if not self.can_fit:
            return self.current
        libraries = [*self._small_libraries, *self._large_libraries]
        trials, people = [], set[int]()
        for library in libraries:
            target = library.models[:, None] == self.speaker[library.tests]
            usable = used[np.ix_(library.models, library.tests)]
            # A stranger to the library of everyone is one in a library of their own too.
            is_stranger = ~target.any(axis=0) & (library is not libraries[-1])
            trials.append(LibraryTrials(library.scores, usable & target, usable & is_stranger))
            people.update(library.models[(usable & target).any(axis=1)])
        method = next(iter(registry().subclasses(Recalibration).values()))
        return (method.fitted(self.original, trials, len(people)),)

    def measure(self, before: Outcomes, after: Outcomes) -> None:
        """Each speaker's tests are recorded in `after` by a fit that left that speaker out."""
        fold_of = np.arange(max(len(self.used), self.speaker.max() + 1)) % FOLDS  # [speaker]
        fold_of[self.speakers_with_trials] = np.arange(len(self.speakers_with_trials)) % FOLDS
        for fold in np.unique(fold_of[self.speaker]):
            is_left_out = fold_of[self.speaker] == fold  # [test]
            is_kept = fold_of[: len(self.used), None] != fold  # [model, 1]
            refitted = self.fitted(self.used & is_kept & ~is_left_out)
            for library in self._large_libraries:
                before.record(library, self.current, self.used & is_left_out)
                after.record(library, refitted, self.used & is_left_out)

    @cached_property
    def _small_libraries(self) -> list[MadeUpLibrary]:
        models, tests = np.arange(len(self.used)), np.arange(len(self.speaker))
        return made_up(
            self.scores,
            [
                (models[first : first + size], tests)
                for size in SMALL_LIBRARIES
                for first in range(0, len(models) - size + 1, size)
            ],
        )

    @cached_property
    def _large_libraries(self) -> list[MadeUpLibrary]:
        """For each speaker's tests, everyone else. Last comes everyone, with all the tests."""
        models, tests = np.arange(len(self.used)), np.arange(len(self.speaker))
        without_one = [
            (models[models != n], tests[self.speaker == n]) for n in np.unique(self.speaker)
        ]
        return made_up(self.scores, [*without_one, (models, tests)])
