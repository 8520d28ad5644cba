import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import numpy as np
import pytest
import soundfile

import spkframe
from core_support import (
    RECIPE,
    assert_same_scores,
    cli,
    scores_of,
    write_recipe,
    write_split,
    write_voice,
)
from counted_steps import CountedLikelihood
from spkframe.corpora import load_corpus
from spkframe.plugin import FrameFilter, ScoreNormalizer
from spkframe.plugin.registry import registry
from spkframe.testing.fixtures import ToyVoice
from spkframe_audio import SndfileReader

EVERYTHING = {"features": 16, "models": 4, "tests": 8}


def test_shared_work_is_done_once_and_a_second_run_does_none(run, work):
    first = run()
    assert work == EVERYTHING
    assert_same_scores(run(), first)
    assert work == EVERYTHING


def test_a_changed_setting_recomputes_what_follows_it(run, work):
    run()
    for settings, expected in [
        ({"top_n.n": 2}, {}),
        ({"likelihood.segment_frames": 5}, {"tests": 8}),
        ({"gmm.components": 3}, {"models": 4, "tests": 8}),
        ({"frontend": ["mfcc", "speech", "cmn"]}, {"models": 4, "tests": 8}),
        ({"mfcc.coefficients": 8}, EVERYTHING),
        ({"seed": 1}, EVERYTHING),
    ]:
        work.clear()
        run(settings=settings)
        assert work == expected, settings


@pytest.fixture
def long_split(tmp_path):
    """Its 8 tests are long enough to fall into several shards."""
    split = write_split(tmp_path / "long", background=0)
    for index, path in enumerate(sorted(split.glob("test/*/*.wav"))):
        write_voice(path, index // 2, 5 + index % 2, 10.0)
    return split


def test_a_changed_recording_recomputes_what_depends_on_it(run, work, long_split, tmp_path):
    run(corpus=long_split)
    work.clear()
    write_voice(long_split / "test/s1/t0.wav", 2, 9, 10.0)
    changed = run(corpus=long_split)
    assert work == {"features": 1, "tests": 1}
    assert_same_scores(changed, run(corpus=long_split, cache=tmp_path / "fresh"))
    work.clear()
    write_voice(long_split / "enroll/s1/0.wav", 3, 9, 2.0)
    run(corpus=long_split)
    assert work["tests"] == 8 and work["features"] == 2 * work["models"] > 0


def test_a_moved_corpus_is_not_recomputed(run, work, split, tmp_path):
    first = run()
    assert_same_scores(run(corpus=shutil.move(split, tmp_path / "moved")), first)
    assert work == EVERYTHING


def test_a_new_test_leaves_the_other_shards_as_they_are(run, work, long_split):
    run(corpus=long_split)
    work.clear()
    write_voice(long_split / "test/s0/a.wav", 0, 9, 1.0)
    run(corpus=long_split)
    assert not work["models"] and 1 <= work["tests"] <= 2


def test_a_sweep_over_the_share_kept_scores_once(run, work):
    report = run(RECIPE + 'blocks = ["best_other", "prune"]\nsweep.prune.share = [0.2, 0.5, 1.0]')
    assert len({scores.tobytes() for scores in scores_of(report).values()}) == 4
    assert work == EVERYTHING


def test_scores_depend_on_the_seed_but_not_on_jobs(run, tmp_path, long_split):
    run = partial(run, corpus=long_split)
    settings = {"frontend": ["mfcc", "random_frames"], "random_frames.count": 50}
    one = run(settings=settings, jobs=1)
    assert_same_scores(one, run(settings=settings, jobs=3, cache=tmp_path / "other"))
    reseeded = run(settings=settings | {"seed": 1})
    row = "default", "plain"
    assert not np.array_equal(scores_of(one)[row], scores_of(reseeded)[row])


def test_damaged_entries_are_recomputed(run, tmp_path):
    first = run()
    for index, path in enumerate(sorted((tmp_path / "cache").rglob("*.h5"))):
        content = path.read_bytes()
        path.write_bytes([b"", content[:-9], content[:-9] + b"x" * 9][index % 3])
    assert_same_scores(run(), first)


def test_an_interrupted_run_resumes(run, work, register, long_split):
    interruptions = [KeyboardInterrupt]

    @dataclass(frozen=True)
    class Interrupted(CountedLikelihood):
        def against(self, model, speakers):
            compare = super().against(model, speakers)

            def interrupted(tests):
                if work["tests"] == 5 and interruptions:
                    raise interruptions.pop()
                return compare(tests)

            return interrupted

    register(Interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(corpus=long_split, jobs=1)
    run(corpus=long_split)
    assert work == EVERYTHING


@dataclass(frozen=True)
class CountSpeakers(FrameFilter):
    name = "count_speakers"

    def learns_from(self):
        return {"background"}

    def fit(self, training):
        return {"count": np.array(len({example.speaker for example in training.background}))}

    def apply(self, frames, rng):
        return frames

    def facts(self, channels):
        return {"speakers": int(self.state["count"])}


def test_relabelled_background_is_learned_again(run, split, register):
    register(CountSpeakers)
    settings = {"frontend": ["mfcc", "count_speakers"]}
    assert run(settings=settings).experiment.results[0].facts["speakers"] == 6
    (split / "background/b105/1").rename(split / "background/b105/1b")
    (split / "background/b106").mkdir()
    (split / "background/b105/1b").rename(split / "background/b106/1")
    assert run(settings=settings).experiment.results[0].facts["speakers"] == 7


PLUGIN = """
from dataclasses import dataclass
from spkframe.plugin import Model
from spkframe.plugin import hookimpl
from neighbour import BASE

@dataclass(frozen=True)
class Constant(Model):
    name = "constant"
    def enroll(self, frames, rng):
        return {}
    def log_likelihood(self, speaker, values):
        return values[:, 0] * 0 + BASE + 1

@hookimpl
def register_models():
    return [Constant]
"""


def test_editing_a_plugin_or_what_it_imports_is_never_stale(tmp_path, split):
    recipe = write_recipe(tmp_path, '[systems.a]\nfrontend = ["mfcc"]\nmodel = "constant"')
    for source, base, expected in [
        (PLUGIN, 0, 1),
        (PLUGIN.replace("+ 1", "+ 2"), 0, 2),
        (PLUGIN, 10, 11),
    ]:
        (tmp_path / "mine.py").write_text(source)
        (tmp_path / "neighbour.py").write_text(f"BASE = {base}")
        arguments = ("--plugin", "mine.py", "--corpus", split, "--out", "run")
        result = cli("recipe", recipe, *arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        assert float((tmp_path / "run/scores/default/a.txt").read_text().split()[2]) == expected


def test_the_cache_is_sized_trimmed_and_cleared_without_touching_other_files(run, tmp_path):
    run()
    cache = tmp_path / "cache"
    mine = [cache / "notes.txt", cache / "results/mine.h5"]
    for path in mine:
        path.write_text("mine")
    total = sum(json.loads(cli("cache", "--cache", cache, "--json").stdout)["bytes"].values())
    assert total == sum(path.stat().st_size for path in cache.rglob("*.h5")) - 4
    assert 0 < spkframe.clear_cache(cache, keep_bytes=total - 1) < total
    assert cli("cache", "--cache", cache, "--clear").returncode == 0
    assert sorted(path for path in cache.rglob("*") if path.is_file()) == sorted(mine)


@pytest.mark.parametrize("reloaded", [True, False])
def test_a_plugin_edited_while_python_runs_is_never_stale(run, tmp_path, monkeypatch, reloaded):
    monkeypatch.setattr(registry(), "entries", dict(registry().entries))
    plugin, source = tmp_path / "live.py", PLUGIN.replace("from neighbour import BASE", "")

    def score():
        return run(settings={"model": "constant"}).experiment.results[0].scores[0, 0]

    plugin.write_text(source.replace("BASE", "0"))
    spkframe.load_plugin(plugin)
    assert score() == 1
    plugin.write_text(source.replace("BASE", "5"))
    if not reloaded:
        assert score() == 1
    spkframe.load_plugin(plugin)
    assert score() == 6


def test_a_step_defined_again_in_a_notebook_is_never_stale(run, monkeypatch):
    monkeypatch.setattr(registry(), "entries", dict(registry().entries))
    monkeypatch.setitem(sys.modules, "notebook", ModuleType("notebook"))
    cell = PLUGIN.replace("from neighbour import BASE", "").replace("BASE", "base")
    for base in (0, 5):
        exec(f"base = {base}\n{cell}", vars(sys.modules["notebook"]))
        spkframe.register_step(sys.modules["notebook"].Constant)
        assert run(settings={"model": "constant"}).experiment.results[0].scores[0, 0] == base + 1


def test_a_file_that_was_briefly_away_is_not_remembered_as_bad(run, split):
    corpus = load_corpus(split)
    assert all(utterance.recording.digest for utterance in corpus.utterances)
    (split / "test/s0").rename(split / "away")
    with pytest.raises(spkframe.SpkframeError, match="Run it again to resume"):
        run(corpus=corpus)
    (split / "away").rename(split / "test/s0")
    assert not run().experiment.results[0].failures


@dataclass(frozen=True)
class ModelSize(ScoreNormalizer):
    name = "model_size"

    def learns_from(self):
        return {"background"}

    def fit(self, training):
        return {"size": np.array(training.rest.model.components)}

    def apply(self, scores):
        return scores.values * 0 + self.state["size"]


def test_a_step_that_looks_at_the_model_is_fitted_again_with_it(run, register):
    register(ModelSize)
    for size in (1, 3):
        report = run(settings={"normalizers": ["model_size"], "gmm.components": size})
        assert (report.experiment.results[0].scores == size).all()


@pytest.mark.parametrize(
    ("plugin", "data", "reading"),
    [
        ("mine.py", "base.txt", 'Path(__file__).with_name("base.txt")'),
        ("mine.py", "mine.dat", 'Path(__file__).with_suffix(".dat")'),
        ("mine.py", "tables/7.txt", 'Path(__file__).parent / "tables" / f"{7}.txt"'),
        ("inside/__init__.py", "inside/deep/any", 'next(Path(__file__).parent.glob("d*/*"))'),
    ],
)
def test_a_plugins_data_is_never_stale(tmp_path, split, plugin, data, reading):
    source = f"from pathlib import Path\nBASE = float(({reading}).read_text())\n"
    (tmp_path / data).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / plugin).write_text(source)
    recipe = write_recipe(tmp_path, '[systems.a]\nfrontend = ["mfcc"]\nmodel = "constant"')
    name = plugin.partition("/")[0].removesuffix(".py")
    (tmp_path / "constant.py").write_text(PLUGIN.replace("neighbour", name))
    script = (
        "import spkframe, sys; spkframe.load_plugin('constant.py')\n"
        "report = spkframe.run_recipe(*sys.argv[1:], cache='cache')\n"
        "print(report.experiment.results[0].scores[0, 0])"
    )

    def score_and_entries(content, other=""):
        (tmp_path / data).write_text(content)
        (tmp_path / "printed.json").write_text(other)
        score = subprocess.check_output([sys.executable, "-c", script, recipe, split], cwd=tmp_path)
        return float(score), len(list(tmp_path.glob("cache/*/*")))

    first = score_and_entries("1")
    assert first[0] == 2 and score_and_entries("1", "what a run printed") == first
    assert score_and_entries("2")[0] == 3


def test_a_run_goes_on_without_a_cache_that_cannot_be_written(run, tmp_path, caplog):
    broken = tmp_path / "broken"
    broken.mkdir()
    for name in ("results", "intermediate"):
        (broken / name).write_text("in the way")
    assert_same_scores(run(cache=broken), run())
    assert caplog.text.count(str(broken)) == 1


def test_the_cache_evicts_what_was_used_least_recently(run, work, tmp_path, monkeypatch):
    run()
    once = sum(spkframe.cache_sizes(tmp_path / "cache").values())
    monkeypatch.setenv("SPKFRAME_CACHE_GB", str(2.2 * once / 1e9))
    download = tmp_path / "cache/downloads/corpus.tar"
    download.parent.mkdir()
    download.write_bytes(bytes(3 * once))
    for seed in (1, 0, 2, 3, 0, 4):
        run(settings={"seed": seed})
    assert sum(spkframe.cache_sizes(tmp_path / "cache").values()) <= 5.2 * once
    assert download.exists()
    work.clear()
    run()
    assert not work
    run(settings={"seed": 1})
    assert work == EVERYTHING


def test_large_features_and_generated_audio_have_a_small_limit(run, work, tmp_path):
    corpus = "synthetic:speakers=3,sessions=2,seconds=5"
    first = run(corpus=corpus)
    sizes = spkframe.cache_sizes(tmp_path / "cache")
    assert sizes["intermediate"] > 5 * sizes["results"] > 0
    large = tmp_path / "cache/intermediate" / f"{'0' * 32}.h5"
    with large.open("wb") as file:
        file.truncate(100_000_000)
    work.clear()
    assert_same_scores(run(corpus=corpus), first)
    assert not large.exists()
    assert_same_scores(run(corpus=corpus), first)
    assert not work


@pytest.mark.parametrize("by_a_run", [True, False])
def test_what_earlier_versions_and_killed_runs_left_is_deleted(run, put, tmp_path, by_a_run):
    key, scratch = "a" * 32, "scratch/spkframe-run-" + "b" * 16
    names = [f"features/{key}.h5", f"models/aa/{key}.h5", f"{scratch}/{key}.bin", f"{scratch}.lock"]
    left = [
        put(f"cache/{name}", "old") for name in [*names, f"results/.{key[:16]}.spkframe-partial"]
    ]
    mine = put("cache/features/mine.h5", "mine")
    assert spkframe.cache_sizes(tmp_path / "cache")["results"] == 3 * len(left)
    run() if by_a_run else spkframe.clear_cache(tmp_path / "cache")
    assert mine.exists() and not any(path.exists() for path in left)


def test_lossy_audio_stays_decoded_and_gives_the_same_samples(run, split, tmp_path, register):
    decoded = []

    class CountedReader(SndfileReader):
        def decode(self, *arguments):
            decoded.append(1)
            return super().decode(*arguments)

    for path in split.rglob("*.wav"):
        samples, rate = soundfile.read(path)
        if path == split / "enroll/s0/0.wav":  # Longer than one cached piece.
            samples = ToyVoice(0, 0, 125.0).samples * 0.3
        soundfile.write(path.with_suffix(".ogg"), samples, rate, format="OGG")
        soundfile.write(path, *soundfile.read(path.with_suffix(".ogg")), subtype="FLOAT")
    lossless = shutil.copytree(split, tmp_path / "wav", ignore=shutil.ignore_patterns("*.ogg"))
    for path in list(split.rglob("*.wav")):
        path.unlink()
    expected = scores_of(run(corpus=lossless))
    register(CountedReader)
    for key, scores in scores_of(run(jobs=1)).items():
        np.testing.assert_allclose(scores, expected[key], atol=1e-3)
    assert 16 <= len(decoded) <= 32  # A few recordings are also read for their bandwidth.
    decoded.clear()
    run(settings={"mfcc.coefficients": 8})
    assert not decoded


FUSION = """
[defaults]
model = "centroid"
supervector = { components = 2, passes = 0, chunk_frames = 40 }
log_covariance.chunk_frames = 40

[systems.covariance]
frontend = ["mfcc", "log_covariance", "center", "nap"]
report = false

[systems.supervector]
frontend = ["mfcc", "supervector", "center", "nap"]
report = false

[systems.fused]
fuse = ["covariance", "supervector"]
"""
TWICE = FUSION + '[systems.again]\nextends = "fused"\nnormalizers = ["top_n"]\n'


@pytest.mark.parametrize("recipe", [FUSION, TWICE], ids=["alone", "twice"])
def test_the_parts_of_a_fusion_share_their_frames(run, work, recipe):
    run(recipe, jobs=1)
    assert work["features"] == 8 + 8 + 12


def test_background_embeddings_are_saved_once_however_many_steps_learn(run, tmp_path):
    def size(*more):
        steps = ["mfcc", "log_covariance", "center", *more]
        cache = tmp_path / str(len(more))
        run(FUSION, settings={"systems.covariance.frontend": steps}, only=["fused"], cache=cache)
        return spkframe.cache_sizes(cache)["intermediate"]

    assert size("length_norm", "center", "nap") < 1.02 * size()
