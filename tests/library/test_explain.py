"""Explanations point at the right times and bands, and add up to the score that decided."""

import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread

from library_support import RATE, enrolments, recipe, voice, write
from spkframe import Library
from spkframe.engine.execution.workers import Workers
from spkframe.engine.pipeline.takes import Take
from spkframe.library.explaining.ablation import by_ablation
from spkframe.plugin import Audio

PRUNED = """
[systems.pruned]
frontend = ["filterbank", "speech"]
model = "subbands"
subbands = { model = "mgm", width = 6 }
scorer = "likelihood"
blocks = ["best_other", "prune"]
prune.share = 0.6
"""


def spliced():
    return np.concatenate([voice(0, 13, 2)[0], voice(2, 13, 2)[0]]), RATE


def assert_each_half_speaks_for_its_speaker(explanation):
    assert set(explanation.speakers) == {"s0", "s2"}
    for_s0 = explanation.balance.mean(axis=0) * (1 if explanation.speakers[0] == "s0" else -1)
    early = explanation.times.mean(axis=1) < 2
    assert for_s0[early].mean() > 0 > for_s0[~early].mean()
    assert np.mean((for_s0 > 0) == early) > 0.7


def test_attribution_finds_the_splice_and_sums_to_the_decision(default):
    explanation = default.explain(spliced())
    assert explanation.method == "attribution"
    assert_each_half_speaks_for_its_speaker(explanation)
    decided = default.identify(spliced())
    assert explanation.identification == decided
    means = explanation.scores.mean(axis=1) @ explanation.weights
    np.testing.assert_allclose(means, [decided.scores[name] for name in explanation.speakers])


def test_block_scores_find_the_splice_and_show_what_was_pruned(tmp_path):
    library = Library(tmp_path / "a.h5", recipe=recipe(tmp_path, PRUNED))
    library.enroll_folder(enrolments([0, 2]))
    explanation = library.explain(spliced())
    assert explanation.method == "blocks"
    assert_each_half_speaks_for_its_speaker(explanation)
    assert explanation.kept.mean(axis=(1, 2)) == pytest.approx([0.6, 0.6], abs=0.01)
    first, second = np.average(explanation.scores, axis=(1, 2), weights=explanation.kept)
    assert first - second == pytest.approx(explanation.identification.score, rel=1e-3)
    assert explanation.png().startswith(b"\x89PNG")


def test_attribution_finds_what_a_score_depends_on():
    rng, seconds = np.random.default_rng(0), np.arange(2 * RATE) / RATE
    whistle = np.sin(2 * np.pi * 2500 * seconds) * ((seconds > 1) & (seconds < 1.25))
    samples = 0.03 * whistle + rng.normal(0, 0.05, len(seconds))
    take = Take(Audio(samples, RATE, np.array([[0, 2.0]])), (), 0, 0, None)

    def score(audio):
        return np.array([audio.samples @ whistle[: len(audio.samples)]])

    bands = np.array([[0, 1000], [1000, 2000], [2000, 4000], [4000, 8000.0]])
    columns = [*by_ablation(score, take, bands, 0.25, Workers())]
    values = np.concatenate([column.values[0] for column in columns], axis=1)
    assert np.unravel_index(values.argmax(), values.shape) == (2, 4)


def test_the_picture_replaces_only_its_own_kind(cli, quick, tmp_path):
    quick.remove("s1")
    write(tmp_path / "call.wav", voice(0, 13, 1))
    for _ in range(2):
        code, output, _ = cli("explain", quick.path, "call.wav")
        assert (code, "call.explain.png" in output) == (0, True)
    (tmp_path / "mine.png").write_bytes(b"\x89PNG a photograph")
    assert cli("explain", quick.path, "call.wav", "--out", "mine.png")[0] == 1
    assert (tmp_path / "mine.png").read_bytes() == b"\x89PNG a photograph"


def test_long_names_and_notes_stay_in_the_picture(quick):
    explanation = quick.explain(voice(0, 13, 1))
    answer = replace(explanation.identification, notes=("a note on what limited the answer",) * 6)
    png = replace(explanation, title=r"$\x{$" + "W" * 60, identification=answer).png()
    assert (imread(io.BytesIO(png))[:, -8:] > 0.9).all()


def test_an_edited_picture_is_kept(quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    explanation = quick.explain(write(tmp_path / "a.wav", voice(0, 13, 1)))
    first = explanation.save()
    first.write_bytes(edited := first.read_bytes() + b"an arrow")
    assert (explanation.save().name, first.read_bytes()) == ("a.2.explain.png", edited)


def test_another_recording_of_the_same_name_gets_its_own_picture(cli, quick, tmp_path):
    for number in (0, 1, 0):
        assert (
            cli("explain", quick.path, write(tmp_path / f"{number}/a.wav", voice(number, 13, 1)))[0]
            == 0
        )
    assert sorted(path.name for path in tmp_path.glob("*.png")) == [
        "a.2.explain.png",
        "a.explain.png",
    ]
