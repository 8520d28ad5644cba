"""Lin et al., section 3.3: subtract the mean score of some other speakers on the same test."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from spkframe.plugin import (
    NORMALISED_BY_ENROLLED,
    Cohort,
    Floats,
    Ints,
    Note,
    ScoreNormalizer,
    Scores,
    SpkframeError,
    option,
)

BLOCK_SCORES = 1 << 20
"""How many scores a block of tests may hold, which bounds every temporary."""
ABSENT = -1

Reference: TypeAlias = Callable[[Floats, Ints, Ints], Floats]
"""What to subtract from each trial, given the pool's scores [speaker, test], models and tests."""


class SpeakerRows:
    """Turns rows that belong to models or excerpts into one row for each speaker: their mean."""

    def __init__(self, speakers: Ints) -> None:
        self._order = np.argsort(speakers, kind="stable")
        self.speakers, self._starts, self._counts = np.unique(
            speakers[self._order], return_index=True, return_counts=True
        )

    def means(self, values: Floats) -> Floats:
        """[member, column] to [speaker, column]."""
        ordered = values[self._order].astype(np.float64)
        if len(self.speakers) == len(ordered):
            return ordered
        return np.add.reduceat(ordered, self._starts) / self._counts[:, None]

    def rows(self, speakers: Ints) -> Ints:
        """The row of each of `speakers`, or `ABSENT`."""
        rows = np.searchsorted(self.speakers, speakers)
        return np.where(np.isin(speakers, self.speakers), rows, ABSENT)


@dataclass(frozen=True)
class BackgroundMean(ScoreNormalizer):
    """A speaker with several models counts once, with their mean. Subclasses choose the others."""

    pool: Literal["enrolled", "background"] = option(
        "enrolled", "Whom to choose from: the other enrolled speakers, or the background speakers"
    )

    def cohorts(self) -> set[Cohort]:
        return {Cohort.ENROLLED_MODELS if self.pool == "enrolled" else Cohort.BACKGROUND_MODELS}

    def notes(self) -> list[Note | str]:
        if self.pool == "background":
            wording = "Scores are normalised by background speakers, who are never tested."
            return [Note("routine", wording)]
        return [NORMALISED_BY_ENROLLED]

    @abstractmethod
    def reference(self, scores: Scores, pool: SpeakerRows, claimed: Ints) -> Reference:
        """`claimed` [model] is the claimed speaker's row in the pool, which must not count."""

    def apply(self, scores: Scores) -> Floats:
        values, speakers = scores.values, scores.model_speakers
        if self.pool == "background":
            cohort = scores.cohorts[Cohort.BACKGROUND_MODELS]
            values, speakers = cohort.values, cohort.speakers
        pool = SpeakerRows(speakers)
        claimed = pool.rows(scores.model_speakers)
        fewest = 2 if (claimed != ABSENT).any() else 1
        if len(pool.speakers) < fewest:
            raise SpkframeError(
                f"{self.name} needs at least one {self.pool} speaker besides the claimed one. "
                f"Add speakers, change {self.name}.pool, or set {self.name}.enabled = false."
            )
        reference = self.reference(scores, pool, claimed)
        normalized = np.empty_like(scores.values)
        for tests, trials, model, test in _blocks(scores, *values.shape):
            pooled = pool.means(values[:, tests])
            normalized[trials] = scores.values[trials] - reference(pooled, model, test)
        return normalized


def _blocks(scores: Scores, members: int, tests: int) -> Iterator[tuple[slice, Any, Ints, Ints]]:
    """A few tests, the index of their trials, and each trial's model and place among the few."""
    width = max(1, BLOCK_SCORES // max(members, len(scores.model_speakers)))
    starts = range(0, tests, width)
    if scores.values.ndim == 2:
        for start in starts:
            block = slice(start, start + width)
            yield block, np.s_[:, block], scores.model, scores.test[:, block] - start
        return
    order = np.argsort(scores.test, kind="stable")
    groups = np.split(order, np.searchsorted(scores.test[order], starts[1:]))
    for start, trials in zip(starts, groups, strict=False):
        yield slice(start, start + width), trials, scores.model[trials], scores.test[trials] - start


def _everyone_else(claimed: Ints) -> Reference:
    def reference(pool: Floats, model: Ints, test: Ints) -> Floats:
        present = claimed[model] != ABSENT
        total = pool.sum(axis=0)[test] - np.where(present, pool[claimed[model], test], 0)
        mean: Floats = total / (len(pool) - present)
        return mean

    return reference


def _top_mean(pool: Floats, n: int, claimed: Ints, test: Ints) -> Floats:
    """The mean of each test's `n` best, without row `claimed`. The pool has more than `n` rows.

    Of the best n + 1, one must go: the claimed speaker if among them, and otherwise the last.
    """
    best = np.partition(pool, -n - 1, axis=0)[-n - 1 :]
    claimed_scores = np.where(claimed != ABSENT, pool[claimed, test], -np.inf)
    mean: Floats = (best.sum(axis=0)[test] - np.maximum(claimed_scores, best[0, test])) / n
    return mean


@dataclass(frozen=True)
class AllOthers(BackgroundMean):
    """Subtract the mean score of all other speakers in the pool."""

    name = "all_others"

    def reference(self, scores: Scores, pool: SpeakerRows, claimed: Ints) -> Reference:
        return _everyone_else(claimed)


@dataclass(frozen=True)
class TopN(BackgroundMean):
    """Subtract the mean of the N best other speakers on this test.

    `s'(m, t) = s(m, t) - mean of the N highest s(c, t)`, over speakers `c` of the pool other than
    the claimed one. A pool with fewer than N others gives them all.
    """

    name = "top_n"

    n: int = option(5, "How many of the best speakers", minimum=1)

    def reference(self, scores: Scores, pool: SpeakerRows, claimed: Ints) -> Reference:
        if len(pool.speakers) <= self.n:
            return _everyone_else(claimed)
        return lambda values, model, test: _top_mean(values, self.n, claimed[model], test)


@dataclass(frozen=True)
class TopBottomN(BackgroundMean):
    """Subtract the mean of the N best and the N worst other speakers on this test.

    A pool with fewer than 2N others gives them all, each once.
    """

    name = "top_bottom_n"

    n: int = option(5, "How many speakers from each end", minimum=1)

    def reference(self, scores: Scores, pool: SpeakerRows, claimed: Ints) -> Reference:
        if len(pool.speakers) <= 2 * self.n:
            return _everyone_else(claimed)

        def reference(values: Floats, model: Ints, test: Ints) -> Floats:
            top = _top_mean(values, self.n, claimed[model], test)
            bottom = -_top_mean(-values, self.n, claimed[model], test)
            return (top + bottom) / 2

        return reference


@dataclass(frozen=True)
class FixedCohort(BackgroundMean):
    """Subtract the mean of the N speakers nearest to the claimed one, the same for every test.

    The paper does not say what nearest means. Our reading: the speakers whose models score the
    claimed speaker's enrolment best. A pool with fewer than N others gives them all.

    It is for verification. A voice far from a model is far from its cohort too, so it harms
    identification.
    """

    name = "fixed_cohort"

    n: int = option(5, "Speakers in each cohort", minimum=1)

    def cohorts(self) -> set[Cohort]:
        audio = Cohort.ENROLLED_AUDIO if self.pool == "enrolled" else Cohort.BACKGROUND_ON_ENROLLED
        return super().cohorts() | {audio}

    def reference(self, scores: Scores, pool: SpeakerRows, claimed: Ints) -> Reference:
        if len(pool.speakers) <= self.n:
            return _everyone_else(claimed)
        nearness = self._nearness(scores, pool)
        present = np.flatnonzero(claimed != ABSENT)
        nearness[claimed[present], present] = -np.inf
        cohort = np.argpartition(nearness, -self.n, axis=0)[-self.n :].copy()

        def reference(values: Floats, model: Ints, test: Ints) -> Floats:
            total = np.zeros(np.broadcast_shapes(model.shape, test.shape))
            for member in cohort:
                total += values[member[model], test]
            return total / self.n

        return reference

    def _nearness(self, scores: Scores, pool: SpeakerRows) -> Floats:
        """[speaker of the pool, model]; higher is nearer."""
        if self.pool == "enrolled":
            audio = scores.cohorts[Cohort.ENROLLED_AUDIO]
            speakers = SpeakerRows(audio.speakers)
            by_speaker = speakers.means(pool.means(audio.values).T)
            return by_speaker[speakers.rows(scores.model_speakers)].T
        return pool.means(scores.cohorts[Cohort.BACKGROUND_ON_ENROLLED].values.T)
