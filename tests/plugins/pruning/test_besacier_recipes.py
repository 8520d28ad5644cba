"""The steps of Besacier et al. through the whole pipeline, put together by recipes alone."""

import tomllib

import numpy as np
import pytest
import soundfile

import spkframe
from spkframe import SpkframeError
from spkframe.numerics import identification_margins

HEAD = """
corpus = "synthetic:speakers=7,sessions=1,seconds=6"

[protocol]
name = "speech_blocks"
train_seconds = 3
test_seconds = 1
max_tests = 3
tuning_share = 0.4
background_share = 0.1
"""


@pytest.fixture
def run(tmp_path):
    def run(text):
        (tmp_path / "recipe.toml").write_text(HEAD + text)
        report = spkframe.run_recipe(tmp_path / "recipe.toml", jobs=1)
        assert not any(result.failures for result in report.experiment.results)
        return {result.system: result for result in report.experiment.results}

    return run


@pytest.mark.parametrize("model", ["mgm", "gmm", "vqgmm", "vq", "lvq"])
def test_subbands_and_pruning_take_any_model(run, model):
    results = run(f"""
        [defaults]
        frontend = ["filterbank"]
        scorer = "likelihood"
        small = {{ step = "{model}" }}

        [systems.whole]
        model = "small"

        [systems.one_band]
        model = "subbands"
        subbands = {{ model = "small", width = 24 }}

        [systems.pruned]
        model = "subbands"
        subbands = {{ model = "small", width = 16, shift = 8, wrap = true, frontend = ["dct"] }}
        blocks = ["best_other", "prune"]
        sweep.prune.share = [0.5, 1.0]

        [systems.pruned_training]
        model = "pruned_training"
        pruned_training.model = "small"
    """)
    # LVQ draws its frames in another order inside subbands.
    rtol = 1e-2 if model == "lvq" else 1e-4
    np.testing.assert_allclose(results["one_band"].scores, results["whole"].scores, rtol=rtol)
    assert (results["pruned[share=0.5]"].scores > results["pruned[share=1.0]"].scores).all()
    assert not np.allclose(results["pruned_training"].scores, results["whole"].scores)
    for result in results.values():
        assert np.mean(identification_margins(result.scores, result.trials.target) > 0) > 0.6


def test_subbands_of_embeddings_equal_a_fusion_of_isolated_bands(run):
    results = run("""
        [systems.isolated]
        frontend = ["filterbank", "channels", "log_covariance"]
        model = "centroid"
        channels.count = 12
        sweep.channels.first = [1, 13]

        [systems.fused]
        fuse = ["isolated"]

        [systems.together]
        frontend = ["filterbank"]
        model = "subbands"
        subbands = { model = "centroid", width = 12, frontend = ["log_covariance"] }
    """)
    np.testing.assert_allclose(results["together"].scores, results["fused"].scores, atol=1e-5)


def test_subbands_with_steps_that_learn_equal_a_fusion_of_isolated_bands(run):
    results = run("""
        [defaults]
        ascendant = { most = 2, count = 2, model = "mgm", scorer = "symmetric" }
        stack.frames = 2
        gmm_ubm.components = 1

        [systems.isolated]
        frontend = ["filterbank", "channels", "stack", "ascendant"]
        model = "gmm_ubm"
        channels.count = 12
        sweep.channels.first = [1, 13]

        [systems.fused]
        fuse = ["isolated"]

        [systems.together]
        frontend = ["filterbank"]
        model = "subbands"
        subbands = { model = "gmm_ubm", width = 12, frontend = ["stack", "ascendant"] }
    """)
    np.testing.assert_allclose(results["together"].scores, results["fused"].scores, atol=1e-4)


def test_the_fast_knockout_equals_running_the_pipeline(run):
    results = run("""
        [systems.fast]
        frontend = ["filterbank", "channels", "knockout"]
        channels = { first = 9, count = 5 }
        model = "mgm"
        analyses = ["selection_curve"]
        sweep.knockout.count = [2, 4]

        [systems.generic]
        extends = "fast"
        model = "subbands"
        subbands = { model = "mgm", width = 1 }
        knockout = { model = "pruned_training", scorer = "symmetric" }
        pruned_training = { model = "mgm", share = 1.0 }
    """)
    for count in (2, 4):
        fast, generic = (results[f"{name}[count={count}]"] for name in ("fast", "generic"))
        assert fast.facts["kept"] == count
        assert fast.facts["chosen"] == generic.facts["chosen"]
        assert fast.charts == generic.charts
        assert len(fast.charts) == 2


def test_tuned_options_act_as_if_they_were_given(run):
    system = """
        [systems.only]
        frontend = ["filterbank"]
        model = "subbands"
        subbands = { model = "mgm", width = 12 }
        scorer = "likelihood"
    """
    pruned = system + 'blocks = ["best_other", "prune"]\n'
    tuned = run(pruned)["only"]
    given = run(f"{pruned}prune.share = {tuned.facts['share']}")["only"]
    np.testing.assert_array_equal(tuned.scores, given.scores)

    weighted = system + 'blocks = ["band_weights"]\n'
    tuned = run(weighted)["only"]
    weights = tuned.facts["weights"].replace(" ", ", ")
    given = run(f"{weighted}band_weights.weights = [{weights}]")["only"]
    np.testing.assert_allclose(tuned.scores, given.scores, rtol=0.01)


def test_best_other_shares_the_note_of_top_n():
    recipe = tomllib.loads(HEAD)
    recipe["defaults"] = {"frontend": ["filterbank"], "model": "mgm"}
    recipe["systems"] = {"a": {}, "b": {"blocks": ["best_other"]}, "c": {"normalizers": ["top_n"]}}
    (note,) = (note for note in spkframe.run_recipe(recipe, jobs=1).notes if "verification" in note)
    assert note.startswith("b, c: Scores are normalised by the other enrolled speakers")


def test_a_search_without_usable_tuning_tests_says_so(run):
    with pytest.raises(SpkframeError, match="no usable tuning trials"):
        run("""
            [systems.too_long]
            frontend = ["filterbank", "random_frames", "stack", "knockout"]
            random_frames = { count = 3, apply_to = ["tuning_test"] }
            model = "mgm"
        """)


def test_the_phoneme_recipe_asks_for_labels(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("a/1", "a/2", "b/1", "b/2"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / f"{name}.wav", rng.uniform(-0.3, 0.3, 7 * 16000), 16000)
    report = spkframe.run_recipe("phonemes", tmp_path, jobs=1)
    assert {"phone labels" in skip.reason for skip in report.experiment.skipped} == {True}


def test_the_reference_rates_on_real_speech(speech):
    report = spkframe.run_recipe(
        "pruning",
        speech / "speechocean762",
        settings={"protocol.within_db": 30},
        only=["asymmetric", "symmetric", "time"],
        jobs=1,
    )
    rates = {row.system: 1 - row.id_error for row in report.rows}
    # From an independent implementation of the same conditions.
    assert rates == pytest.approx(
        {"asymmetric": 0.775, "symmetric": 0.839, "time": 0.861}, abs=0.03
    )
