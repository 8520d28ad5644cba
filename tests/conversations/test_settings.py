"""`--speakers`, a doubtful count, and `--set` for the segmenter and the clusterer."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest

from library_support import RATE, voice, write
from spkframe import Library, Recognizer, SpkframeError, diarize, group
from spkframe.plugin import Clusterer, option


@dataclass(frozen=True)
class InTurn(Clusterer):
    """Deals the items out among some people."""

    name = "in_turn"

    people: int = option(3, "How many")
    doubt: int = option(0, "The next best count")

    def cluster(self, speech, fewest, most):
        InTurn.dimensions = speech.vectors.shape[1]
        return np.arange(len(speech)) % np.clip(self.people, fewest, most)

    def next_best_count(self, speech, labels):
        return self.doubt or None


@pytest.fixture(autouse=True)
def call(tmp_path, register, monkeypatch):
    register(InTurn)
    monkeypatch.delenv("SPKFRAME_MODELS", raising=False)
    write(tmp_path / "a.wav", (np.r_[voice(0, 0, 5)[0], voice(1, 0, 5)[0]], RATE))
    for number in range(4):
        write(tmp_path / "clips" / f"{number}.wav", voice(number % 2, 10 + number, 2))


def people(output, key="speaker"):
    return len({row[key] for row in json.loads(output)})


@pytest.mark.parametrize(("speakers", "found"), [((1, 2), 2), ((2, 4), 3), ([4, 6], 4)])
def test_a_range_bounds_the_count(hum, talk, speakers, found):
    audio = talk(*[(1, 6), (None, 1), (2, 6), (None, 1), (3, 6), (None, 1)] * 2), RATE
    assert len(diarize(audio, recognizer=hum, speakers=speakers).speakers) == found


@pytest.mark.parametrize(
    ("command", "key"), [(("diarize", "a.wav"), "speaker"), (("group", "clips"), "group")]
)
def test_the_commands_take_a_range_and_a_clusterer(cli, command, key):
    assert people(cli(*command, "--json", "--set", "clusterer=in_turn")[1], key) == 3
    options = ("--json", "--set", "in_turn.people=1", "--speakers", "2-4")
    assert people(cli(*command, *options)[1], key) == 2
    for setting in ("clusterer=spectral", "agglomerative.threshold=0.3"):
        assert people(cli(*command, "--json", "--set", setting, "--speakers", 2)[1], key) == 2


def test_the_clusterer_that_sorts_clips_does_not_split_them():
    recognizer = Recognizer(settings={"in_turn.people": 2})
    members = group([voice(0, 0, 9), voice(1, 0, 9)], recognizer=recognizer)
    assert [(each.group, each.note) for each in members] == [(1, None), (2, None)]


@pytest.mark.parametrize("text", ["4-2", "0-2", "2-", "two"])
def test_a_range_that_makes_no_sense_is_refused(cli, text):
    code, _, messages = cli("diarize", "a.wav", "--speakers", text)
    assert code and "2-4" in messages


def test_a_doubtful_count_names_the_next_best(cli, hum, talk):
    _, output, messages = cli("diarize", "a.wav", "--json", "--set", "in_turn.doubt=4")
    assert people(output) == 3 and "it may be 4" in messages
    for speakers, other in [(None, 4), ((2, 4), 4), ((2, 3), None), (3, None)]:
        audio, settings = (talk((1, 9)), RATE), {"in_turn.doubt": 4}
        found = diarize(audio, recognizer=hum, speakers=speakers, settings=settings)
        assert (found.next_best_count, "may be 4" in repr(found)) == (other, bool(other))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("embed a.wav --out a.npz --set clusterer=spectral", "no effect"),
        ("embed a.wav --out a.npz --recipe everyday --set windows.longest=3", "no effect"),
        ("diarize a.wav --set clusterer=spectral --set vbx.fa=1", "cannot be both"),
        ("diarize a.wav --set spectral.neighbors=1", "neighbours"),
        ("diarize a.wav --set spectral.enabled=false", "left out"),
        ("diarize a.wav --set clusterer=windows", "windows"),
        ("diarize a.wav --set clusterer=spectral --set seed=1", "Add --recipe"),
        ("enroll v.h5 --name Ann clips/0.wav --set segmenter=oracle", "true turns"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(cli, line, message):
    code, _, messages = cli(*line.split())
    assert code == 1 and message in messages


def test_a_library_keeps_its_segmenter_and_clusterer(cli, tmp_path):
    steps = ("--set", "windows.longest=2", "--set", "in_turn.people=4")
    assert cli("enroll", "v.h5", "--name", "Ann", "clips/0.wav", *steps)[0] == 0
    assert cli("enroll", "v.h5", "--name", "Bo", "clips/1.wav", *steps)[0] == 0
    system = Library(tmp_path / "v.h5").recognizer.system
    assert (system.segmenter.longest, system.clusterer) == (2, InTurn(people=4))
    with pytest.raises(SpkframeError, match="another segmenter or clusterer"):
        Library(tmp_path / "v.h5", settings={"clusterer": "vbx"}).enroll("Cy", voice(2))


def test_a_setting_keeps_the_librarys_embeddings(cli, hum, talk, tmp_path):
    hum.fit([(talk((n, 3)), RATE) for n in (1, 2)], ["Ann", "Bo"]).save(tmp_path / "v.h5")
    assert cli("diarize", "a.wav", "--library", "v.h5", "--set", "clusterer=in_turn")[0] == 0
    assert InTurn.dimensions == len(hum.embed(voice(0)))


def test_a_short_clip_is_identified_without_diarizing(default, tmp_path):
    program = (
        "import sys, spkframe; library = spkframe.Library(sys.argv[1]); "
        "print(library.identify(sys.argv[2]).closest, 'scipy' in sys.modules, "
        "'onnxruntime' in sys.modules)"
    )
    line = [sys.executable, "-c", program, default.path, write(tmp_path / "b.wav", voice(1, 12, 7))]
    assert subprocess.check_output(line, text=True).split() == ["s1", "False", "False"]
