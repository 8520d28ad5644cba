"""A fusion in which one system selects parts of tests, and the libraries that steps learn from."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest

import spkframe
from library_support import RATE, voice
from spkframe import AudioArray, Corpus, Utterance
from spkframe.engine.pipeline.normalization import Scored, system_scores
from spkframe.plugin import Cohort, Pipeline, ScoreNormalizer, Scores
from spkframe.plugin.system import Fusion
from spkframe_embedding import Centroid, TakeSum
from spkframe_embedding.scorers import Cosine


@dataclass(frozen=True)
class Slow(TakeSum):
    def only_whole_voices(self):
        return True


SELECTING = replace(
    Scores.matrix(np.float32([[0.8], [0.2], [0.1]])),
    is_on_part=np.array([[True], [False], [False]]),
    others_on_kept=np.float32([[0.05], [0.25], [0.3]]),
)
WHOLE = Scores.matrix(np.float32([[0.4], [0.0], [0.3]]))


@pytest.mark.parametrize(
    ("second_step", "first_score", "first_others"), [(Slow(), 0.8, 0.05), (TakeSum(), 0.6, 0.1)]
)
def test_only_a_system_for_whole_voices_has_no_say_on_a_part(
    second_step, first_score, first_others
):
    first, second = (Pipeline((step,), Centroid(), Cosine()) for step in (TakeSum(), second_step))
    fused = system_scores(
        Fusion((first, second)), lambda part: Scored(SELECTING if part is first else WHOLE, {})
    ).scores
    np.testing.assert_allclose(fused.values[:, 0], [first_score, 0.1, 0.2], rtol=1e-6)
    np.testing.assert_allclose(fused.mean_of_others()[:, 0], [first_others, 0.3, 0.25], rtol=1e-6)
    assert fused.is_on_part[:, 0].tolist() == [True, False, False]


def test_a_model_without_a_score_is_not_one_of_the_others():
    """As when one person was enrolled from a call, and the rest from wide-band speech."""
    scores = Scores.matrix(np.float32([[0.4], [np.nan], [0.2], [0.0]]))
    np.testing.assert_allclose(scores.mean_of_others()[:, 0], [0.1, np.nan, 0.2, 0.3], rtol=1e-6)


@dataclass(frozen=True)
class LibrarySize(ScoreNormalizer):
    """Gives the number of models in place of every score."""

    name = "library_size"

    def cohorts(self):
        return {Cohort.ENROLLED_MODELS}

    def apply(self, scores):
        return np.full(scores.values.shape, len(scores.values))


@dataclass(frozen=True)
class KeepsLibraries(ScoreNormalizer):
    """Keeps the libraries that it is given."""

    name = "keeps_libraries"
    seen: ClassVar[list] = []

    def learns_from(self):
        return {"tuning"}

    def fit(self, training):
        self.seen[:] = training.tuning_libraries([1, 3])
        return {"fitted": np.ones(1)}

    def apply(self, scores):
        return scores.values


def test_tuning_libraries_keep_groups_apart_and_are_scored_alone(register, tmp_path):
    register(LibrarySize, KeepsLibraries)

    def spoken(number, role, start, seconds, group=None):
        audio = AudioArray(voice(number, start, seconds)[0], RATE)
        name = f"{number}-{start}"
        return Utterance(name, str(number), audio, session=name, role=role, group=group)

    utterances = [spoken(n, "enroll", 0, 2) for n in (0, 1)] + [spoken(0, "test", 4, 1)]
    for number, group in enumerate("aaaabb", 2):
        utterances += [spoken(number, "tune", 0, 2, group), spoken(number, "tune", 4, 1, group)]
    system = {"frontend": ["mfcc"], "model": "mgm"}
    system["normalizers"] = ["library_size", "keeps_libraries"]
    corpus = Corpus("groups", tuple(utterances))
    spkframe.run_recipe({"systems": {"a": system}}, corpus, cache=tmp_path, jobs=1)

    shapes = sorted(library.targets.shape for library in KeepsLibraries.seen)
    assert shapes == [(1, 2)] * 2 + [(1, 4)] * 4 + [(3, 4)]
    for library in KeepsLibraries.seen:
        size, tests = library.targets.shape
        assert (library.scores.values == size).all()
        assert library.targets.sum() == size
        assert library.strangers.sum() == size * (tests - size)
