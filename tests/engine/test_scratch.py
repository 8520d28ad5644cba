import numpy as np
import pytest
import soundfile

import spkframe
from core_support import assert_same_scores
from spkframe._utils.hdf5 import Document
from spkframe.audio import AudioFile
from spkframe.engine.execution import decoding
from spkframe.engine.execution.cache import run_store
from spkframe.engine.execution.store import Store
from spkframe.engine.pipeline import features
from spkframe.runs import fingerprinting
from spkframe_audio.sndfile import SndfileReader
from spkframe_frontend.analyzers import Mfcc

KEY = "0" * 32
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


def counted(monkeypatch, cls, method):
    calls, original = [], getattr(cls, method)
    monkeypatch.setattr(cls, method, lambda *a: calls.append(1) or original(*a))
    return calls


def test_entries_come_back_as_they_were_and_damaged_ones_do_not(tmp_path):
    store = Store(tmp_path)
    arrays = {"a": np.arange(3, dtype="i1"), "b": np.eye(3).T, "c": np.empty((0, 2), "f4")}
    for kept in ({"b": arrays["b"]}, {}, arrays):
        spkframe.clear_cache(tmp_path)
        store.save("scratch", KEY, Document({"text": "two\nlines"}, kept))
        found = store.load("scratch", KEY)
        assert found.meta["text"] == "two\nlines" and found.arrays.keys() == kept.keys()
        for name, array in kept.items():
            np.testing.assert_array_equal(found.arrays[name], array, strict=True)
    (path,) = store.files("scratch")
    whole = path.read_bytes()
    for damaged in (b"", b"\xff\n", b"3\n", whole[:20], whole[:-1], whole[:-20] + bytes(20)):
        path.write_bytes(damaged)
        assert store.load("scratch", KEY) is None


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_any_part_of_kept_audio_is_exactly_what_the_file_gives(tmp_path, monkeypatch, subtype):
    monkeypatch.setattr(decoding, "PIECE_SECONDS", 1)
    rng = np.random.default_rng(0)
    soundfile.write(tmp_path / "a.flac", rng.normal(0, 1e-4, 40_000), 16_000, subtype)
    recording, store = AudioFile(tmp_path / "a.flac"), Store(tmp_path / "cache")
    assert decoding.is_compressed_as_is(recording, 16_000)
    assert not decoding.is_compressed_as_is(recording, 8_000)
    intervals = sorted(map(tuple, np.sort(rng.uniform(0, 2.5, (20, 2))).tolist()))
    expected = list(recording.read(intervals, 16_000))
    list(decoding.decode(store, recording, 16_000))
    (tmp_path / "a.flac").unlink()
    found = decoding.Decoder(store).read(recording, intervals, 16_000)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_a_run_decodes_flac_once_and_leaves_none_of_it(run, split, tmp_path, monkeypatch):
    for path in list(split.rglob("*.wav")):
        samples, rate = soundfile.read(path)
        soundfile.write(path.with_suffix(".flac"), samples, rate)
        path.unlink()
    decoded = counted(monkeypatch, SndfileReader, "decode")
    kept = run(jobs=1)
    assert len(decoded) == 16
    assert spkframe.cache_sizes(tmp_path / "cache")["scratch"] == 0
    monkeypatch.setattr(fingerprinting, "KEPT_SECONDS", 0)
    assert_same_scores(run(jobs=1, cache=tmp_path / "other"), kept)
    assert len(decoded) == 16 + 32


@pytest.mark.parametrize("recipe", [FUSION, TWICE], ids=["alone", "twice"])
def test_the_parts_of_a_fusion_share_their_frames(run, tmp_path, monkeypatch, recipe):
    first = run(recipe)
    monkeypatch.setattr(features, "CHEAP_BYTES", 0)
    monkeypatch.setattr(features, "COSTLY_BYTES_PER_SECOND", 0)
    analysed, original = [], Mfcc.apply
    monkeypatch.setattr(Mfcc, "apply", lambda s, a: analysed.append(a.seconds) or original(s, a))
    assert_same_scores(run(recipe, jobs=1, cache=tmp_path / "other"), first)
    # Shorter audio is the noise with which a recipe is checked.
    assert sum(each for each in analysed if each > 0.9) == pytest.approx(8 * 2 + 8 * 1 + 12 * 2)


def test_a_run_removes_its_own_and_a_killed_runs_but_no_others(tmp_path):
    theirs = tmp_path / "scratch" / "results" / f"{KEY}.bin"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("someone's own")
    killed, entry = Store(tmp_path), Document({}, {})
    with run_store(tmp_path) as slow:
        with run_store(tmp_path) as quick:
            for store in (killed, slow, quick):
                store.save("scratch", KEY, entry)
        assert [each.has("scratch", KEY) for each in (killed, slow, quick)] == [False, True, False]
    spkframe.clear_cache(tmp_path)
    assert [each.name for each in (tmp_path / "scratch").iterdir()] == ["results"]
    assert theirs.exists()


def test_a_lost_piece_is_read_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_SECONDS", 1)
    soundfile.write(tmp_path / "a.flac", np.sin(np.arange(48_000)) / 9, 16_000)
    recording, store = AudioFile(tmp_path / "a.flac"), Store(tmp_path / "cache")
    first, *_ = decoding.decode(store, recording, 16_000)
    store._path("scratch", decoding._key(recording, 16_000, 0)).unlink()
    saved = counted(monkeypatch, Store, "save")
    (found,) = decoding.Decoder(store).read(recording, [(0, 1)], 16_000)
    assert np.array_equal(found, first) and not saved


def test_the_cost_of_shared_frames_counts_for_what_follows(run, tmp_path, monkeypatch):
    clock, original = [0.0], Mfcc.apply

    def slowly(step, audio):
        clock[0] += 100
        return original(step, audio)

    monkeypatch.setattr(Mfcc, "apply", slowly)
    monkeypatch.setattr(features.time, "thread_time", lambda: clock[0])
    costs = []
    monkeypatch.setattr(
        features.Extractor, "_shelf", lambda s, _, __, cost: costs.append((s.use, cost)) or "cheap"
    )
    run(TWICE, jobs=1, cache=tmp_path / "other")
    assert min(cost for use, cost in costs if use == "test") >= 100
