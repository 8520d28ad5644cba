import numpy as np
import pytest
from scipy.spatial.distance import cdist

from spkframe import SpkframeError
from spkframe.plugin import Channels, Frames
from spkframe_embedding import Centroid
from spkframe_ready import CautiousCosine
from spkframe_ready.cosine import learn


def frames(values):
    values = np.atleast_2d(values).astype(np.float32)
    channels = Channels.spanning("embedding", values.shape[1], 0, 8000)
    return Frames(values, channels, np.zeros((len(values), 2)), np.zeros(len(values)))


@pytest.fixture(scope="module")
def state():
    """Voices differ in dimensions 0 to 9, damage moves dimension 10, and 11 hardly varies."""
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(60), 6)
    voices = rng.normal(size=(60, 12)) * ([1] * 10 + [0, 0])
    return learn(voices[labels] + rng.normal(size=(360, 12)) * ([0.3] * 10 + [2, 0.1]), labels)


def score(scorer, models, tests):
    compare = scorer.against(Centroid(), [{"vector": vector} for vector in models])
    return np.column_stack([blocks.values.ravel() for blocks in compare([*map(frames, tests)])])


def test_without_caution_it_is_the_cosine_of_projected_embeddings(state):
    a, b = np.random.default_rng(1).normal(size=(2, 5, 12))
    projected = [
        (x / np.linalg.norm(x, axis=1)[:, None] - state["mean"]) @ state["basis"] for x in (a, b)
    ]
    actual = score(CautiousCosine(caution=0, state=state), a, b)
    assert actual == pytest.approx(1 - cdist(*projected, "cosine"), abs=1e-5)


def test_the_score_is_symmetric_ignores_length_and_caution_only_lowers_it(state):
    a, b = np.random.default_rng(2).normal(size=(2, 20, 12))
    actual = score(CautiousCosine(state=state), a, b)
    assert actual == pytest.approx(score(CautiousCosine(state=state), 7 * b, a / 3).T, abs=1e-5)
    assert (actual <= score(CautiousCosine(caution=0, state=state), a, b) + 1e-6).all()


def test_what_varies_within_a_speaker_counts_for_less(state):
    voice, moved = np.eye(12)[[0]], np.eye(12)[0] + np.eye(12)[[10, 1]]
    damaged, other = score(CautiousCosine(caution=0, state=state), voice, moved)[0]
    assert damaged > other + 0.1


def test_only_unfamiliar_speech_is_penalised(state):
    usual = np.random.default_rng(3).normal(size=(50, 12)) * ([1] * 10 + [2, 0.1])
    project = CautiousCosine(state=state).project
    assert np.median(project(usual)[1]) < 0.05
    assert project(usual + 5 * np.eye(12)[11])[1].min() > 0.5


def test_a_background_without_repeats_is_refused():
    with pytest.raises(SpkframeError, match="several embeddings"):
        learn(np.eye(3), ["a", "b", "c"])
