"""The `Recognizer`, `match` and `embed`."""

import json
import pickle
import tomllib

import h5py
import kaldiio
import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

import spkframe
from library_support import QUICK, RATE, voice, write
from spkframe import AudioError, Library, Recognizer, SpkframeError

RECIPE = tomllib.loads(QUICK)
X = [voice(n, start, 3) for n in range(3) for start in (0, 4, 8, 12)]
Y = np.repeat([10, 9, 100], 4)


def test_it_fits_predicts_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path / "cache"))
    model = Recognizer(RECIPE).fit(X[::2], Y[::2])
    assert model.classes_.tolist() == [9, 10, 100]
    assert model.predict(X[1::2]).tolist() == Y[1::2].tolist()
    assert model.decision_function(X[:2]).shape == (2, 3)
    assert model.score(X[:2], [10, 9]) == 0.5
    assert model.features(X[0]).values.shape[1] == 12
    assert not list(tmp_path.iterdir())


def test_scikit_learn_takes_it():
    model = Recognizer(RECIPE, settings={"mfcc.coefficients": 10})
    assert is_classifier(model)
    assert not hasattr(clone(model.fit(X, Y)), "classes_")
    assert cross_val_score(model, X, Y, cv=2).tolist() == [1, 1]
    grid = {"settings": [{"mfcc.coefficients": 1}, {"mfcc.coefficients": 12}]}
    search = GridSearchCV(model, grid, cv=2).fit(X, Y)
    assert search.best_params_ == {"settings": {"mfcc.coefficients": 12}}


@pytest.mark.parametrize(
    ("labels", "scorers"),
    [
        (np.repeat([1, 0], 4), ["roc_auc", "average_precision", "f1", "neg_brier_score"]),
        (np.repeat(["ann", "bob"], 4), ["roc_auc", "roc_auc_ovr"]),
        (Y, ["roc_auc_ovr", "roc_auc_ovo", "top_k_accuracy", "f1_macro"]),
    ],
)
def test_the_common_scorers_work_in_a_pipeline(labels, scorers):
    scorers = [*scorers, "accuracy", "neg_log_loss"]
    pipeline, sounds = make_pipeline(Recognizer(RECIPE)), X[: len(labels)]
    found = cross_validate(pipeline, sounds, labels, cv=2, scoring=scorers, error_score="raise")
    for name in scorers:
        scores = found[f"test_{name}"]
        assert np.isfinite(scores).all() if name.startswith("neg") else (scores == 1).all(), name


def test_two_speakers_have_a_column_each_except_in_a_clone():
    model, labels = Recognizer(RECIPE), np.repeat([0, 1], 4)
    both = model.fit(X[:8:2], labels[::2]).decision_function(X[:8])
    margin = clone(model).fit(X[:8:2], labels[::2]).decision_function(X[:8])
    np.testing.assert_array_equal(margin, both[:, 1] - both[:, 0])
    assert roc_auc_score(labels, margin) == 1
    np.testing.assert_allclose(model.predict_proba(X[:8])[:, 1], 1 / (1 + np.exp(-margin)), 1e-5)


def test_it_is_fitted_until_its_system_changes(tmp_path):
    column = np.array([[str(write(tmp_path / f"{n}.wav", voice(n)))] for n in range(2)])
    pipeline = make_pipeline(model := Recognizer(RECIPE))
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    pipeline.fit(column, ["a", "b"]).set_params(recognizer__jobs=1)
    assert pickle.loads(pickle.dumps(pipeline)).predict(column).tolist() == ["a", "b"]
    with pytest.raises(NotFittedError):
        check_is_fitted(model.set_params(settings={"mfcc.coefficients": 10}))


def test_saving_replaces_no_enrolled_voices(quick, tmp_path):
    model = Recognizer(RECIPE).fit(X[::2], Y[::2])
    model.save(tmp_path / "model.h5")
    Library(tmp_path / "model.h5").enroll("new", voice(5))
    for file in (quick.path, tmp_path / "model.h5"):
        before = file.read_bytes()
        with pytest.raises(SpkframeError, match="left as it is"):
            model.save(file)
        assert file.read_bytes() == before


def test_it_is_saved_as_a_library(tmp_path):
    model = Recognizer(RECIPE).fit(X[::2], Y[::2])
    for _ in range(2):
        model.save(tmp_path / "model.h5")
    loaded = Recognizer.load(tmp_path / "model.h5")
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert loaded.predict(X[:1]).tolist() == [10]
    assert Library(tmp_path / "model.h5").identify(X[5]).closest == "9"
    again = clone(loaded).fit(X[::2], Y[::2])
    np.testing.assert_array_equal(again.decision_function(X), model.decision_function(X))
    (tmp_path / "notes.h5").write_text("mine")
    with pytest.raises(SpkframeError, match="left as it is"):
        model.save(tmp_path / "notes.h5")


def test_mistakes_are_named():
    model = Recognizer(RECIPE)
    with pytest.raises(SpkframeError, match="Call fit"):
        model.predict(X)
    with pytest.raises(SpkframeError, match="one name for each"):
        model.fit(X, Y[1:])
    with pytest.raises(AudioError, match="silent"):
        model.fit(X, Y).predict([(np.zeros(RATE), RATE)])
    with pytest.raises(SpkframeError, match="not embeddings"):
        model.embed(X[0])
    with pytest.raises(SpkframeError, match="no likelihood ratios"):
        spkframe.match(X[0], X[1], recognizer=model)


def test_match_is_symmetric_and_tells_people_apart(cli, tmp_path):
    files = [
        write(tmp_path / f"{n}.wav", voice(*each, 7))
        for n, each in enumerate([(0, 0), (0, 10), (1, 0)])
    ]
    same, reverse, other = (
        json.loads(cli("match", files[a], files[b], "--recipe", "everyday", "--json")[1])
        for a, b in [(0, 1), (1, 0), (0, 2)]
    )
    assert (same["same"], other["same"]) == (True, False)
    assert same["llr"] == pytest.approx(reverse["llr"])


def test_embed_writes_what_other_tools_read(cli, tmp_path):
    names = ["file.wav", "a b/ü.wav"]
    for number, name in enumerate(names):
        write(tmp_path / name, voice(number))
    (tmp_path / "bad.wav").write_text("no")
    for out in ("v.npz", "v.ark", "v.h5"):
        code, _, messages = cli("embed", *names, "bad.wav", "--recipe", "everyday", "--out", out)
        assert (code, "bad.wav" in messages) == (1, True)
    expected = [Recognizer("everyday").embed(name) for name in names]
    np.testing.assert_array_equal([np.load("v.npz")[name] for name in names], expected)
    np.testing.assert_array_equal([*kaldiio.load_scp("v.scp").values()], expected)
    with h5py.File("v.h5") as file:
        assert file["names"].asstr()[:].tolist() == names
        np.testing.assert_array_equal(file["embeddings"], expected)


def test_embed_replaces_no_library(cli, quick, tmp_path):
    before = quick.path.read_bytes()
    assert cli("embed", write(tmp_path / "a.wav", voice(0)), "--out", quick.path)[0] == 1
    assert quick.path.read_bytes() == before


def test_the_built_in_system_is_small_and_credited():
    from spkframe_ready import Everyday

    assert Everyday.file.stat().st_size < 8_000_000
    assert b"LibriSpeech" in Everyday.file.read_bytes()
