"""Every output replaces only spkframe's own, unedited output of the same kind."""

import os
from pathlib import Path

import kaldiio
import numpy as np
import pytest

import spkframe
from library_support import voice, write
from spkframe import Recognizer, SpkframeError
from spkframe.corpora import load_corpus
from spkframe.lists import read_trials, write_scores, write_trials

NAMES = ["out.npz", "out.h5", "out.ark", "out.scores", "out.trials"]


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer("everyday")


@pytest.fixture
def save(recognizer, tmp_path, monkeypatch):
    """Writes the output that a name's suffix asks for. Each `version` has other contents."""
    monkeypatch.chdir(tmp_path)

    def save_as(name, version=0):
        if name.endswith((".npz", ".h5", ".ark")):
            clip = write(Path("a.wav"), voice(version))
            return spkframe.embed(clip, out=name, recognizer=recognizer)
        Path("key").write_text(f"a x{version} target\na y nontarget\n")
        trials = read_trials("key")
        if name.endswith(".trials"):
            return write_trials(name, trials)
        return write_scores(name, trials, np.ones(trials.target.shape))

    return save_as


def assert_refused(save, name, cause, kept=None):
    files = [Path(name), Path(kept or name)]
    before = [file.exists() and file.read_bytes() for file in files]
    with pytest.raises(SpkframeError, match=cause) as refusal:
        save(name, 2)
    assert [file.exists() and file.read_bytes() for file in files] == before
    assert "overwrite" not in str(refusal.value) and not list(Path().glob(".*"))


@pytest.mark.parametrize("name", NAMES)
def test_only_our_own_unedited_and_unprotected_file_is_replaced(save, name):
    path = Path(name)
    path.write_text("a thesis")
    assert_refused(save, name, "did not write")
    path.write_text("")
    path.chmod(0o600)
    save(name)
    first = path.read_bytes()
    spkframe.clear_cache()
    save(name, 1)
    assert path.read_bytes() != first and path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o444)
    assert_refused(save, name, "write-protected")
    path.chmod(0o644)
    path.write_bytes(first + b"\n")
    assert_refused(save, name, "edited")


def test_another_kind_of_output_is_kept(save):
    save("out.trials")
    Path("out.trials").rename("out.scores")
    assert_refused(save, "out.scores", "as a score file")


def test_an_archive_and_its_index_are_refused_together(save):
    save("wav.ark")
    Path("wav.scp").write_text("a a.wav\n")
    assert_refused(save, "wav.ark", "wav.scp", kept="wav.scp")
    Path("wav.ark").unlink()
    assert_refused(save, "wav.ark", "wav.scp", kept="wav.scp")


def test_a_link_stays_and_its_target_is_judged(save):
    Path("real").write_text("mine")
    Path("out.scores").symlink_to("real")
    assert_refused(save, "out.scores", "did not write")
    Path("real").unlink()
    save("out.scores")
    assert Path("out.scores").is_symlink() and Path("real").read_text().startswith("a x0")


def test_a_refusal_comes_before_the_audio_is_looked_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.npz")
    (tmp_path / "loop.npz").symlink_to("loop.npz")
    for name in ("pipe.npz", "loop.npz"):
        with pytest.raises(SpkframeError, match="not a file"):
            spkframe.embed(tmp_path / "absent", out=tmp_path / name)


def test_without_a_cache_only_the_same_contents_are_written_again(save, monkeypatch, tmp_path):
    monkeypatch.setenv("SPKFRAME_CACHE", str(tmp_path / "key/cache"))
    save("out.scores")
    save("out.scores")
    assert_refused(save, "out.scores", "did not write")


def test_archive_keys_are_plain_where_kaldi_allows_and_read_back(recognizer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys = {
        "id1/video/1.wav": "id1/video/1.wav",
        "ü/100%.wav": "ü/100%.wav",
        "a b/c.wav": "a%20b/c.wav",
        "a%20b/c.wav": "a%2520b/c.wav",
    }
    for number, name in enumerate(keys):
        write(Path(name), voice(number))
    found = spkframe.embed(*keys, out="my vectors.ark", recognizer=recognizer).vectors
    assert [key for key, _ in kaldiio.load_ark("my vectors.ark")] == [*keys.values()]
    index = kaldiio.load_scp("my vectors.scp")
    for name, key in keys.items():
        np.testing.assert_array_equal(index[key], found[name])
    for file in ("my vectors.ark", "my vectors.scp"):
        assert {each.name for each in load_corpus(file).utterances} == keys.keys()
