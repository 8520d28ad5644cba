"""What flows after the scorer: block scores of one test, then one score per trial."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Self

import numpy as np

from spkframe._utils.errors import SpkframeError
from spkframe.data.arrays import Bools, Floats, Ints


def _not_embeddings(kept: Bools) -> Floats:
    raise SpkframeError("A selector can pool only where each block is one embedding.")


@dataclass(frozen=True, eq=False)
class Blocks:
    """One test's scores, in time and frequency, for many models. Higher is better."""

    values: Floats
    """[model, band, segment] float32."""
    bands: Floats
    """[band, 2] Hz. A band that wraps round the top of the spectrum starts above its end."""
    times: Floats
    """[segment, 2] s. If the test has windows, they are the segments, and they overlap."""
    embeddings: Floats = field(default_factory=lambda: np.empty((0, 0), np.float32))
    """[segment, dimension]. The core fills in this and `pooled`, if the frames are embeddings."""
    pooled: Callable[[Bools], Floats] = _not_embeddings
    """From some segments [segment] to [model] the score that their embeddings get together, as if
    they were all of the test. For all segments, it is the score of the whole test."""

    @classmethod
    def whole(cls, scores: Floats, bands: Floats, times: Floats) -> Self:
        """One block for a whole test, from `scores` [model] and its frames' `times` [frame, 2]."""
        span = np.array([[times[0, 0], times[-1, 1]]])
        return cls(scores.astype(np.float32)[:, None, None], bands, span)

    def with_values(self, values: Floats) -> Self:
        return replace(self, values=values)

    def pooled_choices(self, kept: Bools) -> Iterator[tuple[list[int], Floats]]:
        """For each set of segments that some models keep: their rows, and [model] its `pooled`.

        `kept` is [model, band, segment]. A segment counts if any of its bands is kept.
        """
        segments: Bools = np.logical_or.reduce(kept, axis=1)
        keeps_all = segments.all(axis=1)
        rows_by_choice = defaultdict(list)
        for row in np.flatnonzero(~keeps_all).tolist():
            rows_by_choice[segments[row].tobytes()].append(row)
        for rows in [np.flatnonzero(keeps_all).tolist(), *rows_by_choice.values()]:
            if rows:
                yield rows, self.pooled(segments[rows[0]])

    def pooled_scores(self, kept: Bools) -> Floats:
        """[model] each one's score on the embeddings that it keeps [model, band, segment]."""
        scores = np.empty(len(kept))
        for rows, pooled in self.pooled_choices(kept):
            scores[rows] = pooled[rows]
        return scores


class Cohort(Enum):
    """Extra scores that a normalizer can ask for."""

    ENROLLED_MODELS = "every enrolled model on every test: `Scores.values` is the full matrix"
    BACKGROUND_MODELS = "a model per background speaker on every test: [speaker, test]"
    ENROLLED_AUDIO = "every enrolled model on every model's enrolment audio: [model, model]"
    BACKGROUND_AUDIO = "every enrolled model on every background excerpt: [model, excerpt]"
    BACKGROUND_ON_ENROLLED = "every background speaker's model on every enrolment: [model, speaker]"


@dataclass(frozen=True, eq=False)
class CohortScores:
    values: Floats
    """Shaped as its `Cohort` says."""
    speakers: Ints
    """[member] whose each member is, in the same numbering as `Scores.model_speakers`."""


@dataclass(frozen=True, eq=False)
class Scores:
    """One finite score per trial, without the tests' labels.

    `model` and `test` broadcast to the shape of `values`, so `mean[scores.model]` lines up with
    both forms: a matrix ([model, 1], [1, test], [model, test]) and chosen pairs (all [trial]).
    """

    values: Floats
    model: Ints
    test: Ints
    model_speakers: Ints
    """[model] a number per speaker. Models of one speaker share it."""
    cohorts: dict[Cohort, CohortScores] = field(default_factory=dict)
    """What the system's first normalizer asked for, on the scale of that normalizer's input."""
    parts: Floats | None = None
    """[system, *values.shape] in a fused system, where `values` starts as their mean."""
    model_quality: Mapping[str, Floats] = field(default_factory=dict)
    """[model] each quality measure of the enrolments, if the frontend has a speech detector."""
    test_quality: Mapping[str, Floats] = field(default_factory=dict)
    """[test] the same of the tests. A fused system has both from its first part."""
    others_on_kept: Floats | None = None
    """[model, test] the other models' mean score on the embeddings that each model kept. After a
    selector that pools, the first normalizer gets this with a full matrix."""
    is_on_part: Bools | None = None
    """Shaped like `values`, after a selector that pools: where it kept only some of the test."""

    @classmethod
    def matrix(cls, values: Floats) -> Self:
        """From [model, test] alone, where each model is of another speaker."""
        models, tests = (np.arange(size) for size in values.shape)
        return cls(values, models[:, None], tests[None, :], models)

    def with_values(self, values: Floats) -> Self:
        """The same trials on another scale, and so without the extra scores."""
        return replace(self, values=values, cohorts={}, parts=None, others_on_kept=None)

    def mean_of_others(self) -> Floats:
        """[model, test] the other models' mean score, on the speech that each model was scored on.

        It needs the full matrix. With one model, it is 0. Models that have no score are left out.
        """
        if self.others_on_kept is not None:
            return self.others_on_kept
        totals = np.nansum(self.values, axis=0, dtype=np.float64)
        others = np.sum(~np.isnan(self.values), axis=0) - 1
        means: Floats = (totals - self.values) / np.maximum(others, 1)
        return means
