"""Stored embeddings as a corpus."""

import kaldiio
import numpy as np
import pytest

from spkframe import AudioError, SpkframeError, run_recipe
from spkframe.corpora import load_corpus
from spkframe.metrics import eer

KEYS = ("ann-1", "ann-2", "bo-1", "bo-2")
VECTORS = dict(zip(KEYS, np.random.default_rng(0).normal(size=(4, 5)).astype("f4"), strict=True))


def table(location, *fields):
    utterances = load_corpus(location).utterances
    return [tuple(getattr(each, field) for field in fields) for each in utterances]


def as_npz(folder, vectors=VECTORS):
    np.savez(folder / "x.npz", **vectors)
    return folder / "x.npz"


def as_matrix(folder):
    return as_npz(folder, {"embeddings": np.stack([*VECTORS.values()]), "names": KEYS})


def as_ark(folder, **options):
    kaldiio.save_ark(str(folder / "x.ark"), VECTORS, str(folder / "x.scp"), **options)
    return folder / "x.ark"


def as_moved_scp(folder):
    (folder / "old").mkdir()
    as_ark(folder / "old")
    return (folder / "old").rename(folder / "new")


def as_npy_files(folder):
    for key, vector in VECTORS.items():
        (folder / key[:-2]).mkdir(exist_ok=True)
        np.save(folder / key[:-2] / key, vector[None].astype(float))
    return folder


def as_manifest(folder):
    rows = "".join(f"{key[:-2]}/{key}.npy,{key[:-2]}\n" for key in KEYS)
    (as_npy_files(folder) / "list.csv").write_text("path,speaker\n" + rows)
    return folder / "list.csv"


@pytest.mark.parametrize(
    "save",
    [
        *(as_npz, as_matrix, as_ark, as_moved_scp, as_npy_files, as_manifest),
        lambda folder: as_ark(folder, text=True),
        lambda folder: as_ark(folder, text=True).with_suffix(".scp"),
    ],
)
def test_every_store_gives_the_same_corpus(tmp_path, save):
    found = table(save(tmp_path), "speaker", "recording")
    assert [speaker for speaker, _ in found] == ["ann", "ann", "bo", "bo"]
    values = np.concatenate([recording.frames().values for _, recording in found])
    np.testing.assert_allclose(values, [*VECTORS.values()], rtol=1e-6)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (("/data/c/ann/mon/1.wav", "/data/c/bo/1.wav"), [("ann", "mon"), ("bo", None)]),
        (("19-198-0001", "26-4-0001"), [("19", "198"), ("26", "4")]),
        (("calls/ann_a_1.wav", "calls/bo_a_1.wav"), [("ann", None), ("bo", None)]),
    ],
)
def test_keys_show_speakers_and_sessions(tmp_path, keys, expected):
    path = as_npz(tmp_path, dict(zip(keys, VECTORS.values(), strict=False)))
    assert table(path, "speaker", "session") == expected


def test_a_guess_from_the_keys_is_shown_and_lists_overrule_it(tmp_path, put):
    path = as_npz(tmp_path)
    assert "'ann-1' is taken to be by 'ann'" in load_corpus(path).name
    rows = [f"{key} s{key[-1]}\n" for key in KEYS]
    expected = [("s1",), ("s2",), ("s1",), ("s2",)]
    assert table(f"{path}#{put('far/who', ''.join(rows))}", "speaker") == expected
    manifest = put("far/m.tsv", "utterance speaker\n" + "".join(rows))
    assert table(f"{path}#{manifest}", "speaker") == expected
    put("utt2spk", "".join(rows))
    assert table(path, "speaker") == table(tmp_path, "speaker") == expected


@pytest.mark.parametrize("model", ["ann", "ann-1", "ann-1.wav"])
def test_a_trial_list_makes_a_given_split(tmp_path, put, model):
    np.savez(tmp_path / "background.npz", **{"cy-1": np.ones(5), "di-1": -np.ones(5)})
    put("trials", f"{model} ann-2 target\n{model} bo-2 nontarget\n")
    found = table(as_npz(tmp_path), "role", "recording")
    assert [(role, str(vector).split("'")[-2]) for role, vector in found] == [
        *[("enroll", "ann-1"), ("test", "ann-2"), ("test", "bo-2")],
        *[("background", "cy-1"), ("background", "di-1")],
    ]


def test_a_split_of_files_or_of_the_audio_that_was_embedded(tmp_path, make):
    expected = [("enroll", "ann"), ("enroll", "bo"), ("test", "ann"), ("test", "bo")]
    for role, keys in {"enroll": KEYS[::2], "test": KEYS[1::2]}.items():
        np.savez(tmp_path / role, **{key: VECTORS[key] for key in keys})
    assert table(tmp_path, "role", "speaker") == expected

    make("c/enroll/ann/1.wav", "c/test/ann/2.wav", "c/enroll/bo/1.wav", "c/test/bo/2.wav")
    path = as_npz(tmp_path, {f"{key.replace('-', '/')}.wav": VECTORS[key] for key in KEYS})
    assert table(f"{path}#{tmp_path / 'c'}", "role", "speaker") == expected
    assert all(each.frames() for (each,) in table(f"{path}#{tmp_path / 'c'}", "recording"))


def test_vectors_beside_audio_change_nothing(tmp_path, make):
    as_npz(make("ann/1.wav", "bo/1.wav"))
    assert table(tmp_path, "name") == [("ann/1.wav",), ("bo/1.wav",)]


class Touch:
    def __reduce__(self):
        return open, ("ran", "w")


def test_nothing_is_run_or_unpickled(tmp_path, put, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("a.npz", u=np.array([Touch()]))
    np.save("b.npy", np.array([Touch()]))
    kaldiio.save_ark("c.ark", {"u": Touch()}, "c.scp", write_function="pickle")
    for name in ("a.npz", "b.npy", "c.ark", "c.scp"):
        with pytest.raises(SpkframeError, match="never loaded"):
            load_corpus(name)
    with pytest.raises(SpkframeError, match=r"line 1: .*commands are never run"):
        load_corpus(put("d.scp", "u touch ran |\n"))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (VECTORS | {"cy-1": np.ones(6)}, "differ in length"),
        (VECTORS | {"cy-1": np.ones((9, 5))}, r"'cy-1': not an embedding.*\[9, 5\]"),
        ({"utt_1": np.ones(5), "utt_2": np.ones(5)}, "no speaker is known for 'utt_1'"),
        ({"X": np.ones((3, 5)), "y": [1, 2]}, "3 rows, and not as many names"),
        ({}, "holds no vectors"),
    ],
)
def test_mistakes_are_named(tmp_path, vectors, message):
    with pytest.raises(SpkframeError, match=message):
        load_corpus(as_npz(tmp_path, vectors))


@pytest.mark.parametrize("save", [as_npz, as_ark])
@pytest.mark.parametrize("kept", [0, 9, -4, -3])
def test_a_file_that_was_cut_is_damaged(tmp_path, save, kept):
    path = save(tmp_path)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(SpkframeError, match="damaged"):
        load_corpus(path)


def test_a_bad_vector_fails_alone(tmp_path):
    *_, (bad,) = table(as_npz(tmp_path, VECTORS | {"bo-3": np.full(5, np.nan)}), "recording")
    with pytest.raises(AudioError, match=r"'bo-3'.*NaN"):
        bad.frames()


def test_the_bundled_recipe_learns_what_the_cosine_cannot(tmp_path):
    """Sessions vary much more than speakers, but only in four directions."""
    rng = np.random.default_rng(0)
    spread = np.r_[np.full(4, 5.0), np.full(12, 0.3)]
    vectors = {
        f"s{speaker}/{session}/{take}": voice + spread * rng.normal(size=16)
        for speaker, voice in enumerate(rng.normal(size=(60, 16)))
        for session in "ab"
        for take in range(3)
    }
    report = run_recipe("vectors", as_npz(tmp_path, vectors), cache=tmp_path / "cache", jobs=1)
    rows = {row.system: row for row in report.rows}
    assert "Enrolment and test come from different sessions." in report.notes
    assert rows["cosine"].eer > 0.25
    assert max(rows[name].eer for name in ("lda", "plda", "plda_as_norm")) < 0.05
    assert rows["fusion"].eer < rows["as_norm"].eer
    assert rows["calibrated"].result.calibrated

    trials, scores = rows["cosine"].result.trials, rows["cosine"].result.scores
    units = {key: vector / np.linalg.norm(vector) for key, vector in vectors.items()}
    tests = np.array([units[name] for name in trials.tests])
    enrolled = [
        [units[key] for key in units if key.startswith(f"{name}/") and key not in trials.tests]
        for name in trials.models
    ]
    models = np.mean(enrolled, axis=1)
    expected = models / np.linalg.norm(models, axis=1, keepdims=True) @ tests.T
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    assert rows["cosine"].eer == pytest.approx(eer(expected, trials.target))
