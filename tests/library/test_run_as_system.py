"""A run's folder as the system of a library."""

import shutil

import numpy as np
import pytest
import soundfile

import spkframe
from core_support import RECIPE
from library_support import enrolments
from spkframe import Library, Recognizer, SpkframeError
from spkframe.runs import systems

LEARNING = f"""{RECIPE}
[systems.cohorts]
normalizers = ["s_norm"]

[systems.swept]
normalizers = ["t_norm"]
sweep = {{ "gmm.components" = [1, 2] }}
"""


def test_a_run_serves_as_a_system_without_its_corpus(run, split, tmp_path, cli):
    corpus, out = shutil.copytree(split, tmp_path / "corpus"), tmp_path / "run"
    report = run(LEARNING, corpus, out=out)
    shutil.rmtree(corpus)
    for result in report.experiment.results:
        recognizer = Recognizer(out, only=result.system)
        files = sorted(split.glob("enroll/*/*.wav"))
        recognizer.fit(files, [each.parent.name for each in files])
        scores = recognizer.decision_function(sorted(split.glob("test/*/*.wav")))
        np.testing.assert_allclose(scores.T, result.scores, rtol=1e-3, atol=1e-3)

    kept = systems.SYSTEMS.read(out / systems.SYSTEMS_FILE).meta["systems"]
    names = {name for each in kept.values() for side in each["parts"][0][1:] for name in side}
    assert "plain" not in kept and {name[0] for name in names} == {"b"}
    for who, voice in enumerate(enrolments(range(2), 4).utterances):
        (tmp_path / f"people/{voice.speaker}").mkdir(parents=True, exist_ok=True)
        (samples,) = voice.recording.read([(0, voice.stop)], 16000)
        soundfile.write(tmp_path / f"people/{voice.speaker}/{who}.wav", samples, 16000)
    enroll = ("enroll", "voices.h5", "people", "--recipe", out, "--only", "cohorts")
    assert [cli(*enroll)[0] for _ in range(2)] == [0, 0]
    assert Library("voices.h5").system == "run: cohorts"
    assert "Leave out --corpus" in cli("enroll", "new.h5", *enroll[2:], "--corpus", split)[2]
    assert "Leave out --set" in cli(*enroll, "--set", "gmm.components=4")[2]
    spkframe.compare(out, out=tmp_path / "compared")
    with pytest.raises(SpkframeError, match="no fitted systems"):
        Library(recipe=tmp_path / "compared")


def test_a_run_keeps_no_tested_voice_and_no_large_system(run, split, tmp_path, monkeypatch):
    corpus = shutil.copytree(split, tmp_path / "corpus")
    (corpus / "background/b100").rename(corpus / "background/s0")
    monkeypatch.setattr(systems, "MAX_MEGABYTES", 0.001)
    for given, cause in ((corpus, "also enrolled or tested"), (split, "at most")):
        run(LEARNING, given, only=["cohorts"], out=tmp_path / "run")
        assert not systems.SYSTEMS.read(tmp_path / "run" / systems.SYSTEMS_FILE).arrays
        with pytest.raises(SpkframeError, match=cause):
            Library(recipe=tmp_path / "run")
