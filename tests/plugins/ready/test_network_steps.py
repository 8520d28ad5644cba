import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from spkframe import SpkframeError
from spkframe.plugin import Channels, Frames, Scores
from spkframe_embedding import Centroid
from spkframe_ready import CautiousCosine, EnrolledNorm, QualityCalibration
from spkframe_ready.cosine import learn

CALIBRATION = QualityCalibration(offset=-10, gain=20, brevity=8, noise=2, clipping=5)


def frames(values):
    values = np.atleast_2d(values).astype(np.float32)
    channels = Channels.spanning("embedding", values.shape[1], 0, 8000)
    return Frames(values, channels, np.zeros((len(values), 2)), np.zeros(len(values)))


def matrix(values, model_quality=None, test_quality=None):
    values = np.array(values, np.float32)
    models, tests = map(np.arange, values.shape)
    sides = [{k: np.array(v) for k, v in (q or {}).items()} for q in (model_quality, test_quality)]
    return Scores(values, models[:, None], tests[None], models, {}, None, *sides)


@pytest.fixture(scope="module")
def state():
    """Voices differ in dimensions 0 to 9, damage moves dimension 10, and 11 hardly varies."""
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(60), 6)
    voices = rng.normal(size=(60, 12)) * ([1] * 10 + [0, 0])
    return learn(voices[owners] + rng.normal(size=(360, 12)) * ([0.3] * 10 + [2, 0.1]), owners)


def score(scorer, models, tests):
    compare = scorer.against(Centroid(), [{"vector": each} for each in models])
    return np.column_stack([each.values.ravel() for each in compare([*map(frames, tests)])])


def test_without_caution_it_is_the_cosine_of_projected_embeddings(state):
    a, b = np.random.default_rng(1).normal(size=(2, 5, 12))
    projected = [
        (x / np.linalg.norm(x, axis=1)[:, None] - state["mean"]) @ state["basis"] for x in (a, b)
    ]
    found = score(CautiousCosine(caution=0, state=state), a, b)
    assert found == pytest.approx(1 - cdist(*projected, "cosine"), abs=1e-5)


def test_the_score_is_symmetric_ignores_length_and_caution_only_lowers_it(state):
    a, b = np.random.default_rng(2).normal(size=(2, 20, 12))
    found = score(CautiousCosine(state=state), a, b)
    assert found == pytest.approx(score(CautiousCosine(state=state), 7 * b, a / 3).T, abs=1e-5)
    assert (found <= score(CautiousCosine(caution=0, state=state), a, b) + 1e-6).all()


def test_what_varies_within_a_speaker_counts_for_less(state):
    voice, moved = np.eye(12)[[0]], np.eye(12)[0] + np.eye(12)[[10, 1]]
    damaged, other = score(CautiousCosine(caution=0, state=state), voice, moved)[0]
    assert damaged > other + 0.1


def test_only_unfamiliar_speech_is_penalised(state):
    usual = np.random.default_rng(3).normal(size=(50, 12)) * ([1] * 10 + [2, 0.1])
    place = CautiousCosine(state=state).place
    assert np.median(place(usual)[1]) < 0.05
    assert place(usual + 5 * np.eye(12)[11])[1].min() > 0.5


def test_a_background_without_repeats_is_refused():
    with pytest.raises(SpkframeError, match="several embeddings"):
        learn(np.eye(3), ["a", "b", "c"])


def test_enrolled_norm_agrees_with_a_loop():
    values = np.random.default_rng(4).normal(size=(5, 3))
    found = EnrolledNorm(offset=0.1, gain=0.2, others=-1.2).apply(matrix(values))
    for (model, test), own in np.ndenumerate(values):
        others = np.delete(values[:, test], model).mean()
        wanted = own + (0.1 + 0.2 * own - 1.2 * others) * 4 / 6
        assert found[model, test] == pytest.approx(wanted, abs=1e-5)


def test_enrolled_norm_leaves_a_lone_speaker_alone():
    assert EnrolledNorm(offset=1, gain=1).apply(matrix([[0.5, -2]])).tolist() == [[0.5, -2]]


def test_calibration_allows_for_brevity_and_for_damage_on_one_side_only():
    quality = {"seconds": [600, 3.5], "snr": [40, 15], "clipping": [0, 0.04]}
    found = CALIBRATION.apply(matrix(np.full((2, 2), 0.5), quality, quality))
    one_side = 8 / 2 + 2 * 0.5 + 5 * 0.2
    assert found.ravel() == pytest.approx([8 / math.sqrt(10.5), one_side, one_side, 8 / 2])


def test_a_missing_measure_earns_no_allowance():
    found = CALIBRATION.apply(matrix([[0.5]], {"seconds": [np.nan]}))
    assert found.item() == pytest.approx(8 / math.sqrt(10.5))


def test_the_threshold_grows_with_the_library():
    assert QualityCalibration(margin=1).threshold(98) == pytest.approx(math.log(100) + 1)
